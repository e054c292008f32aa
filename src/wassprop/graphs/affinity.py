"""The two papers' affinities: how the distance between two accounts becomes the weight of their edge."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist, pdist

from wassprop.arrays import FloatArray, IntArray
from wassprop.graphs.neighbors import NeighborIndex, as_points


@dataclass(frozen=True)
class Rbf:
    """`w = exp(-min(d^2 / (s_i s_j), 50))`, where `s_i` is the distance from `i` to the last of its neighbors."""

    floor = math.exp(-50)

    def embed(self, features: FloatArray) -> FloatArray:
        return features

    def weights(self, squared: FloatArray, scales: FloatArray, other_scales: FloatArray) -> FloatArray:
        """Weights from squared distances, which are overwritten."""
        with np.errstate(over="ignore"):
            squared /= -scales * other_scales
        return np.exp(np.maximum(squared, -50.0, out=squared), out=squared)


@dataclass(frozen=True)
class Cosine:
    """`w = min(1 / (d + epsilon), cap)`, where `d = 1 - cos` is half the squared distance between unit vectors."""

    epsilon: float
    cap: float = np.inf

    floor = 0.0

    def embed(self, features: FloatArray) -> FloatArray:
        """Unit vectors. Rows of zeros get a direction of their own, at a right angle to every other row."""
        lengths = np.linalg.norm(features, axis=1, keepdims=True)
        return np.hstack([features / np.where(lengths > 0, lengths, 1.0), lengths == 0])

    def weights(self, squared: FloatArray, scales: FloatArray, other_scales: FloatArray) -> FloatArray:
        return np.minimum(1 / (squared / 2 + self.epsilon), self.cap)

    def capped(self, index: NeighborIndex, level: float) -> "Cosine":
        """This affinity, capped at a quantile (interpolated linearly) of the weights of all pairs of accounts."""
        sizes = index.twins.sizes
        squared = np.append(pdist(index.distinct, "sqeuclidean"), 0.0)
        between = np.outer(sizes, sizes)[~np.tri(len(sizes), dtype=bool)]
        pairs = np.append(between, (sizes * (sizes - 1) // 2).sum())
        weakest_first = np.argsort(-squared)
        seen = np.cumsum(pairs[weakest_first])
        rank = level * (seen[-1] - 1)
        around = weakest_first[np.searchsorted(seen, [np.floor(rank), np.ceil(rank)], side="right")]
        low, high = self.weights(squared[around], np.ones(1), np.ones(1))
        return Cosine(self.epsilon, low + (high - low) * (rank % 1))


@dataclass(frozen=True)
class Similarity:
    """Accounts as points, with all that is needed to weigh any pair of them, or a new account against them."""

    affinity: Rbf | Cosine
    index: NeighborIndex
    n_features: int
    neighbors: int
    scales: FloatArray
    """One for each group of twins."""
    default_scale: float
    """Stands in for a scale of zero."""

    def locate(self, features: ArrayLike) -> FloatArray:
        """New accounts' features as points."""
        return self.affinity.embed(as_points(features, self.n_features))

    def nearest(self, points: FloatArray) -> tuple[FloatArray, IntArray, FloatArray]:
        """For new points: the weights of their nearest nodes, those nodes, and the points' own scales."""
        distances, nodes = self.index.query(points, self.neighbors)
        scales = np.where(distances[:, -1] > 0, distances[:, -1], self.default_scale)
        node_scales = self.scales[self.index.twins.group[nodes]]
        return self.affinity.weights(distances**2, scales[:, None], node_scales), nodes, scales

    def against(self, points: FloatArray, scales: FloatArray, groups: IntArray | slice) -> FloatArray:
        """The weights between each of some points and a member of each of some groups."""
        squared = cdist(points, self.index.distinct[groups], "sqeuclidean")
        return self.affinity.weights(squared, scales[:, None], self.scales[groups])


def measure_similarity(
    features: ArrayLike, affinity: Rbf | Cosine, neighbors: int
) -> tuple[Similarity, FloatArray, IntArray]:
    """The similarity of the accounts, and for each group of twins its nearest nodes and their distances.

    Those are one more than `neighbors`, because a group's own members are among them.
    """
    matrix = as_points(features)
    index = NeighborIndex(affinity.embed(matrix))
    distances, nodes = index.nearest(index.distinct, min(neighbors + 1, len(index)))
    scales = distances[:, -1]
    positive = np.repeat(scales, index.twins.sizes * (scales > 0))
    default = float(np.median(positive)) if positive.size else 1.0
    scales = np.where(scales > 0, scales, default)
    return Similarity(affinity, index, matrix.shape[1], min(neighbors, len(index)), scales, default), distances, nodes
