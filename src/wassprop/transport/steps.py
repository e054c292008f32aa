"""Barycenters of profiles that are given by their steps, without writing out each peer's quantile function."""

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.transport.quantiles import GRID

_SLOTS = GRID.size + 1


def robust_barycenters(
    places: IntArray, positions: FloatArray, weights: FloatArray, *, rounds: int, smoothing: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Barycenters whose weights are moved toward the W2 geometric median, by `rounds` of Weiszfeld's rule.

    The mean minimizes squared W2, and the median W2 itself. `places` is (steps, n, peers) and ascends along its
    first axis; a profile starts at `positions[0]` and rises to the next at each step. Gives the (n, 128) barycenters,
    the final (n, peers) weights, and the peers' mean distance from the barycenter under the given weights.
    """
    n = len(weights)
    heights = positions - positions[0]
    rises = np.diff(heights)
    cells = places + (np.arange(n) * _SLOTS)[:, None]
    squares = np.tensordot(np.diff(heights**2), GRID.size - places, axes=1)
    final = weights
    for remaining in range(rounds, -1, -1):
        jumps = np.bincount(cells.ravel(), (rises[:, None, None] * final).ravel(), n * _SLOTS).reshape(n, _SLOTS)
        center = np.cumsum(jumps[:, :-1], axis=1)
        if remaining == 0 and rounds:
            break
        # |q - c|^2 = |q|^2 - 2 q.c + |c|^2, and q.c needs only the sum of c beyond each step.
        beyond = np.zeros((n, _SLOTS))
        np.cumsum(center[:, ::-1], axis=1, out=beyond[:, -2::-1])
        products = np.tensordot(rises, beyond.ravel()[cells], axes=1)
        norms = np.einsum("nm,nm->n", center, center)[:, None]
        distances = np.sqrt(np.maximum(squares - 2 * products + norms, 0) / GRID.size)
        if remaining:
            final = weights / (distances + smoothing)
            final /= final.sum(axis=1, keepdims=True)
    return np.minimum(center + positions[0], positions[-1]), final, np.einsum("nk,nk->n", weights, distances)
