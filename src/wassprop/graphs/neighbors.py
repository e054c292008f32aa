"""Exact nearest neighbors, with ties broken by index, however often points repeat."""

import numpy as np
from numpy.typing import ArrayLike

from wassprop.arrays import FloatArray, IntArray
from wassprop.errors import WasspropError
from wassprop.graphs.search import Search
from wassprop.graphs.twins import find_twins

_LARGEST = 1e150  # its square still fits a float


def as_points(features: ArrayLike, n_columns: int | None = None) -> FloatArray:
    """Features as a matrix of floats between which distances can be measured."""
    points = np.ascontiguousarray(features, dtype=float)
    if points.ndim != 2 or points.shape[1] == 0:
        raise WasspropError(f"Features must have one row per account and at least one column, not {points.shape}.")
    if n_columns is not None and points.shape[1] != n_columns:
        raise WasspropError(f"The features have {points.shape[1]} columns, but the graph was built on {n_columns}.")
    if not np.abs(points).max(initial=0) < _LARGEST:
        raise WasspropError(f"Features must be finite and below {_LARGEST:g}.", "Impute gaps and standardize first.")
    return points


class NeighborIndex:
    """Euclidean nearest neighbors among fixed points. The answer does not depend on the number of threads."""

    def __init__(self, points: ArrayLike) -> None:
        matrix = as_points(points)
        if len(matrix) == 0:
            raise WasspropError("There are no accounts to search among.")
        self.twins = find_twins(matrix)
        self.distinct = matrix[self.twins.first]
        self.search = Search(self.distinct)

    def __len__(self) -> int:
        return len(self.twins.group)

    def query(self, queries: ArrayLike, k: int) -> tuple[FloatArray, IntArray]:
        """Distances to the `k` nearest points and their indices, both (m, k), in (distance, index) order."""
        if not 1 <= k <= len(self):
            raise WasspropError(f"k must be between 1 and the number of points, {len(self)}, not {k}.")
        matrix = as_points(queries, self.distinct.shape[1])
        twins = find_twins(matrix)
        if not twins.exist:
            return self.nearest(matrix, k)
        distances, indices = self.nearest(matrix[twins.first], k)
        return distances[twins.group], indices[twins.group]

    def nearest(self, queries: FloatArray, k: int) -> tuple[FloatArray, IntArray]:
        """`query` for queries that are known to be valid, and are not worth searching for repeats."""
        distances, groups = self.search.nearest(queries, min(k, len(self.distinct)))
        if not self.twins.exist:
            return distances, groups
        if groups.shape[1] < k:
            return self._expand(distances, groups, k)
        indices = self.twins.first[groups]
        repeated = (self.twins.sizes[groups] > 1).any(axis=1)
        distances[repeated], indices[repeated] = self._expand(distances[repeated], groups[repeated], k)
        return distances, indices

    def _expand(self, distances: FloatArray, groups: IntArray, k: int) -> tuple[FloatArray, IntArray]:
        """From the nearest groups of twins to their `k` nearest members. Equally distant groups interleave."""
        sizes = self.twins.sizes[groups]
        farther = np.diff(distances, axis=1, prepend=-1.0) > 0
        closer = np.maximum.accumulate((np.cumsum(sizes, axis=1) - sizes) * farther, axis=1)
        wanted = np.clip(k - closer, 0, sizes)

        cell = np.repeat(np.arange(wanted.size), wanted.ravel())
        cell_starts = np.cumsum(wanted) - wanted.ravel()
        members = self.twins.members[self.twins.starts[groups.ravel()[cell]] + np.arange(len(cell)) - cell_starts[cell]]
        ranked = np.argsort(np.cumsum(farther)[cell] * len(self) + members, kind="stable")
        chosen = ranked[cell_starts[:: groups.shape[1], None] + np.arange(k)]
        return distances.ravel()[cell[chosen]], members[chosen]
