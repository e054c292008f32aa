"""One account's derivation in plain words, for the terminal, a notebook and its page."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wassprop.model.explanation import Derivation
from wassprop.report.page import Bar, Table, render
from wassprop.report.profile_pictures import lending
from wassprop.spelling import counted, money, number, percent, shortened

_PEERS_ON_PAGE = 20
_COUNTERPARTIES_ON_PAGE = 12
_TRAITS = 8
_BRIEF_ATTRIBUTES = 2
_MOST_AMOUNTS = 20
_PARTS = {
    "latest": "Its latest payments",
    "recent": "Its recent payments",
    "all": "All its payments",
    "lognormal": "A lognormal of its payments",
    "counterparties_scaled": "Others at its counterparties, at its size",
    "counterparties": "Others at its counterparties",
    "peers": "All payments of those others",
    "others": "All other accounts",
    "attributes": "Accounts with its attributes",
    "graph": "Its peers in the graph",
}
_STEPS = {"shift": "Then a learned correction", "cap": "Then kept within what its amounts allow"}


@dataclass(frozen=True)
class Reasons:
    derivation: Derivation

    @property
    def answer(self) -> dict[str, Any]:
        return self.derivation.answer

    @property
    def title(self) -> str:
        currency = self.answer.get("currency")
        return f"Account {shortened(self.answer['account'])}" + (f" in {currency}" if currency else "")

    @property
    def sentences(self) -> list[str]:
        """Where the profile comes from, who its peers are, how that was adjusted, and how wrong it may be."""
        derivation, bound = self.derivation, self.answer["error_bound"]
        unit = "log amounts" if derivation.log else "classes"
        sentences = [self._source(), self._lenders()]
        if self.answer["source"] == "observed":
            if self.answer.get("deviation") is not None:
                sentences.append(
                    f"Its deviation from what peers predict without it is {number(self.answer['deviation'], 2)} in log "
                    f"amounts, toward {self.answer['deviation_direction']} ones, and ranks "
                    f"{number(self.answer['deviation_rank'])} on a scale to 100. It is not a measure of suspicion."
                )
            return sentences
        shift, size = derivation.adjustment.mean(), np.sqrt((derivation.adjustment**2).mean())
        sentences.append(
            f"For how it differs from them, their weighted mean is adjusted by a W2 of {number(size, 2)} in {unit}, "
            f"with a mean shift of {shift:+z.2f}."
            if size >= 0.005
            else "Their weighted mean needs no adjustment worth noting."
        )
        if bound is not None:
            sentences.append(f"At {self._confidence}, its error bound is a W2 of {number(bound, 2)} in {unit}.")
        return sentences + self._own()

    @property
    def cautions(self) -> list[str]:
        return [] if self.answer["reliable"] else [f"Do not use this estimate alone: {self.answer['reason']}."]

    @property
    def percentiles(self) -> Table:
        answer = self.answer
        columns = {
            "Percentile": str,
            "Amount": lambda name: money(answer[name]),
            "Low": lambda name: money(answer[f"{name}_low"]),
            "High": lambda name: money(answer[f"{name}_high"]),
        }
        caption = (
            "A percentile is the amount that this share of its next payments should not exceed. "
            f"Low and high hold the true percentile at {self._confidence}."
        )
        if self.derivation.percentiles and not any(self.derivation.percentiles.values()):
            caption += " This model does not say how they came about. Run reconstruct again to see that."
        return Table.of(self.derivation.percentiles, columns, caption)

    @property
    def parts(self) -> Table:
        """The estimates that each percentile blends."""
        terms = {name: found for name, found in self.derivation.percentiles.items() if found}

        def cell(part: Any) -> str:
            return f"{money(part['amount'])} ({percent(part['weight'])})" if part else ""

        rows = [
            [label, *(cell(found["parts"].get(part)) for found in terms.values())]
            for part, label in _PARTS.items()
            if any(found["parts"].get(part, {"weight": 0})["weight"] >= 0.005 for found in terms.values())
        ]
        rows += [
            [label, *(f"\N{MULTIPLICATION SIGN}{np.exp(found[step]):.2f}" for found in terms.values())]
            for step, label in _STEPS.items()
            if any(abs(found[step]) >= 0.005 for found in terms.values())
        ]
        caption = "Each percentile is the geometric mean of these estimates, at the weights in brackets."
        # In `predict`, the percentiles of an unknown account read none of its amounts.
        if self.answer.get("known") is False and self.answer.get("n_transactions"):
            caption += " Its own payments count as their forecasts, so that it cannot set its own limits."
        elif self.answer.get("n_amounts", 0) < self.answer.get("n_transactions", 0):
            caption += " Its hidden payments count as their forecasts."
        return Table(["Estimate from", *terms], rows, caption)

    def counterparties(self, most: int = _COUNTERPARTIES_ON_PAGE) -> Table:
        """Who is behind the estimates from others at its counterparties."""
        rows = self.derivation.counterparties.to_pylist()
        columns = {
            "Counterparty": lambda row: row["counterparty"],
            "Its visible payments": lambda row: "" if row["share"] is None else percent(row["share"]),
            "Other payers": lambda row: number(len(row["payers"])),
            "Their usual payment": lambda row: money(row["median"]),
        }
        caption = f"The commonest {most} of {len(rows):,} counterparties. " if len(rows) > most else ""
        return Table.of(rows[:most], columns, caption + "The JSON file names the other payers.")

    @property
    def shared(self) -> Table:
        """The account's traits that most of its peers' weight shares."""
        weights: dict[str, float] = defaultdict(float)
        for peer in self._peers:
            for trait in peer["in_common"]:
                weights[trait] += peer["weight"]
        commonest = sorted(weights.items(), key=lambda item: (-item[1], item[0]))[:_TRAITS]
        rows = [[trait, Bar(percent(weight), weight)] for trait, weight in commonest if weight >= 0.005]
        return Table(["In common", "Peers, by weight"], rows)

    def peers(self, most: int, *, traits: bool = True) -> Table:
        rows = self._peers[:most]
        columns = {
            "Peer": lambda peer: peer["account"],
            "Currency": lambda peer: peer.get("currency", ""),
            "Weight": lambda peer: Bar(percent(peer["weight"], 2), peer["weight"] / rows[0]["weight"]),
            "Amounts": lambda peer: number(peer.get("n_amounts")),
            "Usual payment": lambda peer: money(peer.get("median")),
            "Last paid": lambda peer: str(peer["last_seen"].date()) if peer.get("last_seen") else "",
            "Attributes": lambda peer: "; ".join(peer["attributes"][: None if traits else _BRIEF_ATTRIBUTES]),
            "In common": lambda peer: "; ".join(peer["in_common"]) if traits else "",
        }
        weight = percent(sum(peer["weight"] for peer in rows))
        caption = f"The heaviest {len(rows)} of {len(self._peers):,} peers, with {weight} of the weight."
        return Table.of(rows, columns, caption if len(rows) < len(self._peers) else "Every peer.")

    def summary(self) -> list[Table]:
        return [self.percentiles, self.parts, self.counterparties(5), self.shared, self.peers(8, traits=False)]

    def page(self) -> str:
        charts, peers = lending(self.derivation), self.peers(_PEERS_ON_PAGE)
        return render("explanation.html", reasons=self, derivation=self.derivation, charts=charts, peers=peers)

    @cached_property
    def _peers(self) -> list[dict[str, Any]]:
        return self.derivation.peers.drop_columns(["profile", "cdf"]).to_pylist()

    @property
    def _confidence(self) -> str:
        return f"{100 * self.derivation.confidence:g}% confidence"

    def _own(self) -> list[str]:
        """A short history's amounts."""
        amounts = np.sort(self.derivation.own_amounts)
        return [f"Its own amounts: {'; '.join(map(money, amounts))}."] if 0 < len(amounts) <= _MOST_AMOUNTS else []

    def _lenders(self) -> str:
        derivation = self.derivation
        graph, peers = derivation.graph.name, counted(len(derivation.peers), "peer")
        if graph == "none" or self.answer["source"] == "fallback":
            return f"No graph sets any peer apart, so it borrows from all alike: {peers}."
        effective = number(derivation.effective_peers, 1)
        return f"It has {peers} in the {graph} graph, or effectively {effective} of equal weight."

    def _source(self) -> str:
        source, own = self.answer["source"], self.derivation.own_weight
        amounts = counted(len(self.derivation.own_amounts), "amount")
        if source == "observed" and "n_amounts" not in self.answer:
            return "The profile is observed: it is the account's own histogram, and its peers play no part in it."
        return {
            "observed": f"The profile is observed: it is that of its own {amounts}.",
            "blended": f"The profile is blended: {percent(own)} from its own {amounts}, {percent(1 - own)} from peers.",
            "reconstructed": "The profile is reconstructed from peers alone: nothing of its own amounts is visible.",
            "fallback": "The profile is a fallback: no peer is in reach, so it is the mean of the observed accounts.",
        }[source]
