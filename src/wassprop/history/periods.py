"""The calendar: days, weeks and months as whole numbers, and which of them some data covers."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from wassprop.arrays import FloatArray, IntArray
from wassprop.history.clock import HOUR, time_of

WEEK_HOURS = 168

_THURSDAY = 3  # the weekday of day 0
_NEGLIGIBLE = 0.02


class Period(StrEnum):
    """Days are numbered from 1 January 1970, and periods from the one that holds that day. Weeks start on Monday."""

    DAY = "day"
    WEEK = "week"
    MONTH = "month"

    @property
    def days(self) -> float:
        return {Period.DAY: 1, Period.WEEK: 7, Period.MONTH: 365.25 / 12}[self]

    def of(self, days: ArrayLike) -> IntArray:
        """The period that holds each day."""
        days = np.asarray(days, dtype=np.int64)
        if self is not Period.MONTH:
            return (days + _THURSDAY) // 7 if self is Period.WEEK else days
        if days.size and np.ptp(days) < days.size - 1:
            # The calendar is slow, so it is read once for each day of the span.
            return self.of(np.arange(days.min(), days.max() + 1)).take(days - days.min())
        return days.astype("M8[D]").astype("M8[M]").astype(np.int64)

    def first_day(self, periods: ArrayLike) -> IntArray:
        periods = np.asarray(periods, dtype=np.int64)
        if self is Period.MONTH:
            return periods.astype("M8[M]").astype("M8[D]").astype(np.int64)
        return 7 * periods - _THURSDAY if self is Period.WEEK else periods

    def dates(self, periods: IntArray) -> pa.Array:
        """Each period's first day, as a column of dates."""
        return pa.array(self.first_day(periods).astype(np.int32), pa.date32())

    def phase(self, periods: IntArray) -> IntArray:
        """A day's weekday, or the month of the year of a week or month, from 0."""
        return weekday(periods) if self is Period.DAY else Period.MONTH.of(self.first_day(periods) + 3) % 12


def weekday(days: ArrayLike) -> IntArray:
    return (np.asarray(days) + _THURSDAY) % 7


def due_day(days: IntArray) -> IntArray:
    """The day of the month from 0. A month's last day is always 30, as standing orders see it."""
    months = Period.MONTH.of(days)
    return np.where(days + 1 == Period.MONTH.first_day(months + 1), 30, days - Period.MONTH.first_day(months))


def hour_of(moment: datetime) -> int:
    return time_of(moment) // HOUR


def hour_of_week(hours: IntArray) -> IntArray:
    return (hours + 24 * _THURSDAY) % WEEK_HOURS


@dataclass(frozen=True)
class Calendar:
    """Periods, and when in the week payments are made."""

    period: Period
    rhythm: FloatArray  # the share of payments in each hour of the week, from Monday

    def whole(self, first_hour: int, last_hour: int) -> range:
        """The periods that data from one hour to another covers.

        A month is whole if the data ends on Friday the 29th and hardly anybody pays on a weekend.
        """
        first, last = (int(self.period.of(hour // 24)) for hour in (first_hour, last_hour))
        late = self.share(first, first_hour, last_hour + 31 * 24) < 1 - _NEGLIGIBLE
        early = self.share(last, first_hour - 31 * 24, last_hour) < 1 - _NEGLIGIBLE
        return range(first + late, last + 1 - early)

    def share(self, period: int, first_hour: int, last_hour: int) -> float:
        """How much of a period's usual payments fall from one hour to another, both included."""
        hours = np.arange(*24 * self.period.first_day([period, period + 1]))
        # One day has too few payments to show its own rhythm, and may be the only one of its weekday.
        daily = self.period is Period.DAY
        usual = self.rhythm.reshape(7, 24).sum(axis=0) if daily else self.rhythm[hour_of_week(hours)]
        return float(usual[(hours >= first_hour) & (hours <= last_hour)].sum() / usual.sum())

    def load(self, periods: IntArray) -> FloatArray:
        """Each period's usual payments over the average period's, from its length and its weekdays."""
        first, stop = self.period.first_day(periods), self.period.first_day(periods + 1)
        occurrences = (stop[:, None] - first[:, None] + 6 - (np.arange(7) - weekday(first)[:, None]) % 7) // 7
        return occurrences @ self.rhythm.reshape(7, 24).sum(axis=1) * 7 / self.period.days
