"""Rehearsals: observed accounts made to look blank, short or new, so that estimates can be held against the truth."""

import logging
from dataclasses import dataclass, fields, replace

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.features.accounts import Accounts
from wassprop.features.columns import Group
from wassprop.features.folds import HELD_OUT
from wassprop.features.histories import Histories
from wassprop.features.shortening import shortenings
from wassprop.graphs.threads import in_parallel
from wassprop.models.cases import Cases, Kind
from wassprop.models.describer import TEACHING_AMOUNTS, Describer
from wassprop.models.learner import PaymentLearner, ProfileLearner
from wassprop.transport.amounts import Amounts
from wassprop.transport.scale import N_ANCHORS

_STRANGERS = 11  # one account in so many


@dataclass(frozen=True)
class Rehearsal:
    """`account` is each case's place in the sample, and `later` holds the amounts that the case does not show."""

    cases: Cases
    account: IntArray
    later: Amounts
    first: BoolArray  # one case of each account, cut like the real ones of its kind

    def __getitem__(self, chosen: IntArray | BoolArray) -> "Rehearsal":
        return Rehearsal(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.account)


@dataclass(frozen=True)
class Stage:
    """The fitted describer, the peers' rehearsals, and the sample's real hidden accounts, by kind."""

    describer: Describer
    rehearsals: dict[Kind, Rehearsal]
    hidden: dict[Kind, Cases]
    signal: dict[Group, float]  # how much of the explained variance is lost without each group of features


def rehearse(sample: Accounts, fold: IntArray, describer: Describer, rng: np.random.Generator, *, learn: bool) -> Stage:
    """Describe the sample, fitting the learners on the way. No amount of the held-out fold teaches them."""
    peers = sample.has_profile(describer.peer_amounts)
    kinds = describer.kinds(sample)
    unobserved = ~sample.has_profile(describer.min_amounts)
    teaches = peers | (sample.amounts.counts >= TEACHING_AMOUNTS)
    cdf = sample.cdf[:, sample.scale.anchors]
    weight = np.where(peers, 1, sample.amounts.counts / describer.peer_amounts)

    everyone = np.arange(len(sample))
    listed = describer.new(sample, fold)
    rehearsals = {Kind.NEW: Rehearsal(listed, everyone, sample.amounts, np.ones(len(sample), dtype=bool))[teaches]}
    hidden = {Kind.NEW: (listed, everyone)}
    signal: dict[Group, float] = {}
    if len(active := np.flatnonzero(sample.n_rows)):
        accounts, folds = sample[active], fold[active]
        histories = describer.encoder.histories(accounts, folds)
        if learn:
            logging.getLogger(__name__).info("Learning from %s accounts", f"{teaches.sum():,}")
            describer = replace(
                describer,
                payments=PaymentLearner.fit([(histories, folds), *_strangers(describer, accounts, folds)], rng),
            )
        blank = describer.blank(accounts, histories, folds)
        rehearsals[Kind.BLANK] = Rehearsal(blank, active, accounts.amounts, np.ones(len(active), bool))[peers[active]]
        short = describer.short(histories, blank)
        hidden |= {Kind.BLANK: (blank, active), Kind.SHORT: (short, active)}
        real = ((kinds == Kind.SHORT) & unobserved)[active]
        sizes = accounts.n_rows[real], accounts.amounts.counts[real]
        cuts = list(shortenings(histories, sizes, describer.min_amounts, rng))
        parts = in_parallel(lambda cut: _shortened(describer, accounts, histories, folds, teaches[active], *cut), cuts)
        taught = active[teaches[active]]
        rehearsals[Kind.SHORT] = Rehearsal(
            Cases.joined([cases for cases, _ in parts]),
            np.tile(taught, len(parts)),
            Amounts.joined([later for _, later in parts]),
            np.arange(len(taught) * len(parts)) < len(taught),
        )
        if describer.payments:
            tested = np.flatnonzero(peers[active] & (folds == HELD_OUT))
            signal = _payment_signal(describer.payments, histories, tested, cdf[active])

    if learn:
        learners = {}
        for kind in (kind for kind in (Kind.SHORT, Kind.NEW) if kind in rehearsals):
            rehearsal, at = rehearsals[kind], rehearsals[kind].account
            if rehearsal.cases.features.groups:
                learners[kind] = ProfileLearner.fit(rehearsal.cases, cdf[at], fold[at], weight[at], rng)
        describer = replace(describer, profiles=learners)
        if not len(active) and Kind.NEW in learners:
            signal = {Group.ATTRIBUTES: 1.0}
    for kind, rehearsal in rehearsals.items():
        rehearsal = rehearsal[peers[rehearsal.account]]
        rehearsals[kind] = replace(rehearsal, cases=describer.placed(kind, rehearsal.cases, fold[rehearsal.account]))
    real_cases = {kind: cases[((kinds == kind) & unobserved)[at]] for kind, (cases, at) in hidden.items()}
    return Stage(describer, rehearsals, real_cases, signal)


def _strangers(describer: Describer, accounts: Accounts, fold: IntArray) -> list[tuple[Histories, IntArray]]:
    """Some accounts again, in contexts that nobody else has: what a learner meets when a whole bank is withheld."""
    chosen = np.flatnonzero(accounts.draw % _STRANGERS == 0)
    contexts = [name for name in describer.encoder.payments.categories.columns if name.startswith("context_")]
    if not (contexts and len(chosen)):
        return []
    some = accounts[chosen]
    rows = some.rows.drop_columns(contexts)
    for name in contexts:
        rows = rows.append_column(name, pa.repeat("\0", len(rows)))
    return [(describer.encoder.histories(replace(some, rows=rows), fold[chosen]), fold[chosen])]


def _shortened(
    describer: Describer,
    accounts: Accounts,
    histories: Histories,
    fold: IntArray,
    chosen: BoolArray,
    rows: BoolArray,
    amounts: BoolArray,
) -> tuple[Cases, Amounts]:
    cut = histories.keeping(rows, amounts)
    later = Amounts.of(histories.owner, np.where(amounts, np.nan, histories.payments.amount), len(accounts))
    return describer.short(cut, describer.blank(accounts, cut, fold))[chosen], later[chosen]


def _payment_signal(
    learner: PaymentLearner, histories: Histories, tested: IntArray, cdf: FloatArray
) -> dict[Group, float]:
    tested = tested[np.cumsum(histories.n_rows[tested]) <= 15_000]
    if len(tested) < 2:
        return {}
    histories, truth, fold = histories[tested], cdf[tested], np.zeros(len(tested), dtype=np.intp)

    def loss(without: Group | None) -> float:
        return float(((learner.place(histories, fold, without)[:, :N_ANCHORS] - truth) ** 2).mean())

    whole, variance = loss(None), float(truth.var(axis=0).mean()) + 1e-12
    groups = dict.fromkeys(histories.account_features.groups)
    return {group: max(loss(group) - whole, 0) / variance for group in groups}
