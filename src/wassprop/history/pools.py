"""Payments to compare with, in pools that share a key. The nearest in time or in level are found by bisection."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.clock import DAY, MINUTE, NO_TIME
from wassprop.history.codes import scramble
from wassprop.history.payments import Payments
from wassprop.runs import ascending, inverse, representatives

EVERYONE, KIND, COUNTERPARTY, BOTH = "market", "market_kind", "market_counterparty", "market_counterparty_kind"
SIMILAR_PAYERS = "market_similar_payers"
"""The payments to a counterparty in one channel, placed by how far their payers are above the usual amounts."""
SLOTS = 8
"""How many comparable payments each pool lends to a forecast."""
DAY_MINUTES = DAY // MINUTE
TIES = 2**11
"""Places within one minute."""

_FIRST_MINUTE = np.datetime64("1800-01-01", "m")
_MINUTES, _LEVELS = 2**28, 2**12
_CACHED = 2000


@dataclass(frozen=True)
class Keys:
    """What payments are compared by. Minutes count from 1800 so that they pack into few bits, and 0 is no time."""

    counterparty: IntArray
    kind: IntArray
    stem: IntArray
    minute: IntArray
    day_of_month: IntArray  # from 0

    @classmethod
    def of(cls, payments: Payments, untimed: int = NO_TIME) -> "Keys":
        """A payment without a time is taken to be made at the time `untimed`."""
        minute = cls.minute_of(np.where(payments.timed, payments.time, untimed))
        return cls(payments.counterparty, payments.kind, payments.stem, minute, _days_of_month(minute))

    @staticmethod
    def minute_of(time: IntArray | int) -> IntArray:
        minutes = np.asarray(time) // MINUTE - int(_FIRST_MINUTE.astype(int))
        return np.clip(minutes, 0, _MINUTES - 1).astype(np.int32)

    def take(self, rows: IntArray | slice) -> "Keys":
        return Keys(*(column[rows] for column in vars(self).values()))

    def instants(self, scope: IntArray, ties: IntArray | int = TIES // 2) -> IntArray:
        """Numbers that ascend with scope and time. By default a payment is in the middle of its minute."""
        return (scope * _MINUTES + self.minute) * TIES + np.asarray(ties, dtype=np.int64)


@dataclass(frozen=True)
class Timeline:
    """Visible payments in order of scope and time. Only payments of one scope are compared: an account or a currency.

    Row -1 of every column but the `instants` is a blank.
    """

    instants: IntArray
    source: IntArray  # each one's position among the payments that it was made of
    scope: IntArray
    keys: Keys
    amount: FloatArray

    @classmethod
    def of(cls, payments: Payments, scope: IntArray) -> "Timeline":
        # Payments of one minute arrive sorted by amount, which must not decide which of them are nearest.
        keys, ties = Keys.of(payments), scramble(payments.account.take(payments.owner), payments.place) % TIES
        instants = keys.instants(scope, ties)
        order = np.argsort(instants, kind="stable")
        columns = (_blanked(column.take(order), -1) for column in vars(keys).values())
        amount = _blanked(payments.amount.take(order), np.nan)
        return cls(instants.take(order), _blanked(order, -1), _blanked(scope.take(order), -1), Keys(*columns), amount)

    def __len__(self) -> int:
        return len(self.instants)


@dataclass(frozen=True)
class Pool:
    """Payments by group and then by place. Group -1 is empty, and stands for every key that has no payment."""

    places: int  # how many there can be in a group
    entries: IntArray  # each payment's group and place in one number, ascending
    rows: IntArray  # of each entry in the timeline, and then -1
    starts: IntArray  # of each group
    summaries: FloatArray  # (5, groups): the count, mean, variance, least and greatest of the log amounts

    @classmethod
    def of(cls, rows: IntArray, group: IntArray, groups: int, logs: FloatArray, level: FloatArray | None) -> "Pool":
        """Some `rows` of a timeline, with the `group` and the log of each. They are placed by `level`, or by time."""
        places, place = (int(rows.max(initial=0)) + 2, rows) if level is None else (_LEVELS, _level_places(level))
        order = ascending(group if level is None else group * places + place)
        counts = np.bincount(group, minlength=groups + 1)
        summaries, logs = np.zeros((5, groups + 1), dtype=np.float32), logs.take(order).astype(float)
        starts, filled = np.cumsum(counts) - counts, np.flatnonzero(counts)
        first, count = starts.take(filled), counts.take(filled)
        mean, square = (np.add.reduceat(terms, first) / count for terms in (logs, logs * logs))
        extremes = np.minimum.reduceat(logs, first), np.maximum.reduceat(logs, first)
        summaries[:, filled] = count, mean, np.maximum(square - mean * mean, 0), *extremes
        return cls(places, (group * places + place).take(order), np.append(rows.take(order), -1), starts, summaries)

    def at_time(self, group: IntArray, row: IntArray) -> IntArray:
        """Where among the entries a payment would stand that comes just before this `row` of the timeline."""
        return bisect(self.entries, group * self.places + np.minimum(row, self.places - 1))

    def at_level(self, group: IntArray, level: FloatArray) -> IntArray:
        return bisect(self.entries, group * self.places + _level_places(level))

    def nearest(self, group: IntArray, middle: IntArray) -> tuple[IntArray, BoolArray, IntArray]:
        """The payments around an entry, (SLOTS, n); whether each is of the group; and how many lie between.

        A small group is filled up from the groups on either side of it.
        """
        count = self.summaries[0].take(group).astype(np.int64)
        start = np.where(count > 0, self.starts.take(group), middle)
        first = np.minimum(np.maximum(middle - SLOTS // 2, start), start + count - SLOTS)
        slots = np.where(count < SLOTS, start - (SLOTS - count) // 2, first) + np.arange(SLOTS)[:, None]
        found = self.rows.take(slots.clip(-1, len(self.entries)))
        apart = slots - middle
        return found, (slots >= start) & (slots < start + count), np.maximum(apart, -1 - apart)


@dataclass(frozen=True)
class Comparables:
    """A timeline with its pools. Log amounts are relative to the currency's median, and row -1 is a blank."""

    timeline: Timeline
    pools: dict[str, Pool]
    logs: FloatArray
    usual: FloatArray  # what the market pays that counterparty for that kind of payment
    level: FloatArray  # how far above the usual amounts its payer is

    @classmethod
    def of(cls, timeline: Timeline, pools: dict[str, Pool], *columns: FloatArray) -> "Comparables":
        return cls(timeline, pools, *(_blanked(column.astype(np.float32), 0) for column in columns))


def by_name(pair: IntArray, scope: IntArray, stem: IntArray) -> IntArray:
    """Pairs of a scope and a counterparty numbered again, so that those with similar names are next to each other."""
    rows = representatives(pair)
    distinct, rank = np.unique(stem.take(rows), return_inverse=True)
    return inverse(ascending(scope.take(rows) * len(distinct) + rank)).take(pair)


def levels_of(payer: IntArray, excess: FloatArray, payers: int) -> FloatArray:
    """Each payer's mean excess over the usual log amounts, drawn toward zero."""
    return (np.bincount(payer, excess, payers) / (np.bincount(payer, minlength=payers) + 3)).astype(np.float32)


def shrunk(count: FloatArray, value: FloatArray, prior: FloatArray | float, weight: float) -> FloatArray:
    """A group's value, drawn toward a prior that counts for `weight` payments."""
    return (count * value + weight * prior) / (count + weight)


def bisect(known: IntArray, values: IntArray) -> IntArray:
    """`searchsorted`. In a large array, values in order find the processor's cache warm, which repays sorting them."""
    if len(known) < _CACHED:
        return np.searchsorted(known, values)
    order, places = np.argsort(values), np.empty(len(values), dtype=np.intp)
    places[order] = np.searchsorted(known, values.take(order))
    return places


def _level_places(level: FloatArray) -> IntArray:
    return ((np.tanh(level / 2) + 1) * (_LEVELS // 2 - 1)).astype(np.int64)


def _days_of_month(minutes: IntArray) -> IntArray:
    """The calendar is slow, so it is read once for each day of the span."""
    days = minutes // DAY_MINUTES
    first = days[days > 0].min(initial=days.max(initial=0))
    dates = _FIRST_MINUTE.astype("M8[D]") + np.arange(first, days.max(initial=0) + 1)
    return (dates - dates.astype("M8[M]")).astype(np.int8).take(days - first, mode="clip")


def _blanked(column: np.ndarray, blank: float) -> np.ndarray:
    return np.append(column, column.dtype.type(blank))
