"""The papers' graphs as a source of peers: harmonic propagation over standardized features."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.features.codes import positions_in
from wassprop.features.folds import NO_FOLD, fold_of
from wassprop.graphs.build import build_graph
from wassprop.graphs.graph import Graph
from wassprop.models.cases import Cases
from wassprop.models.peers import Loan, Roster, Terms
from wassprop.propagation.harmonic import Harmonic


@dataclass(frozen=True)
class FixedGraph:
    """Nodes are the sampled accounts of one kind. Any other account is attached to them.

    A peer borrows from the solution in which its whole fold is hidden.
    """

    name: str
    roster: Roster
    seed: int
    columns: IntArray
    center: FloatArray
    spread: FloatArray
    names: pa.Array
    points: FloatArray
    peer: IntArray  # each node's row of the roster, or -1 if it is hidden
    _solutions: dict[int, FloatArray] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def over(
        cls, name: str, roster: Roster, seed: int, nodes: Cases, peer: IntArray, columns: IntArray
    ) -> "FixedGraph":
        values = nodes.features.values[:, columns].astype(float)
        center, spread = values.mean(axis=0), np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)
        points = ((values - center) / spread).astype(np.float32)
        return cls(name, roster, seed, columns, center, spread, nodes.names, points, peer)

    @property
    def label(self) -> str:
        return self.name

    def locate(self, cases: Cases) -> FloatArray:
        return ((cases.features.values[:, self.columns] - self.center) / self.spread).astype(np.float32)

    def lend(self, cases: Cases, points: FloatArray) -> Loan:
        node, fold = self._find(cases, points)
        means = np.empty((len(cases), self.roster.values.shape[1] + 1))
        for hidden in np.unique(fold):
            solution = self._solution(int(hidden))
            inside, outside = (fold == hidden) & (node >= 0), (fold == hidden) & (node < 0)
            means[inside] = solution[node[inside]]
            if outside.any():
                means[outside] = self._graph.attach(points[outside], solution)
        return self.roster.loan(points, means[:, :-1], means[:, -1] < 0.5)

    def terms(self, case: Cases, point: FloatArray) -> Terms:
        (node,), (fold,) = self._find(case, point)
        start = self._graph.attachment(point[0]) if node < 0 else 1.0 * (np.arange(len(self.peer)) == node)
        by_node = Harmonic(self._graph, self._observed(fold)).peer_weights(start)
        weights = np.bincount(self.peer + 1, by_node, len(self.roster) + 1)[1:].astype(float)
        return Terms(weights, weights)

    def _find(self, cases: Cases, points: FloatArray) -> tuple[IntArray, IntArray]:
        """Each account's node, if it stands where it stood, and the fold that has to be hidden from it."""
        node = positions_in(cases.names, self.names)
        lends = (node >= 0) & (self.peer[node] >= 0)
        same = np.isclose(points, self.points[node], atol=1e-4).all(axis=1)
        return np.where(same, node, -1), np.where(lends, fold_of(cases.draw, self.seed), NO_FOLD)

    def _observed(self, fold: int) -> BoolArray:
        return (self.peer >= 0) & (fold_of(self.roster.draw, self.seed)[self.peer] != fold)

    def _solution(self, fold: int) -> FloatArray:
        """Every node's values, and last whether it fell back on the mean."""
        if fold not in self._solutions:
            solved = Harmonic(self._graph, self._observed(fold)).extend(self.roster.values[self.peer])
            self._solutions[fold] = np.column_stack([solved.values, solved.fallback])
        return self._solutions[fold]

    @cached_property
    def _graph(self) -> Graph:
        return build_graph(self.points, self.name)
