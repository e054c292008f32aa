"""Barycenters of profiles that are given by their steps, without writing out each peer's quantile function.

`places` is (steps, n, peers) and ascends along its first axis. A profile starts at `positions[0]`, and rises to the
next position at each step.
"""

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.transport.quantiles import GRID

_SLOTS = GRID.size + 1


def barycenters(places: IntArray, positions: FloatArray, weights: FloatArray) -> FloatArray:
    """The (n, 128) means of the profiles under (n, peers) weights that sum to one."""
    center = _heights(_cells(places), np.diff(positions), weights)
    center += positions[0]
    return np.minimum(center, positions[-1], out=center)


def median_weights(
    places: IntArray, positions: FloatArray, weights: FloatArray, *, rounds: int, smoothing: float
) -> tuple[FloatArray, FloatArray]:
    """Weights whose barycenter is nearer the W2 geometric median, after one or more `rounds` of Weiszfeld's rule.

    The mean minimizes squared W2, and the median W2 itself. Also gives the peers' mean distance, under the given
    weights, from the last barycenter that was measured.
    """
    heights = positions - positions[0]
    cells, rises = _cells(places), np.diff(heights)
    squares = np.tensordot(np.diff(heights**2), GRID.size - places, axes=1)
    final, beyond = weights, np.zeros((len(weights), _SLOTS))
    for _ in range(rounds):
        center = _heights(cells, rises, final)
        # |q - c|^2 = |q|^2 - 2 q.c + |c|^2, and q.c needs only the sum of c beyond each step.
        np.cumsum(center[:, ::-1], axis=1, out=beyond[:, -2::-1])
        products = np.tensordot(rises, beyond.take(cells), axes=1)
        norms = np.einsum("nm,nm->n", center, center)[:, None]
        distances = np.sqrt(np.maximum(squares - 2 * products + norms, 0) / GRID.size)
        final = weights / (distances + smoothing)
        final /= final.sum(axis=1, keepdims=True)
    return final, np.einsum("nk,nk->n", weights, distances)


def _cells(places: IntArray) -> IntArray:
    """Where each step lies in a flat (n, slots) array."""
    return places + (np.arange(places.shape[1]) * _SLOTS)[:, None]


def _heights(cells: IntArray, rises: FloatArray, weights: FloatArray) -> FloatArray:
    jumps = np.bincount(cells.ravel(), (rises[:, None, None] * weights).ravel(), len(weights) * _SLOTS)
    return np.cumsum(jumps.reshape(-1, _SLOTS)[:, :-1], axis=1)
