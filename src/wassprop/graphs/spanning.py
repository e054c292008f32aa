"""The exact minimum spanning tree of points, without a matrix of distances.

In (distance, i, j) order no two edges tie, so the tree is unique and Boruvka's algorithm finds the one that Kruskal's
would: join every component to its nearest outside point, and repeat. Lists of nearest neighbors settle most joins.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from wassprop.arrays import FloatArray, IntArray
from wassprop.graphs.search import Search, paired_distances
from wassprop.threads import slices

_LISTED = 16
_SCOUT_EVERY = 64
_SEARCHERS_PER_RADIUS = 4096
_LARGE_COMPONENTS = 64


def spanning_tree(search: Search) -> IntArray:
    """The (2, n - 1) ends of the edges between the points of `search`."""
    points, n = search.points, len(search.points)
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
        doubts = np.bincount(component[doubtful], minlength=n_components)
        waiting = doubts > 0
        if waiting.mean() >= 0.5:
            # Components that are dear to search from go on waiting: the cheap ones will find most of them.
            cheap = doubts <= max(np.quantile(doubts[waiting], 0.5, method="lower"), n / 16 / waiting.sum())
            for batch in _scouts_first(np.flatnonzero(doubtful & cheap[component]), component):
                batch = batch[gap[batch] <= best[component[batch]]]
                gap[batch], partner[batch] = _nearest_outside(points, component, batch, best)
            waiting &= ~cheap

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
    """Each searcher's `gap` and `partner`, looking no farther than its component's `best`, which is kept up to date."""
    gap, partner = np.full(len(searchers), np.inf), searchers.copy()
    own = component[searchers]
    for asking, targets in _pairings(component, own):
        places, candidates = points[searchers[asking]], points[targets]
        box = np.clip(places, candidates.min(axis=0), candidates.max(axis=0))
        asking = asking[paired_distances(places, box) <= best[own[asking]]]
        if asking.size == 0:
            continue
        search = Search(candidates)
        # A search takes one radius, so those with similar radii go together.
        asking = asking[np.argsort(best[own[asking]], kind="stable")]
        for band in slices(len(asking), _SEARCHERS_PER_RADIUS):
            rows = asking[band]
            distances, found = search.nearest(points[searchers[rows]], 1, best[own[rows[-1]]])
            distance, target = distances[:, 0], targets[found[:, 0]]
            closer = (distance < gap[rows]) | ((distance == gap[rows]) & (target < partner[rows]))
            gap[rows[closer]], partner[rows[closer]] = distance[closer], target[closer]
        np.minimum.at(best, own, gap)
    beyond = gap > best[own]
    return np.where(beyond, best[own], gap), np.where(beyond, searchers, partner)


def _pairings(component: IntArray, own: IntArray) -> Iterator[tuple[IntArray, IntArray]]:
    """Searchers (as places in `own`, their components) with points outside, until each has met every such point.

    A large component is searched by itself, since its bounding box turns most searchers away. The others are numbered,
    and as two numbers differ in some bit, two searches for each bit cover them all.
    """
    large = np.bincount(component) >= len(component) / _LARGE_COMPONENTS
    for label in np.flatnonzero(large):
        yield np.flatnonzero(own != label), np.flatnonzero(component == label)
    rest = np.flatnonzero(~large[component])
    searching = np.unique(own[~large[own]])
    numbers = np.full(len(large), len(searching))
    numbers[searching] = np.arange(len(searching))
    if rest.size:
        yield np.flatnonzero(large[own]), rest
    for bit in range(len(searching).bit_length()):
        for value in (0, 1):
            side = (numbers >> bit) & 1 == value
            if (targets := rest[~side[component[rest]]]).size:
                yield np.flatnonzero((side & ~large)[own]), targets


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
