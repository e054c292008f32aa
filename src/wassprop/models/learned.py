"""The learned graph: an account's peers are the observed accounts that the learner places nearest to it.

A peer was placed by a network that never saw its amounts, so the gap between its place and its real profile is an
honest error. Each peer's profile is moved by the difference between the two places, and the estimate is the
barycenter of the moved profiles.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.graphs.graph import row_lists
from wassprop.graphs.neighbors import NeighborIndex
from wassprop.models.cases import Cases
from wassprop.models.peers import Loan, Roster, Terms
from wassprop.models.places import Mover, coordinates, fading
from wassprop.threads import in_parallel, slices
from wassprop.transport.quantiles import GRID
from wassprop.transport.scale import N_ANCHORS
from wassprop.transport.steps import barycenters, median_weights

STEPS_PER_TASK = 2**17


@dataclass(frozen=True)
class LearnedGraph:
    """Each of the `points` is the place of a `peer` of the roster. One that was cut in several ways has several."""

    roster: Roster
    peer: IntArray
    points: FloatArray
    neighbors: int
    adjustment: float

    @property
    def label(self) -> str:
        return f"learned, {self.neighbors} peers"

    @cached_property
    def mover(self) -> Mover:
        return Mover(self.roster.scale, self.adjustment)

    @cached_property
    def residuals(self) -> FloatArray:
        """(steps, points)"""
        return self.mover.residuals(self.roster.cdf[self.peer], self.points)

    def locate(self, cases: Cases) -> FloatArray:
        return cases.places

    def lend(self, cases: Cases, points: FloatArray) -> Loan:
        n, scale = len(cases), self.roster.scale
        near, weights = self._links(cases, points)
        profile, spread = np.empty((n, GRID.size)), np.empty(n)

        def fill(part: slice) -> None:
            steps = self.steps(near[part], points[part])
            robust, spread[part] = self.robust(steps, weights[part])
            profile[part] = barycenters(steps, scale.positions, robust)

        in_parallel(fill, slices(n, STEPS_PER_TASK // (near.shape[1] * len(scale.steps))))
        return Loan(points, profile, self.mover.cdf(*self.means(near, weights), points), spread, np.ones(n, bool))

    def terms(self, case: Cases, point: FloatArray) -> Terms:
        near, weights = self._links(case, point)
        robust, _ = self.robust(self.steps(near, point), weights)
        odds = self.mover.odds(*self.means(near, weights), point)[0]
        return Terms(self.by_peer(near, robust), self.by_peer(near, weights), odds)

    def nearest(self, points: FloatArray) -> tuple[FloatArray, IntArray]:
        """The distances to each place's neighbors, and which points they are."""
        return self._index.query(coordinates(points), min(self.neighbors, len(self.peer)))

    def steps(self, near: IntArray, points: FloatArray) -> IntArray:
        """The neighbors' profiles, moved to these places."""
        return self.mover.steps(self.residuals.take(near, axis=1), points)

    def robust(self, steps: IntArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The weights of the barycenter, and how far the neighbors lie from it."""
        scale = self.roster.scale
        return median_weights(steps, scale.positions, weights, rounds=2, smoothing=0.01 * scale.span)

    def means(self, near: IntArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The neighbors' mean real CDF, and their mean fitted one."""
        mixture = row_lists(weights, self.peer[near], len(self.roster)) @ self.roster.cdf
        return mixture.clip(0, 1), row_lists(weights, near, len(self.peer)) @ self.points[:, :N_ANCHORS].astype(float)

    def by_peer(self, near: IntArray, weights: FloatArray) -> FloatArray:
        """The total weight of each peer of the roster."""
        return np.bincount(self.peer[near].ravel(), weights.ravel(), len(self.roster)).astype(float)

    def _links(self, cases: Cases, points: FloatArray) -> tuple[IntArray, FloatArray]:
        distances, near = self.nearest(points)
        return near, lending_weights(distances, self.roster.draw[self.peer[near]] == cases.draw[:, None])

    @cached_property
    def _index(self) -> NeighborIndex:
        return NeighborIndex(coordinates(self.points))


def lending_weights(distances: FloatArray, barred: BoolArray) -> FloatArray:
    """Weights that sum to one. The `barred` neighbors have none, unless there are no others."""
    weights = fading(distances)
    weights[barred] *= 1e-200
    weights /= weights.sum(axis=1, keepdims=True)
    return np.where(weights > 1e-100, weights, 0)
