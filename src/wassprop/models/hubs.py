"""The learned graph for very many accounts: each borrows through the few hubs nearest to it.

A hub is a place whose peers are found and weighed once. A barycenter depends only on how each step's residual is
spread among the peers, so a hub keeps a few quantiles of each, and an account moves those in place of every peer.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from wassprop.arrays import FloatArray, IntArray
from wassprop.features.folds import FOLDS, fold_of
from wassprop.graphs.graph import row_lists
from wassprop.models.cases import Cases
from wassprop.models.learned import STEPS_PER_TASK, LearnedGraph, lending_weights
from wassprop.models.peers import Loan, Terms
from wassprop.models.places import coordinates, fading
from wassprop.threads import in_parallel, slices
from wassprop.transport.quantiles import GRID
from wassprop.transport.scale import N_ANCHORS
from wassprop.transport.steps import barycenters

_HUBS = 512
_LINKS = 4
_QUANTILES = 16


@dataclass(frozen=True)
class HubGraph:
    """The hubs are the graph's first points. Each has a summary for each fold, to which that fold does not lend."""

    graph: LearnedGraph
    seed: int

    @property
    def label(self) -> str:
        return self.graph.label

    def locate(self, cases: Cases) -> FloatArray:
        return cases.places

    def lend(self, cases: Cases, points: FloatArray) -> Loan:
        n, mover, (quantiles, means) = len(cases), self.graph.mover, self._summaries
        hubs, shares = self._links(points)
        summaries = hubs + fold_of(cases.draw, self.seed)[:, None] * self._tree.n
        profile, cdf, spread = np.empty((n, GRID.size)), np.empty((n, len(mover.scale.levels))), np.empty(n)

        def fill(part: slice) -> None:
            links = row_lists(shares[part].astype(np.float32), summaries[part], len(means))
            residuals = (links @ quantiles).reshape(links.shape[0], -1, _QUANTILES).swapaxes(0, 1).copy()
            steps = mover.steps(residuals, points[part])
            profile[part] = barycenters(steps, mover.scale.positions, np.full(steps.shape[1:], 1 / _QUANTILES))
            mixture, fitted, spread[part, None] = np.hsplit(links @ means, [-N_ANCHORS - 1, -1])
            cdf[part] = mover.cdf(mixture.clip(0, 1), fitted, points[part])

        in_parallel(fill, slices(n, STEPS_PER_TASK // (quantiles.shape[1] + GRID.size)))
        return Loan(points, profile, cdf, spread, np.ones(n, bool))

    def terms(self, case: Cases, point: FloatArray) -> Terms:
        graph, ((hubs,), shares) = self.graph, self._links(point)
        distances, near = graph.nearest(graph.points[hubs])
        weights = self._weights(distances, near, int(fold_of(case.draw, self.seed)[0]))
        robust, _ = graph.robust(graph.steps(near, graph.points[hubs]), weights)
        mixture, fitted = graph.means(near, weights)
        odds = graph.mover.odds(shares @ mixture, shares @ fitted, point)[0]
        return Terms(graph.by_peer(near, shares.T * robust), graph.by_peer(near, shares.T * weights), odds)

    def _links(self, points: FloatArray) -> tuple[IntArray, FloatArray]:
        """The nearest hubs, and each one's share."""
        distances, hubs = self._tree.query(coordinates(points), range(1, min(_LINKS, self._tree.n) + 1))
        weights = fading(distances)
        return hubs, weights / weights.sum(axis=1, keepdims=True)

    def _weights(self, distances: FloatArray, near: IntArray, fold: int) -> FloatArray:
        return lending_weights(distances, fold_of(self.graph.roster.draw[self.graph.peer[near]], self.seed) == fold)

    @cached_property
    def _tree(self) -> cKDTree:
        """Ties need no rule here: hubs at one place have one summary, and the farthest hub has next to no share."""
        return cKDTree(coordinates(self.graph.points[:_HUBS]), balanced_tree=False)

    @cached_property
    def _summaries(self) -> tuple[FloatArray, FloatArray]:
        """A row for each fold and hub: each step's quantiles; and the peers' real CDF, fitted CDF and spread."""
        graph, hubs = self.graph, self.graph.points[:_HUBS]
        distances, near = graph.nearest(hubs)
        quantiles = np.empty((FOLDS, len(hubs), len(graph.residuals), _QUANTILES), dtype=np.float32)
        means = np.empty((FOLDS, len(hubs), graph.roster.cdf.shape[1] + N_ANCHORS + 1), dtype=np.float32)

        def fill(part: slice) -> None:
            steps, residuals = graph.steps(near[part], hubs[part]), graph.residuals.take(near[part], axis=1)
            order = np.argsort(residuals.swapaxes(0, 1), axis=-1)
            ascending = np.take_along_axis(residuals.swapaxes(0, 1), order, axis=-1)
            order += np.arange(len(order))[:, None, None] * near.shape[1]
            for fold in range(FOLDS):
                weights = self._weights(distances[part], near[part], fold)
                robust, spread = graph.robust(steps, weights)
                quantiles[fold, part] = _slice_means(ascending, robust.take(order))
                means[fold, part] = np.column_stack([*graph.means(near[part], weights), spread])

        in_parallel(fill, slices(len(hubs), STEPS_PER_TASK // (near.shape[1] * len(graph.residuals))))
        return quantiles.reshape(FOLDS * len(hubs), -1), means.reshape(FOLDS * len(hubs), -1)


def _slice_means(ascending: FloatArray, weights: FloatArray) -> FloatArray:
    """Along the last axis, the mean of the values within each of some slices of equal weight."""
    rows = np.arange(weights[..., 0].size)[:, None]
    # The integral of a quantile function is linear between the ends of its steps. All rows are laid end to end.
    ends, integral = np.zeros((2, weights.size + 1))
    np.cumsum(weights, out=ends[1:])
    np.cumsum(weights * ascending, out=integral[1:])
    edges = np.interp(rows + np.linspace(0, 1, _QUANTILES + 1), ends, integral)
    return (np.diff(edges) * _QUANTILES).reshape(*weights.shape[:-1], _QUANTILES)
