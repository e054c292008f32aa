"""Choose the graph and its few settings for one cohort, on masked examples outside the held-out fold."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.learning.cross_fitting import fold_of
from wassprop.profiles.blend import Blend
from wassprop.profiles.features.columns import Group
from wassprop.profiles.features.histories import COUNTS
from wassprop.profiles.fitting.masked_examples import MaskedExamples
from wassprop.profiles.peers.harmonic import HarmonicPeers
from wassprop.profiles.peers.inputs import Cohort, Inputs
from wassprop.profiles.peers.landmarks import LandmarkPeers
from wassprop.profiles.peers.nearest import NearestPeers
from wassprop.profiles.peers.none import AllPeers
from wassprop.profiles.peers.peer_list import PeerList
from wassprop.profiles.peers.predicted_cdf import Adjustment
from wassprop.profiles.peers.preference import Preference
from wassprop.profiles.peers.weights import PeerMethod
from wassprop.settings import Settings
from wassprop.transport.distances import w2

# Peers, and strength of the adjustment: few peers adjusted fully suit sharp predictions, and many vague ones.
_LEARNED = ((40, 1.0), (100, 0.9), (250, 0.5))
# Beyond this many accounts the learned graph lends through landmarks, unless its peers are too few to spare a fold.
_LARGE = {"class": 50_000, "log": 10_000}
_PEERS_FOR_LANDMARKS = 1000
_POOL = 3
_PAPERS = ("knn", "full", "mst")
_PAPERS_NODES = 2000
_TRUST = (0.0, 0.03, 0.1, 0.3, 1.0, 3.0)
# A later candidate must be this much better than an earlier, simpler one.
_MARGIN = 0.003
_MEDIAN_ROUNDS = 20


@dataclass(frozen=True)
class Candidate:
    label: str
    error: float
    found: bool  # whether it did clearly better than any graph can without signal
    chosen: bool


@dataclass(frozen=True)
class Selection:
    """All that the candidates for one cohort are made from."""

    cohort: Cohort
    peer_list: PeerList
    examples: MaskedExamples
    peer: IntArray  # the peer list's row for each example
    hidden: Inputs
    settings: Settings
    population: int

    def methods(self, lends: BoolArray) -> Iterator[PeerMethod]:
        """The candidates in which only these peers lend, `none` first."""
        peer_list, graph, inputs, lending = self.peer_list, self.settings.graph, self.examples.inputs, lends[self.peer]
        yield AllPeers(peer_list, lends)
        if graph in ("auto", "learned") and inputs.predicted.shape[1]:
            # In order of the hash, so that ties between predictions do not favor the first keys.
            order = np.flatnonzero(lending)[np.argsort(inputs.key_hash[lending], kind="stable")]
            # With more than a quarter of all peers, most of them would be unlike the account.
            most = max(len(peer_list) // 4, 10)
            # Without traits there is too little to choose by, to pay for a wider search.
            pool = _POOL if inputs.traits.shape[1] else 1
            preference = Preference(inputs.traits[order], peer_list.activity[self.peer[order]], pool)
            first, *others = _LEARNED
            for neighbors, strength in [(min(first[0], most), first[1]), *(pair for pair in others if pair[0] <= most)]:
                adjustment = Adjustment(peer_list.scale, strength)
                yield NearestPeers(
                    peer_list, self.peer[order], inputs.predicted[order], neighbors, adjustment, preference
                )
        if graph in _PAPERS and len(np.unique(fold_of(peer_list.key_hash[lends], self.settings.seed))) > 1:
            names = inputs.features.names_in(*set(Group) - {Group.OWN})
            if names:
                yield self._harmonic(graph, lends, names, None)
        if graph == "auto" and self.cohort is Cohort.BLANK and inputs.predicted.shape[1]:
            # The papers' own method, on their three counts and at about their size.
            yield from (self._harmonic(name, lends, COUNTS, _PAPERS_NODES) for name in _PAPERS)

    def serving(self, method: PeerMethod) -> PeerMethod:
        """A chosen method in the form that answers every account, which is also the form that is measured."""
        if is_large(self.settings, self.population, len(self.peer_list)) and isinstance(method, NearestPeers):
            return LandmarkPeers(*(getattr(method, field.name) for field in fields(method)), seed=self.settings.seed)
        return method

    def _harmonic(self, topology: str, lends: BoolArray, names: tuple[str, ...], most: int | None) -> HarmonicPeers:
        first = np.flatnonzero(self.examples.first)
        # An account is one node, though it may be both a peer and short of `min_amounts`.
        hidden = self.hidden[~np.isin(self.hidden.key_hash, self.peer_list.key_hash)]
        parts = [replace(part, predicted=part.predicted[:, :0]) for part in (self.examples.inputs[first], hidden)]
        nodes = Inputs.joined(parts)
        peer = np.r_[np.where(lends[self.peer[first]], self.peer[first], -1), np.full(len(hidden), -1)]
        order = np.lexsort((nodes.key_hash, np.arange(len(nodes)) >= len(first)))[:most]
        return HarmonicPeers.over(self.peer_list, topology, self.settings.seed, nodes[order], peer[order], names)


def is_large(settings: Settings, population: int, peers: int) -> bool:
    """Whether the learned graph lends through landmarks, which serve all accounts alike whatever their traits."""
    return population > _LARGE[settings.scale] and peers >= _PEERS_FOR_LANDMARKS


def choose(
    blends: list[Blend], trial: MaskedExamples, truth: FloatArray, graph: str
) -> tuple[int, list[Blend], list[Candidate]]:
    """The index of the best blend, every blend with its best `trust`, and their errors. `none` comes first.

    `auto` takes a graph only if it has found something.
    """
    tuned = [_with_trust(blend, trial.inputs, truth) for blend in blends]
    means = [float(errors.mean()) for _, errors in tuned]
    found = [_clearly_positive(tuned[0][1] ** 2 - errors**2) for _, errors in tuned]
    if not trial.inputs.own.counts.any():
        # A graph that aims at W2 itself can lose in squared W2 despite a weak signal. It then beats the best constant.
        constant = _from_median(truth)
        found = [was or _clearly_positive(constant - errors) for was, (_, errors) in zip(found, tuned, strict=True)]
    best = 0 if graph == "auto" else min(1, len(tuned) - 1)
    for index in range(best + 1, len(tuned)):
        if means[index] < (1 - _MARGIN) * means[best] and (found[index] or graph != "auto"):
            best = index
    table = [Candidate(str(blend.peers.graph), means[at], found[at], at == best) for at, blend in enumerate(blends)]
    return best, [blend for blend, _ in tuned], table


def _from_median(profiles: FloatArray) -> FloatArray:
    """Each profile's W2 from their geometric median, by Weiszfeld's rule."""
    weights = np.ones(len(profiles))
    for _ in range(_MEDIAN_ROUNDS):
        distances = w2(profiles, (weights @ profiles / weights.sum())[None])
        weights = 1 / (distances + 1e-6)
    return distances


def _clearly_positive(gains: FloatArray) -> bool:
    """Whether the mean is more than two standard errors above zero."""
    return len(gains) > 1 and bool(gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains)))


def _with_trust(blend: Blend, inputs: Inputs, truth: FloatArray) -> tuple[Blend, FloatArray]:
    borrowed = blend.borrow(inputs)
    options = [replace(blend, trust=trust) for trust in _TRUST] if inputs.own.counts.any() else [blend]
    return min(((m, w2(m.profiles(inputs, borrowed)[0], truth)) for m in options), key=lambda pair: pair[1].mean())
