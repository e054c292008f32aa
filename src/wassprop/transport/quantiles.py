"""Histograms to quantile functions on a fixed grid, and back."""

import numpy as np
from numpy.typing import ArrayLike

from wassprop.arrays import FloatArray, IntArray
from wassprop.errors import WasspropError
from wassprop.transport.support import histograms

GRID: FloatArray = (np.arange(128) + 0.5) / 128
GRID.setflags(write=False)

# Cumulative shares and equal-weight means land exactly on a step, where rounding must not decide the side.
_ROUNDING = 1e-9


def to_quantiles(shares: ArrayLike, positions: ArrayLike | None = None) -> FloatArray:
    """Quantile functions `q(u) = min{position_k : F(k) >= u}` on `GRID`: (n, K) to (n, 128).

    `shares` may be counts. `positions` ascend, and default to 1..K. A row of NaN, a hidden account, stays NaN.
    """
    mass = np.asarray(shares, dtype=float)
    if mass.ndim != 2 or mass.shape[1] == 0:
        raise WasspropError(f"shares must have one row per account and one column per class, not shape {mass.shape}.")
    n_accounts, n_classes = mass.shape
    places = np.arange(1.0, n_classes + 1) if positions is None else np.asarray(positions, dtype=float)
    if places.shape != (n_classes,) or not np.isfinite(places).all() or (np.diff(places) < 0).any():
        raise WasspropError(f"positions must be {n_classes} ascending numbers, one per class.")

    steps = np.cumsum(mass, axis=1)
    totals = steps[:, -1].copy()
    hidden = np.isnan(totals)
    unusable = (totals <= 0) | np.isinf(totals) | (mass < 0).any(axis=1)
    unusable[hidden] = ~np.isnan(mass[hidden]).all(axis=1)
    if unusable.any():
        raise WasspropError(
            f"Row {unusable.argmax()} of shares is not a histogram: it must be finite, non-negative and not all zero.",
            "Mark a hidden account with NaN in every column.",
        )
    steps[hidden] = totals[hidden] = 1.0
    steps /= totals[:, None]
    widths = step_places(steps)
    widths[:, 1:] -= widths[:, :-1].copy()
    filled = widths > 0
    quantiles = np.repeat(np.broadcast_to(places, mass.shape)[filled], widths[filled]).reshape(n_accounts, GRID.size)
    quantiles[hidden] = np.nan
    return quantiles


def step_places(cdf: FloatArray) -> IntArray:
    """For each value of a CDF, the first point of the grid at which the quantile function has stepped past it."""
    return (cdf * GRID.size + (0.5 + _ROUNDING)).astype(np.int16)


def to_shares(quantiles: FloatArray, n_classes: int, *, tolerance: float = _ROUNDING) -> FloatArray:
    """The share of grid points nearest to each of the positions 1..K. Within `tolerance` of a boundary goes up."""
    n_accounts, n_points = quantiles.shape
    classes = np.fmin(np.fmax(quantiles - (0.5 - tolerance), 0), n_classes - 1).astype(np.intp)
    shares = histograms(np.arange(n_accounts)[:, None], classes, n_accounts, n_classes) / n_points
    shares[np.isnan(quantiles).any(axis=1)] = np.nan
    return shares


def monotone(quantiles: FloatArray, low: float, high: float) -> FloatArray:
    """Undo a solver's rounding: clip to the support, then take a running maximum along each row."""
    clipped = np.clip(quantiles, low, high)
    falling = (clipped[..., 1:] < clipped[..., :-1]).any(axis=-1)
    clipped[falling] = np.maximum.accumulate(clipped[falling], axis=-1)
    return clipped
