"""The exact amounts of many accounts, as one sorted run for each."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.runs import Runs


@dataclass(frozen=True)
class Amounts(Runs):
    """`values` holds the first account's `counts[0]` amounts in ascending order, then the next account's."""

    values: FloatArray
    counts: IntArray

    @classmethod
    def of(cls, owner: IntArray, amounts: FloatArray, n_owners: int) -> "Amounts":
        """Group amounts by owner, leaving out the hidden ones (NaN)."""
        visible = np.flatnonzero(~np.isnan(amounts))
        visible = visible[np.argsort(amounts[visible])]
        # One sort of integers is several times quicker than a sort on two keys.
        ranks = np.sort(owner[visible].astype(np.int64) * len(visible) + np.arange(len(visible))) % max(len(visible), 1)
        return cls(amounts[visible[ranks]], np.bincount(owner[visible], minlength=n_owners))

    @classmethod
    def none(cls, n_owners: int) -> "Amounts":
        return cls(np.empty(0), np.zeros(n_owners, dtype=np.intp))

    @classmethod
    def joined(cls, parts: list["Amounts"]) -> "Amounts":
        return cls(np.concatenate([part.values for part in parts]), np.concatenate([part.counts for part in parts]))

    @property
    def lengths(self) -> IntArray:
        return self.counts

    def __getitem__(self, accounts: IntArray | BoolArray) -> "Amounts":
        return Amounts(self.values[self.entries_of(accounts)], self.counts[accounts])

    def at(self, ranks: IntArray) -> FloatArray:
        """Each account's amounts at these (n, d) ranks, from 0. NaN where it has no such amount."""
        present = (ranks >= 0) & (ranks < self.counts[:, None])
        return np.append(self.values, np.nan)[np.where(present, self.starts[:, None] + ranks, -1)]

    def quantiles(self, levels: FloatArray) -> FloatArray:
        """The inverse empirical CDF of each account: (n, levels)."""
        return self.at(np.ceil(self.counts[:, None] * levels - 1e-9).astype(np.intp) - 1)

    def total(self, terms: FloatArray | BoolArray) -> FloatArray:
        """Each account's sums of (amounts, d) terms."""
        return np.column_stack([np.bincount(self.owner, column, len(self.counts)) for column in terms.T])

    def above(self, thresholds: FloatArray) -> FloatArray:
        """How many of each account's amounts exceed each of its (n, d) thresholds."""
        return self.total(self.values[:, None] > thresholds[self.owner])


def six_digits(amounts: FloatArray) -> FloatArray:
    """An interpolated amount, without the digits that mean nothing."""
    decimals = np.clip(5 - np.floor(np.log10(np.where(amounts > 0, amounts, 1))), -300, 305)
    unit = 10.0 ** np.abs(decimals)
    up, down = np.where(decimals >= 0, unit, 1), np.where(decimals >= 0, 1, unit)
    return np.where(decimals < 305, np.round(amounts * up / down) * down / up, amounts)


def as_money(amounts: FloatArray) -> FloatArray:
    """Six digits of each amount, unless it is a whole number of cents."""
    return np.where(np.round(amounts, 2) == amounts, amounts, six_digits(amounts))
