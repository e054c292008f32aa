"""The learned graph: an account's peers are the observed accounts whose predicted CDFs are nearest to its own.

A peer's CDF was predicted by a network that never saw its amounts, so the gap to its real CDF is an honest error. Each
peer's profile is adjusted by the difference between the two predictions, and the estimate is their barycenter.
"""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.graphs.graph import row_lists
from wassprop.graphs.neighbors import NeighborIndex
from wassprop.lazy import lazy
from wassprop.profiles.peers.inputs import Inputs
from wassprop.profiles.peers.predicted_cdf import Adjustment, coordinates, fading
from wassprop.profiles.peers.preference import Preference
from wassprop.profiles.peers.weights import Borrowers, GraphChoice, PeerMethod, Weights
from wassprop.transport.scale import N_ANCHORS
from wassprop.transport.steps import median_weights

_NO_GROUP = -1


@dataclass(frozen=True)
class NearestPeers(PeerMethod):
    """The nodes are masked examples, each of a `peer` of the peer list. One peer may be masked in several ways."""

    peer: IntArray
    predicted: FloatArray
    neighbors: int
    adjustment: Adjustment
    preference: Preference | None
    median_rounds: int = 2  # of Weiszfeld's rule, which shifts the barycenter toward the geometric median
    median_smoothing: float = 0.01  # as a share of the support

    @property
    def graph(self) -> GraphChoice:
        return GraphChoice("learned", self.neighbors)

    def borrowers(self, inputs: Inputs) -> Borrowers:
        """A position is the prediction, then any trait codes, which single precision holds exactly."""
        return Borrowers(
            inputs.account, inputs.key_hash, np.hstack([inputs.predicted, inputs.traits], dtype=np.float32)
        )

    def weights(self, borrowers: Borrowers) -> Weights:
        predicted, group = borrowers.position[:, : self.predicted.shape[1]], self.group(borrowers.key_hash)[:, None]
        closeness, near = self._search(borrowers.position, group)
        steps = self._steps(near, predicted)
        lends = self.may_lend(self.peer[near], group)
        mixture, barycenter, spread = self._weigh(closeness, steps, lends)
        odds = self.adjustment.odds(self._at_anchors(near, mixture), predicted)
        return Weights(self.peer[near], barycenter, mixture, steps, odds, spread)

    def _search(self, position: FloatArray, group: IntArray | int = _NO_GROUP) -> tuple[FloatArray, IntArray]:
        """How close each position's nodes are, from 0 to 1, and which those are."""
        predicted, traits = np.hsplit(position, [self.predicted.shape[1]])
        pool = self.neighbors * (self.preference.pool if self.preference else 1)
        distances, near = self._index.query(coordinates(predicted), min(pool, len(self.peer)))
        if self.preference is None:
            return fading(distances), near
        lends = self.may_lend(self.peer[near], group)
        return self.preference.choose(distances, near, lends, traits.astype(np.int32), self.neighbors)

    def _steps(self, near: IntArray, predicted: FloatArray) -> IntArray:
        """The nodes' profiles, adjusted to these predictions."""
        return self.adjustment.steps(self._residuals.take(near, axis=1), predicted)

    def _weigh(
        self, closeness: FloatArray, steps: IntArray, lends: BoolArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The mixture's weights, the barycenter's, and the spread. Barred nodes count only if there are no others."""
        mixture, scale = closeness * (lends | ~lends.any(axis=1, keepdims=True)), self.peer_list.scale
        mixture /= mixture.sum(axis=1, keepdims=True)
        smoothing = self.median_smoothing * scale.span
        return mixture, *median_weights(steps, scale.positions, mixture, rounds=self.median_rounds, smoothing=smoothing)

    def _at_anchors(self, near: IntArray, weights: FloatArray) -> FloatArray:
        """The nodes' mean real CDF at the anchors, and beside it their mean predicted one."""
        return row_lists(weights, near, len(self.peer)) @ self._anchors

    @lazy
    def _anchors(self) -> FloatArray:
        return np.hstack(
            [self.peer_list.cdf[:, self.peer_list.scale.anchors][self.peer], self.predicted[:, :N_ANCHORS]]
        )

    @lazy
    def _residuals(self) -> FloatArray:
        return self.adjustment.residuals(self.peer_list.cdf[self.peer], self.predicted)

    @lazy
    def _index(self) -> NeighborIndex:
        return NeighborIndex(coordinates(self.predicted))
