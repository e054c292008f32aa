"""The learned graph for very many accounts: each borrows through the few landmarks nearest to it.

A landmark is a node whose peers are found and weighed once for each fold. A barycenter depends only on how each step's
residual is spread among the peers, so a landmark keeps a few quantiles of each, and those stand in for its peers.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from wassprop.arrays import FloatArray, IntArray
from wassprop.graphs.graph import row_lists
from wassprop.lazy import lazy
from wassprop.learning.cross_fitting import FOLDS, fold_of
from wassprop.profiles.peers.nearest import NearestPeers
from wassprop.profiles.peers.predicted_cdf import coordinates, fading
from wassprop.profiles.peers.weights import STEPS_PER_TASK, Borrowers, PeerEstimate, Weights, with_odds
from wassprop.threads import in_parallel, slices
from wassprop.transport.quantiles import GRID
from wassprop.transport.scale import N_ANCHORS
from wassprop.transport.steps import barycenters


@dataclass(frozen=True, kw_only=True)
class LandmarkPeers(NearestPeers):
    """The first nodes are the `landmarks`. Each keeps so many `quantiles`, and an account has so many `links`."""

    seed: int
    landmarks: int = 512
    links: int = 4
    quantiles: int = 16

    approximates = True

    def group(self, key_hash: IntArray) -> IntArray:
        return fold_of(key_hash, self.seed)

    def weights(self, borrowers: Borrowers) -> Weights:
        """The weights of each account's landmarks, scaled by their shares."""
        landmark, shares = self._links(borrowers.position)
        fold = np.repeat(self.group(borrowers.key_hash), shares.shape[1])[:, None]
        theirs = self.predicted[landmark.ravel()]
        closeness, near = self._search(theirs)
        weighed = self._weigh(closeness, self._steps(near, theirs), self.may_lend(self.peer[near], fold))
        n = len(borrowers)
        mixture, barycenter, spread = (
            (shares.reshape(-1, 1) * x.reshape(len(near), -1)).reshape(n, -1) for x in weighed
        )
        near = near.reshape(n, -1)
        odds = self.adjustment.odds(self._at_anchors(near, mixture), borrowers.position)
        steps = self._steps(near, borrowers.position)
        return Weights(self.peer[near], barycenter, mixture, steps, odds, spread.sum(axis=1))

    def estimate(self, borrowers: Borrowers) -> PeerEstimate:
        """From the landmarks' summaries."""
        n, scale, (quantiles, means) = len(borrowers), self.peer_list.scale, self._summaries
        landmark, shares = self._links(borrowers.position)
        summary = landmark + self.group(borrowers.key_hash)[:, None] * self._tree.n
        profile, cdf, spread = np.empty((n, GRID.size)), np.empty((n, len(scale.levels))), np.empty(n)

        def fill(part: slice) -> None:
            links, predicted = (
                row_lists(shares[part].astype(np.float32), summary[part], len(means)),
                borrowers.position[part],
            )
            residuals = (links @ quantiles).reshape(links.shape[0], -1, self.quantiles).swapaxes(0, 1).copy()
            steps = self.adjustment.steps(residuals, predicted)
            profile[part] = barycenters(steps, scale.positions, np.full(steps.shape[1:], 1 / self.quantiles))
            mixture, anchors, spread[part, None] = np.hsplit(links @ means, [-2 * N_ANCHORS - 1, -1])
            cdf[part] = with_odds(mixture, self.adjustment.odds(anchors, predicted))

        in_parallel(fill, slices(n, STEPS_PER_TASK // (quantiles.shape[1] + GRID.size)))
        return PeerEstimate(profile, cdf, spread, np.ones(n, dtype=bool))

    def _links(self, predicted: FloatArray) -> tuple[IntArray, FloatArray]:
        """The nearest landmarks, and each one's share."""
        distances, landmark = self._tree.query(coordinates(predicted), range(1, min(self.links, self._tree.n) + 1))
        weights = fading(distances)
        return landmark, weights / weights.sum(axis=1, keepdims=True)

    @lazy
    def _tree(self) -> cKDTree:
        """Ties need no rule here: equal landmarks have equal summaries, and the farthest has next to no share."""
        return cKDTree(coordinates(self.predicted[: self.landmarks]), balanced_tree=False)

    @lazy
    def _summaries(self) -> tuple[FloatArray, FloatArray]:
        """A row for each fold and landmark: each step's quantiles; and the mixture, its anchors and the spread."""
        peer_list, landmarks, n_steps = self.peer_list, self.predicted[: self.landmarks], len(self._residuals)
        closeness, near = self._search(landmarks)
        quantiles = np.empty((FOLDS, len(landmarks), n_steps, self.quantiles), dtype=np.float32)
        means = np.empty((FOLDS, len(landmarks), peer_list.cdf.shape[1] + 2 * N_ANCHORS + 1), dtype=np.float32)

        def fill(part: slice) -> None:
            steps, peer = self._steps(near[part], landmarks[part]), self.peer[near[part]]
            residuals = self._residuals.take(near[part], axis=1).swapaxes(0, 1)
            order = np.argsort(residuals, axis=-1)
            ascending = np.take_along_axis(residuals, order, axis=-1)
            order += np.arange(len(order))[:, None, None] * near.shape[1]
            for fold in range(FOLDS):
                mixture, barycenter, spread = self._weigh(closeness[part], steps, self.may_lend(peer, fold))
                quantiles[fold, part] = _slice_means(ascending, barycenter.take(order), self.quantiles)
                cdf = row_lists(mixture, peer, len(peer_list)) @ peer_list.cdf
                means[fold, part] = np.column_stack([cdf, self._at_anchors(near[part], mixture), spread])

        in_parallel(fill, slices(len(landmarks), STEPS_PER_TASK // (near.shape[1] * n_steps)))
        return quantiles.reshape(FOLDS * len(landmarks), -1), means.reshape(FOLDS * len(landmarks), -1)


def _slice_means(ascending: FloatArray, weights: FloatArray, count: int) -> FloatArray:
    """Along the last axis, the mean of the values within each of `count` slices of equal weight."""
    rows = np.arange(weights[..., 0].size)[:, None]
    # The integral of a quantile function is linear between the ends of its steps. All rows are laid end to end.
    ends, integral = np.zeros((2, weights.size + 1))
    np.cumsum(weights, out=ends[1:])
    np.cumsum(weights * ascending, out=integral[1:])
    edges = np.interp(rows + np.linspace(0, 1, count + 1), ends, integral)
    return (np.diff(edges) * count).reshape(*weights.shape[:-1], count)
