"""The exact minimum spanning tree of points, without a matrix of distances.

In (distance, i, j) order no two edges tie, so the tree is unique and Boruvka's algorithm finds the one that Kruskal's
would: join every component to its nearest outside point, and repeat. Lists of nearest neighbors settle most joins.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from wassprop.arrays import FloatArray, IntArray
from wassprop.graphs.neighbors import NeighborIndex
from wassprop.graphs.search import Search

_LISTED = 16
_SCOUT_EVERY = 64


def spanning_tree(index: NeighborIndex) -> tuple[IntArray, IntArray]:
    """The two ends of the tree's n - 1 edges. Twins hang on the first of them, which carries their other edges."""
    first = index.twins.first
    leader = first[index.twins.group]
    followers = np.flatnonzero(leader != np.arange(len(index)))
    ends = first[_join(index.distinct, index.search)]
    return np.append(ends[0], leader[followers]), np.append(ends[1], followers)


def _join(points: FloatArray, search: Search) -> IntArray:
    """The (2, n - 1) edges between distinct points."""
    n = len(points)
    listed_distances, listed = search.nearest(points, min(_LISTED, n))
    # No outside point is closer than `gap`. Where `partner` is outside, it is the nearest one, at exactly that gap.
    gap, partner = np.zeros(n), np.arange(n)
    has_list = np.ones(n, dtype=bool)
    component, n_components = np.arange(n), n
    edges: list[IntArray] = [np.empty((2, 0), dtype=np.intp)]

    while n_components > 1:
        stale = np.flatnonzero(has_list & (component[partner] == component))
        outside = component[listed[stale]] != component[stale, None]
        has_list[stale] = outside.any(axis=1)
        place = np.where(has_list[stale], outside.argmax(axis=1), -1)
        gap[stale], partner[stale] = listed_distances[stale, place], listed[stale, place]

        known = component[partner] != component
        best = np.full(n_components, np.inf)
        np.minimum.at(best, component[known], gap[known])
        doubtful = ~known & (gap <= best[component])
        waiting = np.bincount(component[doubtful], minlength=n_components) > 0
        if waiting.mean() >= 0.5:
            # The largest component can go on waiting: the others will find it.
            largest = np.bincount(component).argmax()
            searchers = np.flatnonzero(doubtful & (component != largest))
            for batch in _scouts_first(searchers, component):
                batch = batch[gap[batch] <= best[component[batch]]]
                gap[batch], partner[batch] = _nearest_outside(points, component, batch, best)
            waiting &= np.arange(n_components) == largest

        joins = _shortest_edges(component, gap, partner, np.flatnonzero(~waiting[component]))
        edges.append(joins)
        links = sparse.coo_array((np.ones(joins.shape[1]), component[joins]), shape=(n_components, n_components))
        n_components, merged = connected_components(links, directed=False)
        component = merged[component]
    return np.hstack(edges)


def _scouts_first(searchers: IntArray, component: IntArray) -> tuple[IntArray, IntArray]:
    """A few points of each component, then the rest: what the few find spares the rest most of their search."""
    searchers = searchers[np.argsort(component[searchers], kind="stable")]
    scouts = np.diff(component[searchers], prepend=-1) > 0
    scouts[::_SCOUT_EVERY] = True
    return searchers[scouts], searchers[~scouts]


def _nearest_outside(
    points: FloatArray, component: IntArray, searchers: IntArray, best: FloatArray
) -> tuple[FloatArray, IntArray]:
    """Each searcher's `gap` and `partner`, looking no farther than its component's `best`, which is kept up to date.

    Two components' numbers differ in some bit, so two searches for each bit cover every outside point.
    """
    gap, partner = np.full(len(searchers), np.inf), searchers.copy()
    own = component[searchers]
    searching = np.unique(own)
    numbers = np.full(len(best), len(searching))
    numbers[searching] = np.arange(len(searching))
    for bit in range(len(searching).bit_length()):
        side = (numbers[component] >> bit) & 1
        for value in (0, 1):
            asking, targets = np.flatnonzero(side[searchers] == value), np.flatnonzero(side != value)
            if asking.size == 0 or targets.size == 0:
                continue
            search = Search(points[targets])
            # A search takes one radius, so those with similar radii go together.
            radii = best[own[asking]]
            bands = np.ceil(8 * np.log2(np.maximum(radii, 1e-300))) if not search.scans else np.zeros(len(asking))
            for band in np.unique(bands):
                rows = asking[bands == band]
                distances, found = search.nearest(points[searchers[rows]], 1, radii[bands == band].max())
                distance, target = distances[:, 0], targets[found[:, 0]]
                closer = (distance < gap[rows]) | ((distance == gap[rows]) & (target < partner[rows]))
                gap[rows[closer]], partner[rows[closer]] = distance[closer], target[closer]
            np.minimum.at(best, own, gap)
    beyond = gap > best[own]
    return np.where(beyond, best[own], gap), np.where(beyond, searchers, partner)


def _shortest_edges(component: IntArray, gap: FloatArray, partner: IntArray, nodes: IntArray) -> IntArray:
    """The first edge in (distance, i, j) order that leaves each component of `nodes`, without repeats."""
    nodes = nodes[component[partner[nodes]] != component[nodes]]
    shortest = np.full(len(component), np.inf)
    np.minimum.at(shortest, component[nodes], gap[nodes])
    nodes = nodes[gap[nodes] == shortest[component[nodes]]]
    n = len(component)
    codes = np.full(n, n * n)
    np.minimum.at(codes, component[nodes], np.minimum(nodes, partner[nodes]) * n + np.maximum(nodes, partner[nodes]))
    return np.array(np.divmod(np.unique(codes[codes < n * n]), n))
