"""A harmonic system that fails as a whole is solved in its independent parts. Only the failing ones are lost."""

import logging
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from wassprop.arrays import FloatArray, IntArray
from wassprop.graphs.tiles import Tiles
from wassprop.propagation.solver import Solver
from wassprop.propagation.system import NotSolved, System

Solve = Callable[[Solver, FloatArray], FloatArray]

# An edge with less than this share of the weight at both of its ends is lost to rounding, and joins nothing.
_NEGLIGIBLE = 1e-18


def solve_by_component(system: System, solve: Solve, sources: FloatArray) -> FloatArray:
    """The solution on each component that has one, and zero on the others."""
    solution, labels, failed = np.zeros_like(sources), _components(system), 0
    # Halving finds a few failures among many components in a few solves.
    pending = [(0, int(labels.max()) + 1)]
    while pending:
        start, stop = pending.pop()
        if stop - start == 1:
            failed += int(system.sizes[labels == start].sum())
            continue
        middle = (start + stop) // 2
        for low, high in ((start, middle), (middle, stop)):
            rows = np.flatnonzero((labels >= low) & (labels < high))
            with suppress(NotSolved):
                solution[rows] = solve(Solver(_part(system, rows)), sources[rows])
                continue
            pending.append((low, high))
    if failed:
        message = "The harmonic system has no accurate solution for %s hidden accounts, which get the observed mean."
        logging.getLogger(__name__).warning(message, f"{failed:,}")
    return solution


def _components(system: System) -> IntArray:
    if isinstance(system.weights, Tiles):
        return np.zeros(len(system.sizes), dtype=np.intp)
    edges, sizes = sparse.coo_array(system.weights), system.sizes
    joins = edges.data * sizes[edges.col] > _NEGLIGIBLE * (system.diagonal * sizes)[edges.row]
    kept = sparse.coo_array((edges.data[joins], (edges.row[joins], edges.col[joins])), shape=edges.shape)
    return connected_components(kept, directed=False)[1]


def _part(system: System, rows: IntArray) -> System:
    assert not isinstance(system.weights, Tiles)
    return System(system.weights[rows][:, rows], system.diagonal[rows], system.sizes[rows], system.anchoring[rows])
