"""Features of whole histories: activity, repeats, timing, and what the payments have in common."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.features.codes import combine
from wassprop.features.columns import Columns, Group, Part
from wassprop.features.payments import PaymentEncoder, Payments
from wassprop.runs import Runs
from wassprop.transport.amounts import Amounts

DAY = 86_400
COUNTS = np.arange(3)
"""Where `Histories.counts` stand among the account features."""


@dataclass(frozen=True)
class Histories(Runs):
    """Some accounts' payments, whole or cut short: `n_rows` for each in turn, at least one, earliest first."""

    encoder: PaymentEncoder
    payments: Payments
    borrowed: Columns  # the evidence about each `payments.cell`
    n_rows: IntArray
    known: Columns  # what is known of each account apart from its payments

    def __getitem__(self, chosen: IntArray | BoolArray) -> "Histories":
        rows = self.entries_of(chosen)
        return replace(self, payments=self.payments[rows], n_rows=self.n_rows[chosen], known=self.known[chosen])

    def keeping(self, rows: BoolArray, amounts: BoolArray) -> "Histories":
        """Only these rows, and only these rows' amounts."""
        payments = self.payments[np.flatnonzero(rows)]
        for values in (payments.amount, payments.outcome, payments.alike):
            values[~amounts[rows]] = np.nan
        return replace(self, payments=payments, n_rows=np.bincount(self.owner[rows], minlength=len(self.n_rows)))

    @property
    def lengths(self) -> IntArray:
        return self.n_rows

    @cached_property
    def amounts(self) -> Amounts:
        return Amounts.of(self.owner, self.payments.amount, len(self.n_rows))

    @cached_property
    def opens_moment(self) -> BoolArray:
        """Which rows are the first of their account at their time."""
        return _changes(self.owner, self._seconds)

    def mean(self, values: FloatArray) -> FloatArray:
        """Each account's mean of its rows' values."""
        return self._averaging @ values

    @cached_property
    def counts(self) -> FloatArray:
        """The papers' `core` features: log counts of rows, distinct counterparties and distinct channels."""
        payments = self.payments
        payees = np.bincount(self.owner, (payments.counterparty >= 0) / self._repeats, len(self.n_rows))
        channels = np.bincount(self.owner, (payments.channel >= 0) / self._alike(payments.channel), len(self.n_rows))
        return np.log1p(np.column_stack([self.n_rows, payees.round(), channels.round()]))

    @cached_property
    def row_features(self) -> Columns:
        """Each payment by itself and within its history. No amount of the account is read."""
        payments, n_rows = self.payments, self.n_rows[self.owner]
        if self.encoder.evidence is None:
            return Columns.of(len(n_rows), [])
        alike = self._alike(payments.combination)
        activity = [np.log(self._repeats), self._repeats / n_rows, np.log(alike), alike / n_rows]
        activity += [payments.counterparty < 0, payments.to_itself]
        timing = [*self._timing(), *_calendar(self._seconds, self.encoder.period)] if self.encoder.period else []
        groups = (Group.ACTIVITY,) * len(activity) + (Group.TIMING,) * len(timing)
        return self.borrowed[payments.cell] + Columns(np.array(activity + timing, dtype=np.float32).T, groups)

    @cached_property
    def account_features(self) -> Columns:
        """Each history as a whole, with the means of its rows' features. No amount of the account is read."""
        return self._shape + Columns(self.mean(self.row_features.values), self.row_features.groups) + self.known

    @cached_property
    def _shape(self) -> Columns:
        n = len(self.n_rows)
        parts: list[Part] = [(Group.ACTIVITY, self.counts)]
        if self.encoder.evidence is None:
            return Columns.of(n, parts)
        for codes, values in zip(self.payments.common.T, self.encoder.common, strict=True):
            width = len(values) + 1
            mix = np.bincount(self.owner * width + codes + 1, minlength=n * width).reshape(n, width)
            parts.append((Group.CATEGORIES, mix[:, 1:] / self.n_rows[:, None]))
        if self.encoder.period:
            start, end = self.encoder.period
            first, last = self._seconds[self.starts], self._seconds[self.starts + self.n_rows - 1]
            days = np.log(np.bincount(self.owner, _changes(self.owner, np.floor(self._seconds / DAY)), n))
            moments = np.log(np.bincount(self.owner, self.opens_moment, n))
            spans = [np.log1p((last - first) / DAY), *((np.array([first, last]) - start) / (end - start or 1))]
            parts += [(Group.TIMING, column) for column in (days, moments, *spans)]
        return Columns.of(n, parts)

    @cached_property
    def own_features(self) -> Columns:
        """The visible amounts, by themselves and against what the evidence expected. Zero without any."""
        payments, n = self.payments, len(self.n_rows)
        rows = np.flatnonzero(~np.isnan(payments.amount))
        count = np.bincount(self.owner[rows], minlength=n)
        outcome, expected = payments.outcome[rows], payments.expected[rows]
        score, surprise = outcome[:, -1], outcome[:, -1] - expected[:, -1]
        terms = np.column_stack([outcome[:, :-1] - 0.5, score, score**2, surprise, surprise**2, payments.alike[rows]])
        means = _averaging(count) @ terms
        trust = (count / (count + 3))[:, None]
        blocks = (means, means * trust, np.log1p(count), count / self.n_rows, count == 0)
        return Columns.of(n, [(Group.OWN, block) for block in blocks])

    @cached_property
    def _averaging(self) -> sparse.csr_array:
        return _averaging(self.n_rows)

    @cached_property
    def _repeats(self) -> IntArray:
        return self._alike(self.payments.counterparty)

    @cached_property
    def _seconds(self) -> FloatArray:
        """Rows without a time come last in a history, and are taken to be at the end of the period."""
        seconds = self.payments.seconds
        latest = np.fmax.reduce(seconds, initial=self.encoder.period[1] if self.encoder.period else 0)
        return np.where(np.isnan(seconds), latest, seconds)

    def _alike(self, codes: IntArray) -> IntArray:
        """How many rows of its account have each row's code."""
        group = combine(self.owner, codes)
        return np.bincount(group)[group]

    def _timing(self) -> list[FloatArray]:
        seconds = self._seconds
        opens = self.opens_moment
        moment, day = np.cumsum(opens) - 1, np.cumsum(_changes(self.owner, np.floor(seconds / DAY))) - 1
        follows = ~_changes(self.owner[opens])
        gaps = np.log1p(np.where(follows, np.diff(seconds[opens], prepend=0), 0) / 3600)
        age = seconds - seconds[self.starts][self.owner]
        return [
            np.log(np.bincount(moment))[moment],
            np.log(np.bincount(day))[day],
            gaps[moment],
            np.r_[gaps[1:], 0][moment],
            np.log1p(age / DAY),
            1.0 * (age == 0),
        ]


def _calendar(seconds: FloatArray, period: tuple[float, float]) -> list[FloatArray]:
    """The place in the period, and in the day, week, month and year as points on a circle."""
    start, end = period
    days = seconds / DAY
    day_of_month = pc.day(pa.array(np.floor(days).astype(np.int32)).cast(pa.date32())).to_numpy()
    turns = np.array([days, days / 7, day_of_month / 31, days / 365.2425])
    angles = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
    return [*np.sin(angles), *np.cos(angles), (seconds - start) / (end - start or 1)]


def _changes(*sequences: IntArray | FloatArray) -> BoolArray:
    """Where a new run of equal values begins."""
    return np.any([np.diff(values, prepend=np.nan) != 0 for values in sequences], axis=0)


def _averaging(counts: IntArray) -> sparse.csr_array:
    weights = np.repeat(1 / np.maximum(counts, 1), counts).astype(np.float32)
    starts = np.r_[0, np.cumsum(counts)].astype(np.int32)
    return sparse.csr_array((weights, np.arange(len(weights), dtype=np.int32), starts), (len(counts), len(weights)))
