"""Which peers and payments are behind one account's answers, in enough detail to rebuild them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import FloatArray
from wassprop.columns import matrix
from wassprop.errors import WasspropError
from wassprop.history.accounts import Accounts
from wassprop.history.market import Market
from wassprop.history.payments import account_codes
from wassprop.history.state import History
from wassprop.limits.blend import TERMS, LimitTerms
from wassprop.limits.counterparties import COUNTERPARTIES, other_payers
from wassprop.limits.inputs import limit_inputs
from wassprop.model.model import Model
from wassprop.payments.explanation import PaymentDerivation, derive_payment
from wassprop.profiles.features.traits import traits_of
from wassprop.profiles.peers.inputs import Cohort
from wassprop.profiles.peers.weights import Borrowers, GraphChoice, Weights
from wassprop.transport.amounts import Amounts
from wassprop.transport.steps import barycenters


@dataclass(frozen=True)
class Derivation:
    """With the columns of `peers`, and sums over its rows:

        profile = own_weight * own_profile + (1 - own_weight) * (sum(weight * profile) + adjustment)

    For each of the `percentiles`, with sums over its parts and to about three digits:

        log(percentile) = sum(weight * log(amount)) + shift + cap
    """

    answer: dict[str, Any]  # the account's row of the profiles
    confidence: float
    graph: GraphChoice
    # account, currency, weight, mixture_weight, n_amounts, median, last_seen, attributes, in_common, profile, cdf
    peers: pa.Table  # heaviest first
    adjustment: FloatArray  # the weighted mean of how far each peer's profile is moved, plus `approximation`
    approximation: FloatArray  # what landmarks' summaries add to that; zero for any other graph
    own_weight: float
    own_profile: FloatArray | None
    own_amounts: FloatArray
    edges: FloatArray | None
    odds: FloatArray  # peers lend the CDF F = sum(mixture_weight * cdf), moved to odds F / (1 - F + odds F)
    percentiles: dict[str, dict[str, Any]]  # `parts`, `shift` and `cap`; empty if a model of format 1 stored them
    counterparties: pa.Table  # counterparty, its share of the visible payments, and its other payers with their median
    traits: list[str]
    log: bool  # whether profiles are in log amounts, and not in classes

    @property
    def effective_peers(self) -> float:
        """How many peers of equal weight would be as concentrated."""
        return float(1 / (self.peers["weight"].to_numpy() ** 2).sum())


def derive(
    model: Model, market: Market, profiles: pa.Table, history: History, account: str, currency: str | None = None
) -> Derivation:
    """Work one account's answers out again, from their stored details and its `history`."""
    row, scale = _row(profiles, account, currency), model.scale
    answer = row.to_pylist()[0]
    name = answer.get("currency", "")
    code = np.array([scale.currencies.index(name) if name in scale.currencies else -1 if scale.money else 0])
    borrower = Borrowers(account_codes(row)[0], np.array([answer["_key_hash"]]), np.array([answer["_position"]], "f4"))

    def carried(profiles: FloatArray) -> FloatArray:
        return scale.in_currency(profiles, np.repeat(code, len(profiles)))

    blend, everyone = model.profiles.plans[Cohort(answer["_cohort"])].blend, model.profiles.peer_list.profiles
    links = blend.peers.weights(borrower)
    moved = carried(barycenters(links.steps, scale.positions, links.barycenter))[0]
    borrowed = blend.peers.estimate(borrower)
    served = carried(borrowed.profile)[0] if blend.peers.approximates else moved
    if answer["_amounts"] is None:
        peer_logs = blend.peer_logs(borrowed.cdf, code, model.settings.levels)
        details = _Details.of_state(model, market, row, history, peer_logs)
    else:
        details = _Details.stored(answer, model.settings.percentile_names)
    own, traits = details.amounts, details.traits
    observed = answer["source"] == "observed"
    own_profile = scale.own_profile(own, scale.own_shares(own, code))[0] if len(own.values) else None
    counterparties = COUNTERPARTIES.empty_table()
    if model.forecaster and (label := model.layout.labels.get("counterparty")):
        usual = [trait.removeprefix(f"{label}: ") for trait in traits if trait.startswith(f"{label}: ")]
        counterparties = other_payers(market, history, account, name, usual)
    return Derivation(
        answer={key: answer[key] for key in model.schema.names},
        confidence=model.settings.confidence,
        graph=blend.peers.graph,
        peers=_peers(model, links, traits, carried),
        adjustment=served - links.barycenter[0] @ carried(everyone[links.peer[0]]),
        approximation=served - moved,
        own_weight=1.0 if observed else float(blend.own_weight(own.counts)[0]),
        own_profile=np.array(answer["profile"]) if observed else own_profile,
        own_amounts=own.values,
        edges=scale.edges[code[0]] if scale.money and code[0] >= 0 else None,
        odds=links.odds[0],
        percentiles=_percentiles(answer, details.terms, model.settings.percentile_names if scale.money else []),
        counterparties=counterparties,
        traits=traits,
        log=scale.log,
    )


@dataclass(frozen=True)
class _Details:
    amounts: Amounts
    traits: list[str]
    terms: LimitTerms | None

    @classmethod
    def stored(cls, answer: dict[str, Any], percentiles: list[str]) -> "_Details":
        amounts, terms = np.array(answer["_amounts"], dtype=float), None
        if (compact := answer["_limit_terms"]) and answer[percentiles[0]] is not None:
            logs = np.log([[answer[name]] for name in percentiles])
            terms = LimitTerms.of_compact(np.frombuffer(compact, "<f2"), logs)
        return cls(Amounts(amounts, np.array([len(amounts)])), answer["_traits"], terms)

    @classmethod
    def of_state(cls, model: Model, market: Market, row: pa.Table, history: History, peers: FloatArray) -> "_Details":
        listed = history.attributes if len(history.attributes) else row.select(["account"])
        account = Accounts(model.scale, listed, history.payments.aligned(*account_codes(row)), model.layout.shares)
        terms = None
        if model.forecaster:
            blend = model.forecaster.limits.blend
            inputs = limit_inputs(account.payments, blend.rules, market, matrix(row["_attributes"]))
            terms = blend.terms(inputs, peers=peers.T)
        return cls(account.amounts, traits_of(account, model.layout.labels)[0].as_py(), terms)


def _peers(model: Model, links: Weights, traits: list[str], carried: Callable[[FloatArray], FloatArray]) -> pa.Table:
    """The linked peers, heaviest first. Their profiles are `carried` to the account's currency."""
    peer_list, money = model.profiles.peer_list, model.scale.money
    weights, mixture = (np.bincount(links.peer[0], w[0], len(peer_list)) for w in (links.barycenter, links.mixture))
    linked = np.flatnonzero(weights > 0)
    linked = linked[np.argsort(-weights[linked], kind="stable")]
    listed, payee = peer_list.table.take(linked), model.layout.labels.get("counterparty", "") + ": "
    facts = {"n_amounts": money, "median": money, "last_seen": "time" in model.layout.roles}
    theirs, texts = listed["traits"].to_pylist(), pa.list_(pa.string())
    return pa.table(
        {
            **{name: listed[name] for name in model.layout.keys},
            "weight": weights[linked],
            "mixture_weight": mixture[linked],
            **{name: listed[name] for name, applies in facts.items() if applies and name in listed.column_names},
            "attributes": pa.array(
                [[trait for trait in each if not trait.startswith(payee)] for each in theirs], texts
            ),
            "in_common": pa.array([[trait for trait in traits if trait in each] for each in theirs], texts),
            "profile": list(carried(peer_list.profiles[linked])),
            "cdf": list(peer_list.cdf[linked]),
        }
    )


def _percentiles(answer: dict[str, Any], terms: LimitTerms | None, names: list[str]) -> dict[str, dict[str, Any]]:
    if not names or answer[names[0]] is None:
        return {}
    if terms is None:
        return {name: {} for name in names}
    return {
        name: {
            "parts": {
                part: {"amount": float(np.exp(log)), "weight": float(weight)}
                for part, log, weight in zip(TERMS, terms.parts[:, at, 0], terms.weights[:, at, 0], strict=True)
                if weight > 0
            },
            "shift": float(terms.shift[at, 0]),
            "cap": float(terms.cap[at, 0]),
        }
        for at, name in enumerate(names)
    }


def _row(known: pa.Table, account: str, currency: str | None) -> pa.Table:
    places = np.flatnonzero(pc.equal(known["account"], account))
    if not len(places):
        similar = known["account"].filter(pc.match_substring(known["account"], account, ignore_case=True))
        examples = ", ".join(f'"{key}"' for key in (similar if len(similar) else known["account"])[:3].to_pylist())
        raise WasspropError(f'there is no account "{account}" in this result.', f"Its keys read like {examples}.")
    rows = pa.concat_tables(known.slice(place, 1) for place in places)
    currencies = rows["currency"].to_pylist() if "currency" in rows.column_names else []
    if currency is None and len(rows) == 1:
        return rows
    if currency not in currencies:
        listed = f"profiles in {', '.join(currencies)}" if currencies else "no currency"
        raise WasspropError(f'account "{account}" has {listed}.', "Choose one with --currency." if currencies else "")
    return rows.slice(currencies.index(currency), 1)


def derive_row(
    model: Model, market: Market, payments: pa.Table, profiles: pa.Table, history: History, row: int, file: str | None
) -> PaymentDerivation:
    """The forecast of one row, from an account's part of a result."""
    network, attributes = model.require_forecaster().payments.network, matrix(profiles["_attributes"])
    return derive_payment(
        network, market, model.layout, model.settings, payments, history, attributes, row=row, file=file
    )
