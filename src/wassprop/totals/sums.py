"""Payments summed by account and day or period. Only what has a payment is listed, so nothing grows past the rows."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.columns import as_numbers
from wassprop.history.clock import DAY
from wassprop.history.codes import Index
from wassprop.history.payments import Payments, account_codes
from wassprop.history.periods import Period
from wassprop.history.retention import RECENT_ROWS
from wassprop.history.sums import by
from wassprop.history.winsorizing import winsorized
from wassprop.lazy import lazy
from wassprop.runs import Runs, changes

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

    def __add__(self, other: "PeriodSums") -> "PeriodSums":
        """With further sums of the same accounts."""
        names = ("owner", "period", "total", "borrowed", "count")
        owner, period, *values = (np.concatenate([getattr(self, name), getattr(other, name)]) for name in names)
        order = np.lexsort((period, owner))
        return _summed(len(self.n_periods), *(column[order] for column in (owner, period, *values)))[0]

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


def sum_by_period(
    payments: Payments, period: Period, expected: FloatArray | float = 0.0
) -> tuple[PeriodSums, IntArray]:
    """The sums, and the entry that each row is part of: -1 for a row without a time.

    `expected` has a value for each row, and is read where the amount is hidden.
    """
    timed, entry = np.flatnonzero(payments.timed), np.full(len(payments), -1)
    total, borrowed = np.nan_to_num(payments.amount), np.where(payments.visible, 0, expected)
    periods, count = period.of(payments.time[timed] // DAY), np.ones(len(timed), np.int64)
    sums, entry[timed] = _summed(
        payments.n_accounts, payments.owner[timed], periods, total[timed], borrowed[timed], count
    )
    return sums, entry


def dropped_days(dropped: pa.Table, payments: Payments) -> PeriodSums:
    """A state's sums of dropped rows, for the accounts of some payments. A hidden amount counts as 1."""
    days = by(dropped, "day").filter(pc.field("day").is_valid())
    owner = Index(payments.account).find(account_codes(days)[0])
    days, owner = days.filter(owner >= 0), owner[owner >= 0]
    day, count, amounts = (days[name].cast(pa.int32()).to_numpy() for name in ("day", "payments", "amounts"))
    return _summed(payments.n_accounts, owner, day, as_numbers(days["total"]), 1.0 * (count - amounts), count)[0]


def recent_totals(history: Payments, period: Period) -> PeriodSums:
    """The sums of a model's visible history, without the early periods of which it keeps only some payments."""
    sums = sum_by_period(history, period)[0]
    ends = np.cumsum(history.total(history.timed))
    return sums.where(ends[sums.owner] - (np.cumsum(sums.count) - sums.count) < RECENT_ROWS)


def _summed(
    accounts: int, owner: IntArray, period: IntArray, total: FloatArray, borrowed: FloatArray, count: IntArray
) -> tuple[PeriodSums, IntArray]:
    new = changes(owner, period)
    entry, starts = np.cumsum(new) - 1, np.flatnonzero(new)
    total, borrowed, counts = (np.bincount(entry, values).astype(float) for values in (total, borrowed, count))
    n_periods = np.bincount(owner[starts], minlength=accounts)
    return PeriodSums(n_periods, period[starts], total, borrowed, counts.astype(np.int64)), entry
