"""The measures in the two papers' graph tables."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csgraph

from wassprop.arrays import BoolArray, IntArray
from wassprop.errors import WasspropError
from wassprop.graphs.full import FullGraph
from wassprop.graphs.graph import Graph
from wassprop.threads import slices

MAX_PATH_NODES = 20_000
"""The largest component in which paths are measured, which takes a search from every node."""


@dataclass(frozen=True)
class GraphSummary:
    nodes: int
    edges: int
    density: float
    components: int
    largest_component: int
    mean_degree: float
    mean_weighted_degree: float


@dataclass(frozen=True)
class PathSummary:
    """Measures that ignore the weights. Paths are counted in edges, within the largest component."""

    clustering: float
    diameter: int
    mean_path_length: float


def components(graph: Graph) -> IntArray:
    """The number of each node's connected component, from 0."""
    if isinstance(graph, FullGraph):
        return np.zeros(graph.n_nodes, dtype=np.intp)
    return csgraph.connected_components(graph.matrix(), directed=False)[1]


def count_unanchored(labels: IntArray, observed: BoolArray) -> int:
    """How many of the components that `labels` numbers have no observed account."""
    return int(np.count_nonzero(np.bincount(labels, weights=observed) == 0))


def largest_component(graph: Graph) -> IntArray:
    """The nodes of the largest component; of equal ones, that with the first node."""
    labels = components(graph)
    return np.flatnonzero(labels == np.bincount(labels).argmax())


def summarize(graph: Graph) -> GraphSummary:
    n, sizes = graph.n_nodes, graph.twins.sizes.astype(float)
    pairs = n * (n - 1) // 2
    edges = pairs if isinstance(graph, FullGraph) else graph.matrix().nnz // 2
    groups = np.arange(len(sizes))
    degrees = graph.between(groups, groups) @ sizes + graph.twin_weight * (sizes - 1)
    counts = np.bincount(components(graph))
    return GraphSummary(
        nodes=n,
        edges=edges,
        density=edges / max(pairs, 1),
        components=len(counts),
        largest_component=int(counts.max()),
        mean_degree=2 * edges / n,
        mean_weighted_degree=float(degrees @ sizes / n),
    )


def summarize_paths(graph: Graph) -> PathSummary:
    n = graph.n_nodes
    if isinstance(graph, FullGraph):
        return PathSummary(clustering=float(n > 2), diameter=int(n > 1), mean_path_length=float(n > 1))
    nodes = largest_component(graph)
    if len(nodes) > MAX_PATH_NODES:
        raise WasspropError(
            f"Path lengths are measured on at most {MAX_PATH_NODES:,} connected accounts, not {len(nodes):,}.",
            "Use a smaller sample.",
        )
    linked = (graph.matrix() > 0).astype(float)
    degrees = linked.sum(axis=1)
    closed = np.concatenate([(linked[band] @ linked * linked[band]).sum(axis=1) for band in slices(n, 256)])
    within = linked[nodes][:, nodes]
    diameter, total = 0, 0.0
    for band in slices(len(nodes), 256):
        hops = csgraph.dijkstra(within, indices=np.arange(band.start, band.stop), unweighted=True)
        diameter, total = max(diameter, int(hops.max())), total + hops.sum()
    return PathSummary(
        clustering=float(np.mean(closed / np.maximum(degrees * (degrees - 1), 1))),
        diameter=diameter,
        mean_path_length=float(total / max(len(nodes) * (len(nodes) - 1), 1)),
    )
