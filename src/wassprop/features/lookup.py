"""Sums by key that can be read without any one fold's part."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import FloatArray, IntArray
from wassprop.features.codes import positions_in
from wassprop.features.folds import FOLDS, NO_FOLD

# One binary search takes as long as hashing this many keys.
_KEYS_PER_SEARCH = 2000


@dataclass(frozen=True)
class Lookup:
    """`sums[slots[key, fold]]` is the total of every other fold. The last key stands for any that is not listed."""

    keys: pa.Array
    slots: IntArray
    sums: FloatArray

    def __call__(self, key: IntArray, fold: IntArray) -> FloatArray:
        return self.sums.take(self.slots[key, fold], axis=0)

    def find(self, keys: pa.Array | pa.ChunkedArray) -> IntArray:
        if len(keys) * _KEYS_PER_SEARCH >= len(self.keys):
            return positions_in(keys, self.keys)
        # The keys are sorted, so the few that one account brings need no pass over all of them.
        found = np.array([bisect_left(self.keys, key, key=str) for key in keys.to_pylist()], dtype=np.intp)
        return np.where(pc.equal(self.keys.take(found % len(self.keys)), keys), found, -1)


@dataclass(frozen=True)
class Entries:
    """One row of sums for each key and fold, in whole numbers so that they add up alike in any order."""

    keys: pa.Array
    key: IntArray
    fold: IntArray
    sums: IntArray

    def lookup(self, unit: float, hidden_fold: int = NO_FOLD, per_key: int = 1) -> Lookup:
        """The sums in multiples of `unit`, as if one fold had no amounts. `key` has `per_key` values a key."""
        lent = (self.fold != hidden_fold) & (self.sums[:, 0] > 0)
        key, fold, sums = self.key[lent], self.fold[lent], self.sums[lent]
        present, place = np.unique(key, return_inverse=True)
        totals = np.column_stack([np.bincount(place, column, len(present) + 1) for column in sums.T])
        slots = np.full(((len(self.keys) + 1) * per_key, FOLDS + 1), len(present), dtype=np.int32)
        slots[present] = np.arange(len(present))[:, None]
        slots[key, fold] = len(totals) + np.arange(len(key))
        return Lookup(self.keys, slots, (np.vstack([totals, totals[place] - sums]) / unit).astype(np.float32))
