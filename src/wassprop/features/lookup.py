"""Sums by key that can be read without any one fold's part."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import FloatArray, IntArray
from wassprop.features.folds import FOLDS, NO_FOLD


def positions_in(keys: pa.Array | pa.ChunkedArray, known: pa.Array) -> IntArray:
    """Where each key stands among the `known` ones, or -1."""
    if len(keys) >= len(known):
        return pc.index_in(keys, known).fill_null(-1).to_numpy()
    # Hashing the shorter list is what lets a large model score one account quickly.
    distinct = pc.unique(keys)
    hits = pc.index_in(known, distinct).fill_null(-1).to_numpy()
    found = np.full(len(distinct) + 1, -1)
    found[hits] = np.arange(len(known))
    return found[pc.index_in(keys, distinct).to_numpy()]


@dataclass(frozen=True)
class Lookup:
    """`sums[slots[key, fold]]` is the total of every other fold. The last key stands for any that is not listed."""

    keys: pa.Array
    slots: IntArray
    sums: FloatArray

    def __call__(self, key: IntArray, fold: IntArray) -> FloatArray:
        return self.sums.take(self.slots[key, fold], axis=0)

    def find(self, keys: pa.Array | pa.ChunkedArray) -> IntArray:
        return positions_in(keys, self.keys)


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


def sorted_codes(values: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, IntArray]:
    """The distinct values in order, and the position of each value among them."""
    distinct = pc.unique(values).sort()
    return distinct, pc.index_in(values, distinct).to_numpy()
