"""Choose the graph and its few settings for one kind of account, on rehearsals outside the held-out fold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.features.columns import Group
from wassprop.features.folds import fold_of
from wassprop.features.histories import COUNTS
from wassprop.model.settings import Settings
from wassprop.models.cases import Cases, Kind
from wassprop.models.fitting.rehearsal import Rehearsal
from wassprop.models.fixed import FixedGraph
from wassprop.models.hubs import HubGraph
from wassprop.models.learned import LearnedGraph
from wassprop.models.method import Method
from wassprop.models.peers import NoGraph, Peers, Roster
from wassprop.transport.distances import w2
from wassprop.transport.mixture import Mixture

# Peers and adjustment: few peers moved all the way suit a sharp fit, and many moved part of the way a vague one.
_LEARNED = ((40, 1.0), (100, 0.9), (250, 0.5))
# Beyond this many accounts the learned graph lends through hubs, unless its peers are too few to spare a fold.
_LARGE = {"class": 50_000, "log": 10_000}
_PEERS_FOR_HUBS = 1000
_PAPERS = ("knn", "full", "mst")
_PAPERS_NODES = 2000
_TRUST = (0.0, 0.03, 0.1, 0.3, 1.0, 3.0)
_TAIL_TRUST = (0.01, 0.025, 0.06, 0.15, 0.4, 1.0)
# A later candidate must be this much better than an earlier, simpler one.
_MARGIN = 0.003


@dataclass(frozen=True)
class Candidate:
    label: str
    error: float
    found: bool  # whether it clearly beat `none` in squared W2, which no graph can do without signal
    chosen: bool


@dataclass(frozen=True)
class Offer:
    """All that the candidates for one kind of account are made from."""

    kind: Kind
    roster: Roster
    rehearsal: Rehearsal
    peer: IntArray  # the roster's row for each case of the rehearsal
    hidden: Cases
    settings: Settings
    population: int

    def graphs(self, lends: BoolArray) -> Iterator[Peers]:
        """The candidates in which only these peers lend, `none` first."""
        yield NoGraph(self.roster, lends)
        graph, cases, lent = self.settings.graph, self.rehearsal.cases, lends[self.peer]
        if graph in ("auto", "learned") and cases.places.shape[1]:
            # In order of the hash, so that ties between places do not favor the first keys.
            order = np.flatnonzero(lent)[np.argsort(cases.draw[lent], kind="stable")]
            # Peers that are a large part of all would not be the account's like, whatever the adjustment made of them.
            most = max(len(self.roster) // 4, 10)
            first, *others = _LEARNED
            wider = [pair for pair in others if pair[0] <= most]
            for neighbors, adjustment in [(min(first[0], most), first[1]), *wider]:
                yield LearnedGraph(self.roster, self.peer[order], cases.places[order], neighbors, adjustment)
        if graph in _PAPERS and len(np.unique(fold_of(self.roster.draw[lends], self.settings.seed))) > 1:
            columns = np.flatnonzero(~cases.features.among(Group.OWN))
            if len(columns):
                yield self._fixed(graph, lends, columns, None)
        if graph == "auto" and self.kind is Kind.BLANK and cases.places.shape[1]:
            # The papers' own method, on their three counts and at about their size.
            yield from (self._fixed(name, lends, COUNTS, _PAPERS_NODES) for name in _PAPERS)

    def serving(self, peers: Peers) -> Peers:
        """A chosen graph in the form that answers every account, which is also the form that is measured."""
        large = self.population > _LARGE[self.settings.scale] and len(self.roster) >= _PEERS_FOR_HUBS
        if large and isinstance(peers, LearnedGraph):
            return HubGraph(peers, self.settings.seed)
        return peers

    def _fixed(self, name: str, lends: BoolArray, columns: IntArray, most: int | None) -> FixedGraph:
        first = np.flatnonzero(self.rehearsal.first)
        # An account is one node, though it may be both a peer and short of `min_amounts`.
        hidden = self.hidden[~np.isin(self.hidden.draw, self.roster.draw)]
        peers = replace(self.rehearsal.cases[first], places=np.empty((len(first), 0)))
        nodes = Cases.joined([peers, replace(hidden, places=np.empty((len(hidden), 0)))])
        peer = np.r_[np.where(lends[self.peer[first]], self.peer[first], -1), np.full(len(hidden), -1)]
        order = np.lexsort((nodes.draw, np.arange(len(nodes)) >= len(first)))[:most]
        return FixedGraph.over(name, self.roster, self.settings.seed, nodes[order], peer[order], columns)


def choose(
    methods: list[Method], trial: Rehearsal, truth: FloatArray, graph: str
) -> tuple[int, list[Method], list[Candidate]]:
    """The index of the best method, every method with its best `trust`, and their errors. `none` comes first.

    `auto` takes a graph only if it has found something.
    """
    tuned = [_with_trust(method, trial.cases, truth) for method in methods]
    means = [float(errors.mean()) for _, errors in tuned]
    found = [_clearly_positive(tuned[0][1] ** 2 - errors**2) for _, errors in tuned]
    best = 0 if graph == "auto" else min(1, len(tuned) - 1)
    for index in range(best + 1, len(tuned)):
        if means[index] < (1 - _MARGIN) * means[best] and (found[index] or graph != "auto"):
            best = index
    table = [Candidate(method.peers.label, means[at], found[at], at == best) for at, method in enumerate(methods)]
    return best, [method for method, _ in tuned], table


def _clearly_positive(gains: FloatArray) -> bool:
    """Whether the mean is more than two standard errors above zero."""
    return len(gains) > 1 and bool(gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains)))


def _with_trust(method: Method, cases: Cases, truth: FloatArray) -> tuple[Method, FloatArray]:
    loan = method.borrow(cases)
    options = [replace(method, trust=trust) for trust in _TRUST] if cases.own.counts.any() else [method]
    return min(((m, w2(m.blend(cases, loan)[0], truth)) for m in options), key=lambda pair: pair[1].mean())


def with_tail_trust(method: Method, trial: Rehearsal) -> Method:
    """For each percentile, the weight of an account's own amounts that best forecasts its later ones."""
    cases = trial.cases
    mixture = Mixture(method.scale, cases.currency, method.borrow(cases).cdf, cases.own)
    losses = []
    for trust in _TAIL_TRUST:
        weights = replace(method, tail_trust=np.full(len(method.levels), trust)).tail_weights(cases.own.counts)
        losses.append(trial.later.pinball(mixture.percentiles(method.levels, weights), method.levels).sum(axis=0))
    return replace(method, tail_trust=np.array(_TAIL_TRUST)[np.argmin(losses, axis=0)])
