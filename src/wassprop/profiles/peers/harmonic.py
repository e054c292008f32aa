"""The papers' graphs as a source of peers: harmonic propagation over standardized features."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.graphs.build import build_graph
from wassprop.graphs.graph import Graph
from wassprop.history.codes import Index
from wassprop.lazy import lazy, once
from wassprop.learning.cross_fitting import NO_FOLD, fold_of
from wassprop.profiles.peers.inputs import Inputs
from wassprop.profiles.peers.peer_list import PeerList
from wassprop.profiles.peers.weights import Borrowers, GraphChoice, PeerEstimate, PeerMethod, Weights
from wassprop.propagation.harmonic import Harmonic

_ROUNDING = 1e-5  # features are in single precision, so a mean of equal values varies this much


@dataclass(frozen=True)
class HarmonicPeers(PeerMethod):
    """Nodes are the sampled accounts of one cohort. Any other account is attached to them.

    A peer borrows from the solution in which its whole fold is hidden.
    """

    topology: str
    seed: int
    inputs: tuple[str, ...]
    center: FloatArray
    spread: FloatArray
    accounts: Index
    positions: FloatArray
    peer: IntArray  # each node's row of the peer list, or -1 if it is hidden
    neighbors: int = 10
    ridge: float = 1e-10
    _solutions: dict[int, FloatArray] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def over(
        cls, peer_list: PeerList, topology: str, seed: int, nodes: Inputs, peer: IntArray, inputs: tuple[str, ...]
    ) -> "HarmonicPeers":
        values = nodes.features.named(inputs).astype(float)
        varies = np.ptp(values, axis=0) > _ROUNDING * np.abs(values).max(axis=0)
        center, spread = values.mean(axis=0), np.where(varies, values.std(axis=0), 1)
        positions = ((values - center) / spread).astype(np.float32)
        return cls(peer_list, topology, seed, inputs, center, spread, Index(nodes.account), positions, peer)

    @property
    def graph(self) -> GraphChoice:
        return GraphChoice(self.topology)

    def borrowers(self, inputs: Inputs) -> Borrowers:
        position = (inputs.features.named(self.inputs) - self.center) / self.spread
        return Borrowers(inputs.account, inputs.key_hash, position.astype(np.float32))

    def group(self, key_hash: IntArray) -> IntArray:
        return fold_of(key_hash, self.seed)

    def weights(self, borrowers: Borrowers) -> Weights:
        weights = []
        for node, fold, position in zip(*self._find(borrowers), borrowers.position, strict=True):
            start = self._graph.attachment(position) if node < 0 else 1.0 * (np.arange(len(self.peer)) == node)
            by_node = self._propagation(fold).peer_weights(start)
            weights.append(np.bincount(self.peer + 1, by_node, len(self.peer_list) + 1)[1:])
        return self._unadjusted(np.array(weights, dtype=float))

    def estimate(self, borrowers: Borrowers) -> PeerEstimate:
        """One solve serves all accounts of a fold, in every block."""
        node, fold = self._find(borrowers)
        means = np.empty((len(borrowers), self.peer_list.values.shape[1] + 1))
        for hidden in np.unique(fold).tolist():
            solution = once(self._solutions, hidden, partial(self._solve, hidden))
            inside, outside = (fold == hidden) & (node >= 0), (fold == hidden) & (node < 0)
            means[inside] = solution[node[inside]]
            if outside.any():
                means[outside] = self._graph.attach(borrowers.position[outside], solution)
        return self._from_means(means[:, :-1], means[:, -1] < 0.5)

    def _find(self, borrowers: Borrowers) -> tuple[IntArray, IntArray]:
        """Each account's node, or -1 if it has none or its features have changed; and the fold to hide from it."""
        node = self.accounts.find(borrowers.account)
        lends = (node >= 0) & (self.peer[node] >= 0)
        unchanged = np.isclose(borrowers.position, self.positions[node], atol=1e-4).all(axis=1)
        return np.where(unchanged, node, -1), np.where(lends, self.group(borrowers.key_hash), NO_FOLD)

    def _propagation(self, fold: int) -> Harmonic:
        return Harmonic(self._graph, (self.peer >= 0) & self.may_lend(self.peer, fold), ridge=self.ridge)

    def _solve(self, fold: int) -> FloatArray:
        """Every node's values, and last whether it fell back on the mean."""
        solved = self._propagation(fold).extend(self.peer_list.values[self.peer])
        return np.column_stack([solved.values, solved.fallback])

    @lazy
    def _graph(self) -> Graph:
        return build_graph(self.positions, self.topology, neighbors=self.neighbors)
