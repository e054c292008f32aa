"""Features of whole histories: activity, repeats, timing, and what the payments have in common."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.clock import NO_TIME, SECOND
from wassprop.history.codes import GAP, numbered
from wassprop.lazy import lazy
from wassprop.learning.masks import Mask
from wassprop.profiles.features.columns import Columns, Group, Part
from wassprop.profiles.features.payments import EncodedCells, EncodedRows, PaymentEncoder
from wassprop.profiles.features.traits import COMPARED_COUNTERPARTIES, usual_codes
from wassprop.runs import Runs, changes
from wassprop.transport.amounts import Amounts

_DAY = 86_400  # seconds
COUNTS = ("rows", "counterparties", "channels")
"""The names of `Histories.counts` among the account features."""


@dataclass(frozen=True)
class Histories(Runs):
    """Some accounts' payments, whole or cut short: `n_rows` for each in turn, at least one, earliest first."""

    encoder: PaymentEncoder
    payments: EncodedRows
    cells: EncodedCells
    n_rows: IntArray
    known: Columns  # what is known of each account apart from its payments

    def under(self, mask: Mask) -> "Histories":
        payments = self.payments[rows := np.flatnonzero(mask.present)]
        for values in (payments.amount, payments.outcome, payments.alike):
            values[~mask.shown[rows]] = np.nan
        kept, cell = np.unique(payments.cell, return_inverse=True)
        n_rows = np.bincount(self.owner[rows], minlength=len(self.n_rows))
        return replace(self, payments=replace(payments, cell=cell), cells=self.cells[kept], n_rows=n_rows)

    @property
    def lengths(self) -> IntArray:
        return self.n_rows

    @lazy
    def amounts(self) -> Amounts:
        return Amounts.of(self.owner, self.payments.amount, len(self.n_rows))

    @lazy
    def opens_moment(self) -> BoolArray:
        """Which rows are the first of their account at their time."""
        return changes(self.owner, self._seconds)

    def mean(self, values: FloatArray) -> FloatArray:
        """Each account's mean of its rows' values."""
        return self._averaging @ values

    @lazy
    def counts(self) -> FloatArray:
        """The papers' `core` features: log counts of rows, distinct counterparties and distinct channels."""
        cells, n = self.cells, len(self.n_rows)
        payees = np.bincount(cells.owner, (cells.counterparty != GAP) * self._sizes / self._repeats, n)
        channels = np.bincount(cells.owner, (cells.channel != GAP) * self._sizes / self._alike(cells.channel), n)
        return np.log1p(np.column_stack([self.n_rows, payees.round(), channels.round()]))

    @lazy
    def traits(self) -> IntArray:
        """The keys of each history's usual counterparties, and of its usual value of each category."""
        payees, *others = self.cells.keys.take(self.payments.cell, axis=0).T
        wanted = [(payees, COMPARED_COUNTERPARTIES), *((codes, 1) for codes in others)]
        return np.hstack([usual_codes(self.owner, codes, len(self.n_rows), most) for codes, most in wanted])

    @lazy
    def cell_features(self) -> Columns:
        """Each cell by itself and within its history. No amount of the account is read."""
        cells, n_rows = self.cells, self.n_rows[self.cells.owner]
        if self.encoder.encoding is None:
            return Columns.of(len(n_rows), [])
        alike = self._alike(cells.combination)
        activity = {
            "repeats": np.log(self._repeats),
            "repeats_share": self._repeats / n_rows,
            "alike": np.log(alike),
            "alike_share": alike / n_rows,
            "no_counterparty": cells.counterparty == GAP,
            "to_itself": cells.to_itself,
        }
        return cells.borrowed + Columns.of(len(n_rows), [(Group.ACTIVITY, *item) for item in activity.items()])

    @lazy
    def row_features(self) -> Columns:
        """When each payment was made, by the calendar and within its history."""
        if not (period := self.encoder.period):
            return Columns.of(len(self.owner), [])
        timing = self._timing() | _calendar(self._seconds, period)
        values = np.array(list(timing.values()), dtype=np.float32).T.copy()
        return Columns(values, (Group.TIMING,) * len(timing), tuple(timing))

    @lazy
    def account_features(self) -> Columns:
        """Each history as a whole, with the means of its rows' features. No amount of the account is read."""
        means = self.cell_features.averaged(self._averaging_cells), self.row_features.averaged(self._averaging)
        return Columns.joined(self._shape, *means, self.known)

    @lazy
    def _shape(self) -> Columns:
        n = len(self.n_rows)
        parts: list[Part] = [(Group.ACTIVITY, COUNTS, self.counts)]
        if self.encoder.encoding is None:
            return Columns.of(n, parts)
        for name, codes, values in zip(
            self.encoder.categories.columns, self.cells.common.T, self.encoder.common, strict=True
        ):
            width = len(values) + 1
            mix = np.bincount(self.cells.owner * width + codes + 1, self._sizes, n * width).reshape(n, width)
            parts.append((Group.CATEGORIES, f"{name}_mix", mix[:, 1:] / self.n_rows[:, None]))
        if self.encoder.period:
            start, end = self.encoder.period
            first, last = self._seconds[self.starts], self._seconds[self.starts + self.n_rows - 1]
            days = np.log(np.bincount(self.owner, changes(self.owner, np.floor(self._seconds / _DAY)), n))
            moments = np.log(np.bincount(self.owner, self.opens_moment, n))
            spans = [np.log1p((last - first) / _DAY), *((np.array([first, last]) - start) / (end - start or 1))]
            parts += [
                (Group.TIMING, ("days", "moments", "span", "first", "last"), np.column_stack([days, moments, *spans]))
            ]
        return Columns.of(n, parts)

    @lazy
    def own_features(self) -> Columns:
        """The visible amounts, by themselves and against what the target encoding expected. Zero without any."""
        payments, n = self.payments, len(self.n_rows)
        rows = ~np.isnan(payments.amount)
        count = np.bincount(self.owner[rows], minlength=n)
        score = payments.outcome[:, -1][rows]
        surprise = score - self.cells.expected[:, -1][payments.cell[rows]]
        weights = (1 / np.maximum(count, 1))[self.owner[rows]]
        visible = _summing(count, weights, rows)
        within = (visible @ payments.outcome)[:, :-1] - np.float32(0.5) * (count > 0)[:, None]
        scores = _summing(count, weights) @ np.column_stack([score, score**2, surprise, surprise**2])
        means = np.hstack([within, scores, visible @ payments.alike])
        trust = (count / (count + 3))[:, None]
        blocks = {"own": means, "own_trusted": means * trust, "amounts": np.log1p(count)}
        blocks |= {"visible_share": count / self.n_rows, "no_amounts": count == 0}
        return Columns.of(n, [(Group.OWN, *item) for item in blocks.items()])

    @lazy
    def _averaging(self) -> sparse.csr_array:
        return _summing(self.n_rows, (1 / self.n_rows)[self.owner])

    @lazy
    def _averaging_cells(self) -> sparse.csr_array:
        owner = self.cells.owner
        return _summing(np.bincount(owner, minlength=len(self.n_rows)), self._sizes / self.n_rows[owner])

    @lazy
    def _sizes(self) -> IntArray:
        """How many rows each cell has."""
        return np.bincount(self.payments.cell)

    @lazy
    def _repeats(self) -> FloatArray:
        return self._alike(self.cells.counterparty)

    @lazy
    def _seconds(self) -> FloatArray:
        """Rows without a time come last in a history, and are taken to be at the end of the period."""
        seconds = np.where(self.payments.time == NO_TIME, np.nan, self.payments.time / SECOND)
        latest = np.fmax.reduce(seconds, initial=self.encoder.period[1] if self.encoder.period else 0)
        return np.where(np.isnan(seconds), latest, seconds)

    def _alike(self, codes: IntArray) -> FloatArray:
        """How many rows of its account have each cell's code."""
        group = numbered(self.cells.owner, codes)
        return np.bincount(group, self._sizes).astype(float)[group]

    def _timing(self) -> dict[str, FloatArray]:
        seconds = self._seconds
        opens = self.opens_moment
        moment, day = np.cumsum(opens) - 1, np.cumsum(changes(self.owner, np.floor(seconds / _DAY))) - 1
        follows = ~changes(self.owner[opens])
        gaps = np.log1p(np.where(follows, np.diff(seconds[opens], prepend=0), 0) / 3600)
        age = seconds - seconds[self.starts][self.owner]
        return {
            "rows_at_moment": np.log(np.bincount(moment))[moment],
            "rows_on_day": np.log(np.bincount(day))[day],
            "gap_before": gaps[moment],
            "gap_after": np.r_[gaps[1:], 0][moment],
            "age": np.log1p(age / _DAY),
            "is_first": 1.0 * (age == 0),
        }


def _calendar(seconds: FloatArray, period: tuple[float, float]) -> dict[str, FloatArray]:
    """The place in the period, and in the day, week, month and year as points on a circle."""
    start, end = period
    days = seconds / _DAY
    day_of_month = pc.day(pa.array(np.floor(days).astype(np.int32)).cast(pa.date32())).to_numpy()
    turns = np.array([days, days / 7, day_of_month / 31, days / 365.2425])
    angles = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
    names = [f"{wave}_{cycle}" for wave in ("sin", "cos") for cycle in ("day", "week", "month", "year")]
    circles = dict(zip(names, [*np.sin(angles), *np.cos(angles)], strict=True))
    return circles | {"in_period": (seconds - start) / (end - start or 1)}


def _summing(counts: IntArray, weights: FloatArray, among: BoolArray | None = None) -> sparse.csr_array:
    """The matrix of weighted sums over runs of so many entries, which may be only some `among` all."""
    columns = np.arange(len(weights)) if among is None else np.flatnonzero(among)
    starts, shape = np.r_[0, np.cumsum(counts)], (len(counts), len(weights if among is None else among))
    return sparse.csr_array((weights.astype(np.float32), columns.astype(np.int32), starts.astype(np.int32)), shape)
