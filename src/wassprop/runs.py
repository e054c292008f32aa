"""Entries that are stored as one run for each account, one run after another, and the arithmetic of such runs."""

from abc import ABC, abstractmethod

import numpy as np

from wassprop.arrays import BoolArray, IntArray
from wassprop.lazy import lazy


class Runs(ABC):
    @property
    @abstractmethod
    def lengths(self) -> IntArray:
        """How many entries each account has."""

    @lazy
    def starts(self) -> IntArray:
        return np.cumsum(self.lengths) - self.lengths

    @lazy
    def owner(self) -> IntArray:
        """The account of each entry."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def entries_of(self, accounts: IntArray | BoolArray) -> IntArray:
        """The positions of these accounts' entries, in turn."""
        return spans(self.starts[accounts], self.lengths[accounts])


def spans(starts: IntArray, lengths: IntArray) -> IntArray:
    """So many consecutive positions from each start, in turn."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def changes(*columns: np.ndarray) -> BoolArray:
    """Which rows begin a run of rows that are equal in all columns."""
    begins = np.zeros(len(columns[0]), dtype=bool)
    begins[:1] = True
    for column in columns:
        begins[1:] |= column[1:] != column[:-1]
    return begins


def runs_of(*columns: np.ndarray) -> IntArray:
    """The number from 0 of each row's run."""
    return np.cumsum(changes(*columns)) - 1


def places_in_runs(codes: IntArray) -> IntArray:
    """How many earlier rows each row's run of equal codes has."""
    starts = np.flatnonzero(changes(codes))
    return np.arange(len(codes)) - np.repeat(starts, np.diff(starts, append=len(codes)))


def ascending(keys: IntArray) -> IntArray:
    """A stable `argsort` of numbers from 0. With the rows' numbers in their low bits, a plain sort is much quicker."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 62:
        return np.argsort(keys, kind="stable")
    return np.sort(keys.astype(np.int64) << bits | np.arange(len(keys))) & (2**bits - 1)


def inverse(order: IntArray) -> IntArray:
    """Where a permutation puts each row."""
    places = np.empty(len(order), dtype=np.intp)
    places[order] = np.arange(len(order))
    return places


def ranks_within(groups: IntArray) -> IntArray:
    """How many earlier rows each row's group has. Groups are numbered from 0."""
    order = ascending(groups)
    return places_in_runs(groups.take(order)).take(inverse(order))


def evenly_spaced(groups: IntArray, most: int) -> BoolArray:
    """At most this many rows of each group, evenly spaced and including its last."""
    count = np.bincount(groups).take(groups)
    kept, crowded = count <= most, np.flatnonzero(count > most)
    rank, count = ranks_within(groups.take(crowded)), count.take(crowded)
    kept[crowded] = (rank + 1) * most // count > rank * most // count
    return kept


def representatives(groups: IntArray) -> IntArray:
    """For each group from 0, a row that is in it."""
    rows = np.zeros(groups.max(initial=-1) + 1, dtype=np.intp)
    rows[groups] = np.arange(len(groups))
    return rows
