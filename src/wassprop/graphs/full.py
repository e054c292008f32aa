"""The graph of every pair of accounts, held as the weights between groups of twins."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.errors import WasspropError
from wassprop.graphs.affinity import Similarity
from wassprop.graphs.graph import Graph, row_lists
from wassprop.graphs.tiles import Tiles, weights_between
from wassprop.graphs.twins import find_twins
from wassprop.threads import in_parallel, slices

MAX_DISTINCT = 200_000
"""The most distinct feature rows in a full graph, whose time grows with their square."""
DENSE_ROWS = 5_000
"""A block of up to this many rows squared is held whole: 200 MB."""
MAX_MATRIX_NODES = 10_000
"""The most accounts for which every pair is listed: 1.2 GB."""

_STORED_ROWS = 1_200  # so few that all weights are computed once, for the many masks of a study
_WEIGHTS_PER_TASK = 2**17
_FLOOR_SHARE = 1e-3


class FullGraph(Graph):
    """Every pair is an edge. Twins have equal weights to everyone else, so one row serves them all, exactly."""

    similarity: Similarity

    def __init__(self, similarity: Similarity) -> None:
        twin_weight = float(similarity.affinity.weights(np.zeros(1), np.ones(1), np.ones(1))[0])
        super().__init__(similarity.index.twins, twin_weight, np.arange(len(similarity.scales)), similarity)
        small = len(self.order) <= _STORED_ROWS
        self._stored = weights_between(similarity, self.order, self.order) if small else None

    def between(self, rows: IntArray, columns: IntArray) -> FloatArray | Tiles:
        if self._stored is not None:
            return self._stored[rows].take(columns, axis=1)
        if len(rows) * len(columns) > DENSE_ROWS**2:
            return Tiles(self.similarity, rows, columns)
        weights = np.empty((len(rows), len(columns)))

        def fill(band: slice) -> None:
            weights[band] = weights_between(self.similarity, rows[band], columns)

        in_parallel(fill, slices(len(rows), _WEIGHTS_PER_TASK // max(len(columns), 1)))
        return weights

    def matrix(self) -> sparse.csr_array:
        return self._contenders(self.n_nodes)

    def _contenders(self, count: int) -> sparse.csr_array:
        if self.n_nodes > MAX_MATRIX_NODES:
            raise WasspropError(
                f"Listing every pair of {self.n_nodes:,} accounts would take {12e-9 * self.n_nodes**2:,.1f} GB; "
                f"the limit is {MAX_MATRIX_NODES:,} accounts.",
                "Use the knn or mst graph, or a smaller sample.",
            )
        similarity, group = self.similarity, self.twins.group
        weakest = max(self.n_nodes - count, 0)

        def edges(band: slice) -> sparse.csr_array:
            weights = similarity.against(similarity.index.distinct[group[band]], similarity.scales[group[band]], group)
            np.fill_diagonal(weights[:, band], 0.0)
            if weakest:
                weights *= weights >= np.partition(weights, weakest, axis=1)[:, [weakest]]
            return sparse.csr_array(weights)

        return sparse.vstack(in_parallel(edges, slices(self.n_nodes, _WEIGHTS_PER_TASK // self.n_nodes)), format="csr")

    def attach(self, new_features: ArrayLike, values: FloatArray) -> FloatArray:
        points = self.similarity.locate(new_features)
        repeats = find_twins(points)
        points = points[repeats.first]
        nearest, nodes, scales = self.similarity.nearest(points)
        totals = self.twins.totals(values, np.ones(self.n_nodes, dtype=bool))
        means, sums = np.empty((len(points), values.shape[1])), np.empty(len(points))

        def fill(band: slice) -> None:
            weights = self.similarity.against(points[band], scales[band], slice(None))
            sums[band] = weights @ self.twins.sizes
            means[band] = weights @ totals / sums[band, None]

        in_parallel(fill, slices(len(points), max(32, _WEIGHTS_PER_TASK // len(totals))))
        if (far := self._is_far(sums)).any():
            means[far] = self._among_nearest(nearest[far], nodes[far]) @ values
        return means[repeats.group]

    def attachment(self, features: ArrayLike) -> FloatArray:
        point = self.similarity.locate(np.reshape(features, (1, -1)))
        nearest, nodes, scale = self.similarity.nearest(point)
        weights = self.similarity.against(point, scale, self.twins.group)[0]
        if self._is_far(weights.sum()):
            return self._among_nearest(nearest, nodes).toarray()[0]
        return weights / weights.sum()

    def _is_far(self, total_weight: FloatArray) -> BoolArray:
        """Far from every node, weights sink to the affinity's floor, which is equal for all and gives their mean."""
        return self.n_nodes * self.similarity.affinity.floor > _FLOOR_SHARE * total_weight

    def _among_nearest(self, weights: FloatArray, nodes: IntArray) -> sparse.csr_array:
        return row_lists(weights / weights.sum(axis=1, keepdims=True), nodes, self.n_nodes)
