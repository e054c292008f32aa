"""The learned graph: an account's peers are the observed accounts whose predicted CDFs are nearest to its own.

A peer's CDF was predicted by a network that never saw its amounts, so the gap to its real CDF is an honest error. Each
peer's profile is adjusted by the difference between the two predictions, and the estimate is their barycenter.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.graphs.graph import row_lists
from wassprop.graphs.neighbors import NeighborIndex
from wassprop.peers.predicted_cdf import Adjustment, coordinates, fading
from wassprop.peers.weights import Borrowers, GraphChoice, PeerMethod, Weights
from wassprop.transport.scale import N_ANCHORS
from wassprop.transport.steps import median_weights


@dataclass(frozen=True)
class NearestPeers(PeerMethod):
    """The nodes are masked examples, each of a `peer` of the roster. One peer may be masked in several ways."""

    peer: IntArray
    predicted: FloatArray
    neighbors: int
    adjustment: Adjustment
    median_rounds: int = 2  # of Weiszfeld's rule, which shifts the barycenter toward the geometric median
    median_smoothing: float = 0.01  # as a share of the support

    @property
    def graph(self) -> GraphChoice:
        return GraphChoice("learned", self.neighbors)

    def weights(self, borrowers: Borrowers) -> Weights:
        distances, near = self._search(borrowers.position)
        steps = self._steps(near, borrowers.position)
        lends = self.may_lend(self.peer[near], self.group(borrowers.key_hash)[:, None])
        mixture, barycenter, spread = self._weigh(distances, steps, lends)
        odds = self.adjustment.odds(self._at_anchors(near, mixture), borrowers.position)
        return Weights(self.peer[near], barycenter, mixture, steps, odds, spread)

    def _search(self, predicted: FloatArray) -> tuple[FloatArray, IntArray]:
        """The distances to each prediction's nearest nodes, and which those are."""
        return self._index.query(coordinates(predicted), min(self.neighbors, len(self.peer)))

    def _steps(self, near: IntArray, predicted: FloatArray) -> IntArray:
        """The nodes' profiles, adjusted to these predictions."""
        return self.adjustment.steps(self._residuals.take(near, axis=1), predicted)

    def _weigh(
        self, distances: FloatArray, steps: IntArray, lends: BoolArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The mixture's weights, the barycenter's, and the spread. Barred nodes count only if there are no others."""
        mixture, scale = fading(distances), self.roster.scale
        mixture *= lends | ~lends.any(axis=1, keepdims=True)
        mixture /= mixture.sum(axis=1, keepdims=True)
        smoothing = self.median_smoothing * scale.span
        return mixture, *median_weights(steps, scale.positions, mixture, rounds=self.median_rounds, smoothing=smoothing)

    def _at_anchors(self, near: IntArray, weights: FloatArray) -> FloatArray:
        """The nodes' mean real CDF at the anchors, and beside it their mean predicted one."""
        return row_lists(weights, near, len(self.peer)) @ self._anchors

    @cached_property
    def _anchors(self) -> FloatArray:
        return np.hstack([self.roster.cdf[:, self.roster.scale.anchors][self.peer], self.predicted[:, :N_ANCHORS]])

    @cached_property
    def _residuals(self) -> FloatArray:
        return self.adjustment.residuals(self.roster.cdf[self.peer], self.predicted)

    @cached_property
    def _index(self) -> NeighborIndex:
        return NeighborIndex(coordinates(self.predicted))
