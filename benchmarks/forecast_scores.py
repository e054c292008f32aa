"""How well quantiles fit the truth. Both are logarithms, and the quantiles have a column for each of PERCENTILES."""

from collections.abc import Iterable

import numpy as np
from forecast_peers import PERCENTILES

ROUNDING = 1e-6  # a recurring amount that equals its forecast is not above it


def pinball(quantiles: np.ndarray, truth: np.ndarray, percentiles: Iterable[str] = PERCENTILES) -> float:
    losses = []
    for name in percentiles:
        gap = _gap(quantiles, truth, name)
        losses.append(gap * (PERCENTILES[name] - (gap < 0)))
    return float(np.mean(losses))


def share_above(quantiles: np.ndarray, truth: np.ndarray, percentile: str) -> float:
    return float(np.mean(_gap(quantiles, truth, percentile) > ROUNDING))


def _gap(quantiles: np.ndarray, truth: np.ndarray, percentile: str) -> np.ndarray:
    return truth - quantiles[:, list(PERCENTILES).index(percentile)]
