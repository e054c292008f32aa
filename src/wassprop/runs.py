"""Entries that are stored as one run for each account, one run after another."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from wassprop.arrays import BoolArray, IntArray


class Runs(ABC):
    @property
    @abstractmethod
    def lengths(self) -> IntArray:
        """How many entries each account has."""

    @cached_property
    def starts(self) -> IntArray:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def owner(self) -> IntArray:
        """The account of each entry."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def entries_of(self, accounts: IntArray | BoolArray) -> IntArray:
        """The positions of these accounts' entries, in turn."""
        lengths = self.lengths[accounts]
        return np.arange(lengths.sum()) + np.repeat(self.starts[accounts] - (np.cumsum(lengths) - lengths), lengths)
