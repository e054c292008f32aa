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
        return SparseGraph(_nearest_edges(similarity, distances, nodes), similarity, links=similarity.neighbors)
    if topology == "mst":
        return SparseGraph(_tree_edges(similarity), similarity, links=1)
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


def _nearest_edges(similarity: Similarity, distances: FloatArray, nodes: IntArray) -> sparse.csr_array:
    group = similarity.index.twins.group
    n, listed = len(group), nodes.shape[1]
    weights = similarity.affinity.weights(distances**2, similarity.scales[:, None], similarity.scales[group[nodes]])
    weights, nodes = weights[group], nodes[group]
    # A node with many twins before it is not in its group's list, which is then one too long.
    others = nodes != np.arange(n)[:, None]
    others[others.all(axis=1), -1] = False
    directed = row_lists(weights[others].reshape(n, listed - 1), nodes[others].reshape(n, listed - 1), n)
    directed.sort_indices()
    return directed.maximum(directed.T)


def _tree_edges(similarity: Similarity) -> sparse.csr_array:
    index, scales = similarity.index, similarity.scales
    ends = spanning_tree(index)
    a, b = (index.twins.group[end] for end in ends)
    squared = paired_distances(index.distinct[a], index.distinct[b]) ** 2
    weights = similarity.affinity.weights(squared, scales[a], scales[b])
    directed = sparse.csr_array((weights, ends), shape=(len(index), len(index)))
    return directed + directed.T
