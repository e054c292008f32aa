"""Graphs from features, or from a user's own matrix."""

from dataclasses import replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from wassprop.arrays import FloatArray, IntArray
from wassprop.errors import WasspropError
from wassprop.graphs.affinity import Cosine, Rbf, Similarity, measure_similarity
from wassprop.graphs.full import DENSE_ROWS, MAX_DISTINCT, FullGraph
from wassprop.graphs.graph import Graph, SparseGraph, row_lists
from wassprop.graphs.neighbors import as_points
from wassprop.graphs.search import paired_distances
from wassprop.graphs.spanning import spanning_tree
from wassprop.graphs.twins import find_twins
from wassprop.threads import in_parallel, slices

TOPOLOGIES = ("knn", "full", "mst")
AFFINITIES = ("rbf", "cosine")


def build_graph(
    features: ArrayLike,
    topology: str,
    *,
    neighbors: int = 10,
    affinity: str = "rbf",
    epsilon: float = 1e-6,
    cap_quantile: float = 0.99,
) -> Graph:
    """The graph of accounts with these features, which are used as given.

    `knn` is the union of every account's `neighbors` nearest, with ties by index; `mst` is Kruskal's tree in
    (distance, i, j) order; `full` has every pair. `neighbors` also sets the scale of the `rbf` affinity. The `cosine`
    affinity is `1 / (1 - cos + epsilon)`, and on `full` it is capped at the `cap_quantile` over all pairs.
    """
    for name, value, choices in (("graph", topology, TOPOLOGIES), ("affinity", affinity, AFFINITIES)):
        if value not in choices:
            raise WasspropError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
    if not isinstance(neighbors, Integral) or neighbors < 1:
        raise WasspropError(f"neighbors must be a whole number of at least 1, not {neighbors!r}.")
    if not (epsilon > 0 and 0 < cap_quantile <= 1):
        raise WasspropError(f"epsilon must be positive and cap_quantile in (0, 1], not {epsilon} and {cap_quantile}.")

    points = as_points(features)
    if topology == "full":
        _check_full_size(points, affinity)
    kernel = Rbf() if affinity == "rbf" else Cosine(epsilon)
    similarity, distances, nodes = measure_similarity(points, kernel, int(neighbors))
    if topology == "knn":
        return _nearest_graph(similarity, distances, nodes)
    if topology == "mst":
        return _tree_graph(similarity)
    if isinstance(kernel, Cosine) and len(points) > 1:
        similarity = replace(similarity, affinity=kernel.capped(similarity.index, cap_quantile))
    return FullGraph(similarity)


def from_matrix(matrix: sparse.sparray | sparse.spmatrix) -> Graph:
    """The graph with these symmetric, non-negative weights. The diagonal is ignored."""
    weights = sparse.csr_array(matrix, dtype=float, copy=True)
    if weights.ndim != 2 or weights.shape[0] != weights.shape[1] or weights.shape[0] == 0:
        raise WasspropError(f"A graph needs one row and one column per account, not shape {weights.shape}.")
    if not np.isfinite(weights.data).all() or (weights.data < 0).any():
        raise WasspropError("A graph's weights must be finite and non-negative.")
    weights = weights - sparse.diags_array(weights.diagonal(), format="csr")
    mirrored = weights.T.tocsr()
    if (abs(weights - mirrored) > 1e-6 * weights).nnz:
        raise WasspropError("A graph's weights must be symmetric.", "For a directed graph W, pass W.maximum(W.T).")
    return SparseGraph(weights.maximum(mirrored))


def _check_full_size(points: FloatArray, affinity: str) -> None:
    """Refuse before any work. The cosine cap is a quantile over all pairs, so it needs them in memory."""
    limit = MAX_DISTINCT if affinity == "rbf" else DENSE_ROWS
    if len(points) > limit and (distinct := len(find_twins(points).sizes)) > limit:
        raise WasspropError(
            f"The full graph with the {affinity} affinity takes at most {limit:,} distinct feature rows, "
            f"and there are {distinct:,}.",
            "Use the knn graph, which has no such limit, or a smaller sample.",
        )


def _nearest_graph(similarity: Similarity, distances: FloatArray, nodes: IntArray) -> Graph:
    """From each distinct point's nearest nodes. Twins too far down to be in any list are interchangeable."""
    twins = similarity.index.twins.beyond(nodes.shape[1])
    first, point = twins.first, similarity.index.twins.group[twins.first]
    scales = similarity.scales[point]
    n, width = len(first), nodes.shape[1] - 1
    weights, neighbors = np.empty((n, width)), np.empty((n, width), dtype=np.intp)

    def fill(band: slice) -> None:
        listed = nodes[point[band]]
        others = listed != first[band, None]
        others[others.all(axis=1), -1] = False  # a list that lacks the node itself is one too long
        neighbors[band] = twins.group[listed[others]].reshape(neighbors[band].shape)
        squared = distances[point[band]][others].reshape(neighbors[band].shape) ** 2
        weights[band] = similarity.affinity.weights(squared, scales[band, None], scales[neighbors[band]])

    in_parallel(fill, slices(n, 8192))
    incoming = row_lists(weights, neighbors, n).T.tocsr()  # transposing sorts each row, which merging needs
    return SparseGraph(incoming.maximum(incoming.T), twins, similarity, links=similarity.neighbors)


def _tree_graph(similarity: Similarity) -> Graph:
    """In (distance, i, j) order, the first of some twins carries all their edges, and the rest hang on it."""
    index, scales = similarity.index, similarity.scales
    twins = index.twins.beyond(1)
    repeated = np.flatnonzero(index.twins.sizes > 1)
    hanging = index.twins.members[index.twins.starts[repeated] + np.arange(2)[:, None]]
    ends = np.hstack([index.twins.first[spanning_tree(index.search)], hanging])
    a, b = index.twins.group[ends]
    squared = paired_distances(index.distinct[a], index.distinct[b]) ** 2
    weights = similarity.affinity.weights(squared, scales[a], scales[b])
    directed = sparse.csr_array((weights, twins.group[ends]), shape=(len(twins.sizes),) * 2)
    return SparseGraph(directed + directed.T, twins, similarity, links=1)
