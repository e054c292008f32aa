"""Intervals and tests on a handful of independent means."""

import numpy as np
from scipy import special, stats

from wassprop.arrays import FloatArray


def t_interval(values: FloatArray, alpha: float) -> tuple[float, float | None, float | None]:
    """The mean and its two-sided Student-t interval; one value has no interval."""
    n, mean = len(values), float(values.mean())
    if n < 2:
        return mean, None, None
    margin = float(special.stdtrit(n - 1, 1 - alpha / 2) * values.std(ddof=1) / np.sqrt(n))
    return mean, mean - margin, mean + margin


def wilcoxon(differences: FloatArray) -> float:
    """Two-sided signed-rank p-value with zeros dropped. With fewer than two nonzero differences, p = 1."""
    if np.count_nonzero(differences) < 2:
        return 1.0
    return float(stats.wilcoxon(differences, zero_method="wilcox").pvalue)


def holm(p_values: FloatArray) -> FloatArray:
    """Holm's step-down adjustment of one family."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)
