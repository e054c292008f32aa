"""Wasserstein distances and barycenters, which in one dimension are arithmetic on quantile functions."""

import numpy as np
from scipy import sparse

from wassprop.arrays import FloatArray


def w1(a: FloatArray, b: FloatArray) -> FloatArray:
    """`W1 = mean |a - b|` between matching rows of quantile functions."""
    return np.abs(a - b).mean(axis=-1)


def w2(a: FloatArray, b: FloatArray) -> FloatArray:
    """`W2 = sqrt(mean (a - b)^2)` between matching rows of quantile functions."""
    gap = a - b
    return np.sqrt(np.einsum("...m,...m->...", gap, gap) / gap.shape[-1])


def barycenters(weights: sparse.csr_array | FloatArray, quantiles: FloatArray) -> FloatArray:
    """W2 barycenter of each row's peers: in one dimension, the weighted mean of their quantile functions.

    `weights` is (m, n) with a positive sum in every row, and `quantiles` is (n, 128).
    """
    means = np.asarray(weights @ quantiles, dtype=float)
    means /= np.asarray(weights.sum(axis=1)).reshape(-1, 1)
    return means
