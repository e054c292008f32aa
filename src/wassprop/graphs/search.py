"""Exact nearest points in (distance, index) order.

A k-d tree, or in many dimensions a scan by matrix products, only proposes candidates. Their distances are then
measured one way, so that neither the tree's shape nor its rounding decides a tie.
"""

from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.threads import in_parallel, slices, steady_blas_limit

ROUNDING = 1e-13
"""More than the relative rounding error of any distance."""

_CANDIDATES_PER_TASK = 2**15
_CANDIDATES_PER_SCAN = 2**20
_TREE_DIMENSIONS = 12


def spatial_order(points: FloatArray) -> IntArray:
    """An order in which nearby points are mostly adjacent, which keeps whatever visits them in the cache."""
    return cKDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False).indices


def paired_distances(a: FloatArray, b: FloatArray) -> FloatArray:
    """Euclidean distances along the last axis, summed from left to right as SciPy's `cdist` does."""
    squares = a - b
    squares *= squares
    total = squares[..., 0].copy()
    for column in range(1, squares.shape[-1]):
        total += squares[..., column]
    return np.sqrt(total, out=total)


def _defeats_a_tree(points: FloatArray) -> bool:
    """Whether the points spread in so many directions that a tree would visit most of them for every query."""
    if points.shape[1] <= _TREE_DIMENSIONS or len(points) < 1000:
        return False
    sample = points[:: len(points) // 1000]
    variances = np.linalg.svd(sample - sample.mean(axis=0), compute_uv=False) ** 2
    return bool(variances[3:].sum() > 0.1 * variances.sum())


class Search:
    """Finds nearest points among distinct ones; `NeighborIndex` adds what repeated points need."""

    def __init__(self, points: FloatArray) -> None:
        self.points = points
        self.order = spatial_order(points)
        self._tree = cKDTree(points[self.order], leafsize=32, balanced_tree=False)
        self.scans = _defeats_a_tree(points)

    def nearest(self, queries: FloatArray, k: int, within: float = np.inf) -> tuple[FloatArray, IntArray]:
        """The `k` nearest points of each query. Points beyond `within` may be reported as infinitely far."""
        distances = np.empty((len(queries), k))
        indices = np.empty((len(queries), k), dtype=np.intp)

        def settle(rows: IntArray, width: int, scan: bool) -> IntArray:
            """Answer the rows from `width` candidates each, and return those that need more."""
            block = queries[rows]
            places, horizon = self._scan(block, width) if scan else self._descend(block, width, within)
            found, ranked = self._rank(block, places)
            distances[rows], indices[rows] = found[:, :k], ranked[:, :k]
            certain: BoolArray = (found[:, k - 1] < horizon) | (horizon > within) | np.isinf(horizon)
            return rows[~certain & (width < self._tree.n)]

        pending, width = self.order if queries is self.points else spatial_order(queries), k + 1
        while pending.size:
            width = min(width, self._tree.n)
            # A scan cannot tell apart points that are very close, however many candidates it is asked for.
            scan = self.scans and width <= 16 * (k + 1)
            size = (
                _CANDIDATES_PER_SCAN // width if scan else min(_CANDIDATES_PER_TASK // width, len(pending) // 8 + 256)
            )
            tasks = [pending[part] for part in slices(len(pending), size)]
            work = partial(settle, width=width, scan=scan)
            pending = np.concatenate(list(map(work, tasks)) if scan else in_parallel(work, tasks))
            width *= 4
        return distances, indices

    def _descend(self, queries: FloatArray, width: int, within: float) -> tuple[IntArray, FloatArray]:
        """Candidates from the tree, and a distance that no other point is closer than."""
        reach = within * (1 + 4 * ROUNDING) + 1e-150  # the tree's bound is strict, and it squares it
        distances, places = self._tree.query(queries, range(1, width + 1), distance_upper_bound=reach)
        return places, distances[:, -1] * (1 - ROUNDING)

    def _scan(self, queries: FloatArray, width: int) -> tuple[IntArray, FloatArray]:
        """The same from `|a|^2 - 2ab + |b|^2`, whose rounding grows with the distance from the origin."""
        from sklearn.neighbors import NearestNeighbors  # slow to import, and most searches never scan

        center = np.median(self._tree.data[::16], axis=0)
        queries = queries - center
        scanner = NearestNeighbors(algorithm="brute").fit(self._tree.data - center)
        with steady_blas_limit():
            distances, places = scanner.kneighbors(queries, width)
        last = distances[:, -1]
        doubt = ROUNDING * (2 * np.linalg.norm(queries, axis=1) + np.linalg.norm(center) * 1e-2 + last) ** 2
        return places, np.sqrt(np.maximum(last**2 - doubt, 0))

    def _rank(self, queries: FloatArray, places: IntArray) -> tuple[FloatArray, IntArray]:
        """Measure the candidates and sort each row by (distance, index)."""
        distances = np.empty(places.shape)
        for part in slices(len(queries), _CANDIDATES_PER_TASK // places.shape[1]):
            candidates = self._tree.data.take(places[part], axis=0, mode="clip")
            distances[part] = paired_distances(queries[part, None], candidates)
        distances[places == self._tree.n] = np.inf
        indices = self.order.take(places, mode="clip")
        tied = np.flatnonzero((distances[:, 1:] <= distances[:, :-1]).any(axis=1))
        ranks = tied[:, None], np.lexsort((indices[tied], distances[tied]))
        distances[tied], indices[tied] = distances[ranks], indices[ranks]
        return distances, indices
