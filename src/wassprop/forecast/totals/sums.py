"""Payments summed by account and day or period. Only what has a payment is listed, so nothing grows past the rows."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.features.codes import as_numbers
from wassprop.forecast.columns import accounts_of
from wassprop.forecast.retention import RECENT_ROWS
from wassprop.forecast.totals.periods import Period, hours_of
from wassprop.forecast.winsorizing import winsorized
from wassprop.lazy import lazy
from wassprop.runs import Runs

_ORDINARY = np.log(10)  # a day of up to so many usual payments is not huge, however small the account


@dataclass(frozen=True)
class PeriodSums(Runs):
    """An entry for each account and period with a payment, in that order. Each currency is an account of its own."""

    n_periods: IntArray  # how many entries each account has
    period: IntArray
    total: FloatArray  # of the visible amounts
    borrowed: FloatArray  # the total of what hidden amounts are expected to be
    count: IntArray

    @property
    def lengths(self) -> IntArray:
        return self.n_periods

    @lazy
    def filled(self) -> FloatArray:
        return self.total + self.borrowed

    def of_accounts(self, accounts: IntArray) -> "PeriodSums":
        return self._take(self.n_periods[accounts], self.entries_of(accounts))

    def where(self, kept: BoolArray) -> "PeriodSums":
        if kept.all():
            return self
        entries = np.flatnonzero(kept)
        return self._take(np.bincount(self.owner[entries], minlength=len(self.n_periods)), entries)

    def winsorized(self) -> "PeriodSums":
        """Sums by day in units of a usual payment, with the huge ones drawn in."""
        logs = np.log(self.filled)
        share = np.exp(np.maximum(winsorized(self.owner, logs, self.period), logs.clip(max=_ORDINARY)) - logs)
        return replace(self, total=self.total * share, borrowed=self.borrowed * share)

    def by(self, period: Period) -> "PeriodSums":
        """Sums by day, added up to longer periods."""
        if period is Period.DAY:
            return self
        values = (self.total, self.borrowed, self.count)
        return _summed(len(self.n_periods), self.owner, period.of(self.period), *values)[0]

    def at(self, accounts: IntArray, periods: IntArray) -> IntArray:
        """The entry of each account and period, or -1."""
        wanted = (accounts.astype(np.int64) << 32) + periods
        found = np.searchsorted(self._keys[:-1], wanted)
        return np.where(self._keys[found] == wanted, found, -1)

    def ends(self, missing: int) -> tuple[IntArray, IntArray]:
        """Each account's first and last period."""
        periods, some = np.append(self.period, missing), self.n_periods > 0
        return periods[np.where(some, self.starts, -1)], periods[np.where(some, self.starts + self.n_periods - 1, -1)]

    def weighted(self, weights: FloatArray, first: int, *values: FloatArray) -> list[FloatArray]:
        """Sums of each of the `values`, as (sums, accounts), under weights of (periods from `first`, sums)."""
        matrix = sparse.csr_array(
            (values[0], self.period - first, np.append(self.starts, len(self.period))),
            shape=(len(self.n_periods), len(weights)),
        )
        sums = []
        for matrix.data in values:
            sums.append(np.ascontiguousarray((matrix @ weights).T))
        return sums

    @lazy
    def _keys(self) -> IntArray:
        return np.append((self.owner << 32) + self.period, np.iinfo(np.int64).max)

    def _take(self, n_periods: IntArray, entries: IntArray) -> "PeriodSums":
        money = self.total[entries], self.borrowed[entries]
        return PeriodSums(n_periods, self.period[entries], *money, self.count[entries])


def sum_by_period(rows: pa.Table, period: Period, expected: FloatArray | None = None) -> tuple[PeriodSums, IntArray]:
    """The sums of a block's rows, and the entry that each row is part of: -1 for a row without a time.

    `expected` has a value for each row, and is read where the amount is hidden.
    """
    owner, amounts, (hours, timed) = accounts_of(rows), as_numbers(rows["amount"]), hours_of(rows)
    hidden = np.isnan(amounts)
    borrowed = np.zeros(len(rows)) if expected is None else np.where(hidden, expected, 0)
    kept = slice(None) if timed.all() else timed
    values = np.where(hidden, 0, amounts)[kept], borrowed[kept], np.ones(timed.sum(), np.int64)
    sums, entries = _summed(int(owner.max(initial=-1)) + 1, owner[kept], period.of(hours[kept] // 24), *values)
    entry = np.full(len(rows), -1)
    entry[kept] = entries
    return sums, entry


def kept_totals(history: pa.Table, owner: IntArray, accounts: int, period: Period) -> PeriodSums:
    """The sums of a model's history, in any order, without the early periods of which it kept only some payments."""
    amounts, (hours, timed) = as_numbers(history["amount"]), hours_of(history)
    order = np.lexsort((amounts, hours, owner))
    order = order[timed[order]]
    values = amounts[order], np.zeros(len(order)), np.ones(len(order), np.int64)
    sums = _summed(accounts, owner[order], period.of(hours[order] // 24), *values)[0]
    ends = np.cumsum(np.bincount(owner[order], minlength=accounts))
    return sums.where(ends[sums.owner] - (np.cumsum(sums.count) - sums.count) < RECENT_ROWS)


def account_keys(rows: pa.Table) -> pa.Table:
    """The `account` and `currency` of each account of a block, in the order that sums and states have."""
    starts = np.flatnonzero(np.diff(accounts_of(rows), prepend=-1))
    return (
        rows.select(["account", "currency"]).take(starts).cast(pa.schema({"account": "string", "currency": "string"}))
    )


def _summed(
    accounts: int, owner: IntArray, period: IntArray, total: FloatArray, borrowed: FloatArray, count: IntArray
) -> tuple[PeriodSums, IntArray]:
    new = np.ones(len(owner), dtype=bool)
    new[1:] = (owner[1:] != owner[:-1]) | (period[1:] != period[:-1])
    entry, starts = np.cumsum(new) - 1, np.flatnonzero(new)
    total, borrowed, counts = (np.bincount(entry, values).astype(float) for values in (total, borrowed, count))
    n_periods = np.bincount(owner[starts], minlength=accounts)
    return PeriodSums(n_periods, period[starts], total, borrowed, counts.astype(np.int64)), entry
