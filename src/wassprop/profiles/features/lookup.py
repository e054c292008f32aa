"""Sums by key that can be read without any one fold's part."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.history.codes import Index
from wassprop.learning.cross_fitting import FOLDS, NO_FOLD


@dataclass(frozen=True)
class FoldSums:
    """`sums[slots[key, fold]]` is the total of every other fold. The last key stands for any that is not listed."""

    keys: Index
    slots: IntArray
    sums: FloatArray

    def __call__(self, key: IntArray, fold: IntArray) -> FloatArray:
        return self.sums.take(self.slots[key, fold], axis=0)


@dataclass(frozen=True)
class Entries:
    """One row of sums for each key and fold, in whole numbers so that they add up alike in any order."""

    keys: Index
    key: IntArray
    fold: IntArray
    sums: FloatArray

    def lookup(self, unit: float, hidden_fold: int = NO_FOLD, per_key: int = 1) -> FoldSums:
        """The sums in a `unit`, a power of two, as if one fold had no amounts. `key` has `per_key` values a key."""
        shown = np.flatnonzero((self.fold != hidden_fold) & (self.sums[:, 0] > 0))
        key, fold = self.key[shown], self.fold[shown]
        present = np.bincount(key, minlength=(len(self.keys) + 1) * per_key) > 0
        count, rank = int(present.sum()), np.cumsum(present) - 1
        slots = np.repeat(np.where(present, rank, count).astype(np.int32)[:, None], FOLDS + 1, axis=1)
        slots[key, fold] = count + 1 + np.arange(len(key))
        place, sums = rank[key], np.empty((self.sums.shape[1], count + 1 + len(key)), dtype=np.float32)
        for column, filled in zip(self.sums.T, sums, strict=True):
            own = column.take(shown) / unit
            filled[: count + 1] = totals = np.bincount(place, own, count + 1)
            filled[count + 1 :] = totals.take(place) - own
        return FoldSums(self.keys, slots, sums.T.copy())
