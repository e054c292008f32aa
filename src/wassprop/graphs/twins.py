"""Twins: accounts with equal feature rows. Counts repeat heavily, and what is done for one twin holds for all."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from wassprop.arrays import BoolArray, FloatArray, IntArray

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Twins:
    """A partition of the nodes into groups, numbered in the order of their first members."""

    group: IntArray
    """Each node's group."""
    sizes: IntArray
    members: IntArray
    """The nodes, group after group, ascending within each."""
    starts: IntArray
    """Where each group begins in `members`."""

    @property
    def first(self) -> IntArray:
        return self.members[self.starts]

    @property
    def exist(self) -> bool:
        """Whether any group has two members. If not, groups and nodes have the same numbers."""
        return len(self.sizes) < len(self.group)

    def beyond(self, rank: int) -> "Twins":
        """The finer partition in which the first `rank` members of each group stand alone."""
        stand_in = self.members[self.starts + np.minimum(rank, self.sizes - 1)][self.group]
        first = np.minimum(np.arange(len(self.group)), stand_in)
        group = (np.cumsum(first == np.arange(len(first))) - 1)[first]
        sizes = np.bincount(group)
        return Twins(group, sizes, np.argsort(group, kind="stable"), np.cumsum(sizes) - sizes)

    def totals(self, values: FloatArray, counted: BoolArray) -> FloatArray:
        """The sum of each group's `counted` rows of `values`. The other rows are not read."""
        group, starts = self.group[counted], np.append(0, np.cumsum(counted))
        return sparse.csc_array((np.ones(len(group)), group, starts), shape=(len(self.sizes), len(counted))) @ values


def no_twins(n_nodes: int) -> Twins:
    nodes = np.arange(n_nodes)
    return Twins(nodes, np.ones_like(nodes), nodes, nodes)


def find_twins(points: FloatArray) -> Twins:
    """Group equal rows. Sorting by a hash brings them together several times faster than sorting by every column."""
    hashes = np.zeros(len(points), dtype=np.uint64)
    for column in points.T:
        hashes ^= (column + 0.0).view(np.uint64)  # adding zero turns -0.0 into 0.0
        hashes ^= hashes >> np.uint64(32)
        hashes *= _ODD_MULTIPLIER
        hashes ^= hashes >> np.uint64(29)
    if np.diff(np.sort(hashes)).all():
        return no_twins(len(points))
    members = np.argsort(hashes, kind="stable")
    ordered = points.take(members, axis=0)
    opens = np.ones(len(points), dtype=bool)
    opens[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    starts = np.flatnonzero(opens)
    by_first = np.argsort(members[starts])
    group = np.empty_like(members)
    group[members] = np.argsort(by_first)[np.cumsum(opens) - 1]
    return Twins(group, np.bincount(group), members, starts[by_first])
