"""What every graph offers, and the graph that stores its edges."""

from abc import ABC, abstractmethod
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from wassprop.arrays import FloatArray, IntArray
from wassprop.errors import WasspropError
from wassprop.graphs.affinity import Similarity
from wassprop.graphs.search import paired_distances
from wassprop.graphs.tiles import Tiles
from wassprop.graphs.twins import Twins, no_twins
from wassprop.threads import in_parallel, slices

Weights: TypeAlias = sparse.csr_array | FloatArray | Tiles
"""A block of a graph's weights: anything that `@` can apply to columns."""


def product(weights: Weights, values: FloatArray) -> FloatArray:
    """`weights @ values`, on our threads and not on those of BLAS, which spin when idle and hold up the next step."""
    if not isinstance(weights, np.ndarray):
        return weights @ values
    return np.concatenate(in_parallel(lambda band: weights[band] @ values, slices(max(len(weights), 1), 384)))


class Graph(ABC):
    """Symmetric, non-negative weights between accounts, none from an account to itself.

    Accounts that a graph cannot tell apart form one group of `twins`. Two of them are joined by `twin_weight`, and
    `between` gives the weight from a member of one group to a member of another.
    """

    def __init__(self, twins: Twins, twin_weight: float, order: IntArray, similarity: Similarity | None) -> None:
        self.twins = twins
        self.twin_weight = twin_weight
        self.order = order  # the groups, with neighbors close together
        self.similarity = similarity
        self._strongest: dict[int, sparse.csr_array] = {}

    @property
    def n_nodes(self) -> int:
        return len(self.twins.group)

    @abstractmethod
    def between(self, rows: IntArray, columns: IntArray) -> Weights:
        """The weights between two lists of groups; zero between a group and itself."""

    @abstractmethod
    def matrix(self) -> sparse.csr_array:
        """The n x n weights between nodes."""

    @abstractmethod
    def attach(self, new_features: ArrayLike, values: FloatArray) -> FloatArray:
        """For accounts outside the graph, the weighted mean of the nodes' `values` (n, d)."""

    @abstractmethod
    def attachment(self, features: ArrayLike) -> FloatArray:
        """The (n,) weights, summing to one, that `attach` uses for one account."""

    def strongest(self, count: int) -> sparse.csr_array:
        """Each node's `count` strongest edges, with ties by distance and then by index. Not symmetric."""
        if count not in self._strongest:
            edges = self._contenders(count).tocoo()
            distances = np.zeros(edges.nnz)
            if self.similarity is not None:
                points = self.similarity.index.distinct[self.similarity.index.twins.group]
                distances = paired_distances(points[edges.row], points[edges.col])
            ranked = np.lexsort((edges.col, distances, -edges.data, edges.row))
            rows = edges.row[ranked]
            kept = ranked[np.arange(len(rows)) - np.searchsorted(rows, rows) < count]
            self._strongest[count] = sparse.csr_array(
                (edges.data[kept], (edges.row[kept], edges.col[kept])), shape=edges.shape
            )
        return self._strongest[count]

    def _contenders(self, count: int) -> sparse.csr_array:
        """Edges that include each node's `count` strongest."""
        return self.matrix()


class SparseGraph(Graph):
    """A graph of listed edges between nodes, or between groups of `twins` that have no edge within them.

    A new account is joined to its `links` nearest nodes.
    """

    def __init__(
        self,
        weights: sparse.csr_array,
        twins: Twins | None = None,
        similarity: Similarity | None = None,
        links: int = 0,
    ) -> None:
        twins = twins or no_twins(weights.shape[0])
        order = np.arange(weights.shape[0])
        if similarity is not None:
            index = similarity.index
            order = index.search.order
            if index.twins.exist:
                order = np.argsort(np.argsort(order)[index.twins.group[twins.first]], kind="stable")
        super().__init__(twins, 0.0, order, similarity)
        self._weights = weights
        self._links = links

    def between(self, rows: IntArray, columns: IntArray) -> sparse.csr_array:
        return self._weights[rows][:, columns]

    def matrix(self) -> sparse.csr_array:
        if not self.twins.exist:
            return self._weights
        return self._weights[self.twins.group][:, self.twins.group].sorted_indices()

    def attach(self, new_features: ArrayLike, values: FloatArray) -> FloatArray:
        return self._attachments(new_features) @ values

    def attachment(self, features: ArrayLike) -> FloatArray:
        return self._attachments(np.reshape(features, (1, -1))).toarray()[0]

    def _attachments(self, features: ArrayLike) -> sparse.csr_array:
        if self.similarity is None:
            raise WasspropError(
                "This graph was not built from features, so a new account has no place in it.",
                "Add the account to the graph as a hidden node.",
            )
        weights, nodes, _ = self.similarity.nearest(self.similarity.locate(features))
        weights, nodes = weights[:, : self._links], nodes[:, : self._links]
        return row_lists(weights / weights.sum(axis=1, keepdims=True), nodes, self.n_nodes)


def row_lists(weights: FloatArray, columns: IntArray, n_columns: int) -> sparse.csr_array:
    """A sparse matrix from equally long lists of weights and their columns, one list for each row."""
    n_rows, width = columns.shape
    kind = sparse.get_index_dtype(maxval=max(2 * columns.size, n_columns))
    starts = np.arange(n_rows + 1, dtype=kind) * width
    return sparse.csr_array((weights.ravel(), columns.astype(kind).ravel(), starts), shape=(n_rows, n_columns))
