"""Wasserstein distances, which in one dimension are arithmetic on quantile functions."""

import numpy as np

from wassprop.arrays import FloatArray


def w1(a: FloatArray, b: FloatArray) -> FloatArray:
    """`W1 = mean |a - b|` between matching rows of quantile functions."""
    return np.abs(a - b).mean(axis=-1)


def w2(a: FloatArray, b: FloatArray) -> FloatArray:
    """`W2 = sqrt(mean (a - b)^2)` between matching rows of quantile functions."""
    gap = a - b
    return np.sqrt(np.einsum("...m,...m->...", gap, gap) / gap.shape[-1])
