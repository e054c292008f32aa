"""Amounts to ordered classes, and classes to histograms."""

import numpy as np

from wassprop.arrays import FloatArray, IntArray


def classify(amounts: FloatArray, cuts: FloatArray) -> IntArray:
    """Each amount's class, from 0. Classes are right-closed: an amount equal to a cut belongs below it."""
    return np.searchsorted(cuts, amounts, side="left")


def histograms(owner: IntArray, classes: IntArray, n_owners: int, n_classes: int) -> IntArray:
    """How many of each owner's amounts fall in each class: (n_owners, n_classes)."""
    cells = np.asarray(owner, dtype=np.intp) * n_classes + classes
    return np.bincount(cells.ravel(), minlength=n_owners * n_classes).reshape(n_owners, n_classes)
