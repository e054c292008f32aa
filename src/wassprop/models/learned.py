"""The learned graph: an account's peers are the observed accounts that the learner places nearest to it.

A peer was placed by a network that never saw its amounts, so the gap between its place and its real profile is an
honest error. Each peer's profile is moved by the difference between the two places, and the estimate is the
barycenter of the moved profiles.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.graphs.graph import row_lists
from wassprop.graphs.neighbors import NeighborIndex
from wassprop.models.cases import Cases
from wassprop.models.peers import Loan, Roster, Terms
from wassprop.threads import in_parallel, slices
from wassprop.transport.links import angle, logit
from wassprop.transport.quantiles import GRID, step_places
from wassprop.transport.scale import N_ANCHORS, N_MIDDLE
from wassprop.transport.steps import robust_barycenters

_CELLS_PER_TASK = 2**17
# Places are compared at the three middle anchors and at the one where the tail begins.
_COMPARED = [*range(N_MIDDLE), N_MIDDLE + 1]
# A few dozen peers measure their own mean error only roughly, so a mixture keeps this share of it.
_KEPT_ERROR = 0.4


@dataclass(frozen=True)
class LearnedGraph:
    """Each of the `points` is the place of a `peer` of the roster. One that was cut in several ways has several."""

    roster: Roster
    peer: IntArray
    points: FloatArray
    neighbors: int
    adjustment: float  # the share of the difference between places by which a peer is moved

    @property
    def label(self) -> str:
        return f"learned, {self.neighbors} peers"

    def locate(self, cases: Cases) -> FloatArray:
        return cases.places

    def lend(self, cases: Cases, points: FloatArray) -> Loan:
        n = len(cases)
        near, weights = self._nearest(cases, points)
        profile, spread = np.empty((n, GRID.size)), np.empty(n)

        def fill(part: slice) -> None:
            profile[part], _, spread[part] = self._barycenters(points[part], near[part], weights[part])

        in_parallel(fill, slices(n, _CELLS_PER_TASK // (near.shape[1] * len(self.roster.scale.steps))))
        mixture, odds = self._mixture(points, near, weights)
        moved = mixture * odds
        cdf = np.maximum.accumulate(moved / (1 - mixture + moved), axis=1)
        return Loan(points, profile, cdf, spread, np.ones(n, bool))

    def terms(self, case: Cases, point: FloatArray) -> Terms:
        near, weights = self._nearest(case, point)
        robust = self._barycenters(point, near, weights)[1]
        by_peer = row_lists(np.vstack([robust, weights]), self.peer[near[[0, 0]]], len(self.roster)).toarray()
        return Terms(by_peer[0], by_peer[1], self._mixture(point, near, weights)[1][0])

    def _nearest(self, cases: Cases, points: FloatArray) -> tuple[IntArray, FloatArray]:
        distances, near = self._index.query(_coordinates(points), min(self.neighbors, len(self.peer)))
        # Weights fade to nothing at the edge, so that rounding cannot change an estimate by swapping two peers.
        weights = 1 - (distances / (distances[:, -1:] + 1e-3)) ** 4
        weights[self.roster.draw[self.peer[near]] == cases.draw[:, None]] *= 1e-200
        weights /= weights.sum(axis=1, keepdims=True)
        return near, np.where(weights > 1e-100, weights, 0)

    def _barycenters(
        self, points: FloatArray, near: IntArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        angles = self._residuals[:, near]
        angles += self._expected(points)[:, :, None]
        np.clip(angles, 0, np.pi / 2, out=angles)
        for step in range(1, len(angles)):
            np.maximum(angles[step], angles[step - 1], out=angles[step])
        places, smoothing = step_places(np.sin(angles) ** 2), 0.01 * self.roster.scale.span
        return robust_barycenters(places, self.roster.scale.positions, weights, rounds=2, smoothing=smoothing)

    def _mixture(self, points: FloatArray, near: IntArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The peers' mean CDF, and the factor on its odds that carries it toward the account's own place."""
        scale = self.roster.scale
        mixture = (row_lists(weights, self.peer[near], len(self.roster)) @ self.roster.cdf).clip(0, 1)
        fitted = row_lists(weights, near, len(self.peer)) @ self.points[:, :N_ANCHORS].astype(float)
        theirs = _KEPT_ERROR * fitted + (1 - _KEPT_ERROR) * mixture[:, scale.anchors]
        gap = logit(points[:, :N_ANCHORS].astype(float)) - logit(theirs)
        return mixture, np.exp(self.adjustment * gap @ scale.interpolation)

    def _expected(self, points: FloatArray) -> FloatArray:
        """(steps, n): the part of each step's angle that the place accounts for."""
        scale = self.roster.scale
        return (self.adjustment * angle(points[:, :N_ANCHORS]) @ scale.interpolation[:, scale.steps]).T

    @cached_property
    def _residuals(self) -> FloatArray:
        real = angle(self.roster.cdf[:, self.roster.scale.steps])[self.peer]
        return np.ascontiguousarray(real.T - self._expected(self.points), dtype=np.float32)

    @cached_property
    def _index(self) -> NeighborIndex:
        return NeighborIndex(_coordinates(self.points))


def _coordinates(points: FloatArray) -> FloatArray:
    return np.hstack([angle(points[:, _COMPARED]), points[:, N_ANCHORS:]])
