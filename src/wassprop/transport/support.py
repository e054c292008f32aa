"""Amounts to ordered classes, and classes to histograms."""

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.errors import WasspropError


def quantile_cuts(amounts: FloatArray, classes: int) -> FloatArray:
    """Upper ends of all but the last of `classes` equally likely classes, by the inverse empirical CDF.

    Tied cuts are merged, so there may be fewer than `classes - 1`.
    """
    if len(amounts) == 0:
        raise WasspropError("There are no amounts to cut into classes.")
    # Ranks in integers: a level such as 0.7, times a count, can round across a whole number.
    ranks = (np.arange(1, classes) * len(amounts) - 1) // classes
    return np.unique(np.sort(amounts)[ranks])


def classify(amounts: FloatArray, cuts: FloatArray) -> IntArray:
    """Each amount's class, from 0. Classes are right-closed: an amount equal to a cut belongs below it."""
    return np.searchsorted(cuts, amounts, side="left")


def histograms(owner: IntArray, classes: IntArray, n_owners: int, n_classes: int) -> IntArray:
    """How many of each owner's amounts fall in each class: (n_owners, n_classes)."""
    cells = np.asarray(owner, dtype=np.intp) * n_classes + classes
    return np.bincount(cells.ravel(), minlength=n_owners * n_classes).reshape(n_owners, n_classes)
