"""What all accounts together show of each period: where the data ends, where it has gaps, and its seasons.

Activity is counted in accounts and in logs of their numbers of payments, so that no account can rule it.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.clock import HOUR
from wassprop.history.payments import Payments
from wassprop.history.periods import WEEK_HOURS, Calendar, Period, due_day, hour_of_week, weekday
from wassprop.lazy import lazy
from wassprop.runs import changes
from wassprop.totals.sums import PeriodSums

_LONGEST_HISTORY = 3660  # days
_NEIGHBORS = 5
# A period is a gap below these shares of the periods before it, or of the typical one, if those are large enough.
# Short periods vary more by themselves: a holiday is quiet, and no gap.
_GAP_OF_RECENT = {Period.DAY: 0.02, Period.WEEK: 0.1, Period.MONTH: 0.25}
_GAP_OF_TYPICAL, _TELLING = 0.02, 20
_YEARS, _MONTHS = 3, 6
_CHANCE_CHI_SQUARE = 12.6  # which seven equal weekdays exceed one time in twenty


@dataclass(frozen=True)
class ForecastOrigin:
    """The moment that a forecast is made from."""

    stop: int  # the first day that is not known
    whole: int  # the first period that is not known in full
    next: int  # the first period of which nothing is known


@dataclass(frozen=True)
class Activity:
    calendar: Calendar
    first_hour: int
    last_hour: int
    levels: FloatArray  # of each whole period

    @classmethod
    def of(cls, period: Period, payments: Payments, days: PeriodSums, first_hour: int, last_hour: int) -> "Activity":
        first_hour = max(first_hour, 24 * (last_hour // 24 - _LONGEST_HISTORY))
        calendar = calendar_of(period, payments, first_hour, last_hour)
        whole, sums = calendar.whole(first_hour, last_hour), days.by(period)
        sums = sums.where((sums.period >= whole.start) & (sums.period < whole.stop))
        levels = np.bincount(sums.period - whole.start, np.log2(1 + sums.count), len(whole))
        return cls(calendar, first_hour, last_hour, levels.astype(float))

    @property
    def period(self) -> Period:
        return self.calendar.period

    @lazy
    def whole(self) -> range:
        return self.calendar.whole(self.first_hour, self.last_hour)

    @lazy
    def observed(self) -> IntArray:
        """The whole periods that are no gaps. A month whose file is missing is not a month in which nobody paid."""
        return self.whole.start + np.flatnonzero(~self._gaps)

    @lazy
    def exposure(self) -> FloatArray:
        """How much the data holds of each day from its first to its last."""
        days = np.arange(self.first_hour // 24, self.last_hour // 24 + 1)
        exposure = 1.0 - np.isin(self.period.of(days), self.whole.start + np.flatnonzero(self._gaps))
        exposure[-1] *= replace(self.calendar, period=Period.DAY).share(days[-1], 24 * days[-1], self.last_hour)
        return exposure

    @lazy
    def end(self) -> ForecastOrigin:
        return ForecastOrigin(self.last_hour // 24 + 1, self.whole.stop, int(self.period.of(self.last_hour // 24)) + 1)

    def origin(self, period: int) -> ForecastOrigin:
        """The moment that lies before an earlier period as the end of the data lies before the next."""
        start = int(self.period.first_day(period))
        if self.end.whole == self.end.next:
            return ForecastOrigin(start, period, period)
        into = self.end.stop - self.period.first_day(self.end.whole)
        return ForecastOrigin(min(int(self.period.first_day(period - 1) + into), start), period - 1, period)

    def season(self, periods: IntArray, origin: ForecastOrigin) -> FloatArray:
        """How much busier than their neighbors these periods were in the years before the origin, in logs.

        A day also has the season of its day of the month, on which salaries and standing orders may crowd.
        """
        year = 365.25 / self.period.days
        back = np.maximum(np.ceil((periods - origin.whole + 1) / year), 1)[:, None] + np.arange(_YEARS)
        at = periods[:, None] - np.round(back * year).astype(int) - self.whole.start
        found = np.append(self._relative, np.nan)[np.where((at >= 0) & (at < len(self.levels)), at, -1)]
        yearly = np.nansum(found, axis=1) / (np.isfinite(found).sum(axis=1) + 0.3)
        if self.period is not Period.DAY:
            return yearly
        days = np.arange(max(origin.whole - 31 * _MONTHS, self.whole.start), origin.whole)
        days = days[np.isfinite(self._relative[days - self.whole.start])]
        due = due_day(days)
        monthly = np.bincount(due, self._relative[days - self.whole.start], 31) / (np.bincount(due, minlength=31) + 1)
        monthly = monthly[due_day(periods)]
        # Last year's date has the same day of the month, so the two overlap.
        return np.where(np.isfinite(found).any(axis=1), (yearly + monthly) / 2, monthly)

    @lazy
    def _gaps(self) -> BoolArray:
        recent = _medians(self._around(self.levels)[:, :_NEIGHBORS])
        typical = np.zeros(len(self.levels))
        for phase in range(self._stride):
            if (alike := self.levels[phase :: self._stride]).any():
                typical[phase :: self._stride] = np.quantile(alike, 0.5, weights=alike, method="inverted_cdf")
        sudden = (recent >= _TELLING) & (self.levels < _GAP_OF_RECENT[self.period] * recent)
        return sudden | ((typical >= _TELLING) & (self.levels < _GAP_OF_TYPICAL * typical))

    @lazy
    def _relative(self) -> FloatArray:
        load = 1 if self.period is Period.DAY else self.calendar.load(np.array(self.whole, dtype=int))
        logs = np.where(self._gaps, np.nan, np.log(self.levels / load + _TELLING))
        around = self._around(logs)
        # Both sides count alike, and both must be there, or growth would pass for a season.
        return logs - (_medians(around[:, :_NEIGHBORS]) + _medians(around[:, -_NEIGHBORS:])) / 2

    @property
    def _stride(self) -> int:
        """A day is compared with days of its weekday, so that a closed Sunday is neither a gap nor a season."""
        return 7 if self.period is Period.DAY else 1

    def _around(self, values: FloatArray) -> FloatArray:
        reach = _NEIGHBORS * self._stride
        return sliding_window_view(np.pad(values, reach, constant_values=np.nan), 2 * reach + 1)[:, :: self._stride]


def calendar_of(period: Period, payments: Payments, first_hour: int, last_hour: int) -> Calendar:
    return Calendar(period, _rhythm(payments, first_hour, last_hour))


def _rhythm(payments: Payments, first_hour: int, last_hour: int) -> FloatArray:
    """The share of each hour of the week. Weekdays differ only as far as chance does not explain."""
    hours, owner = payments.time // HOUR, payments.owner
    distinct = payments.timed & changes(owner, hours)
    weight = np.bincount(owner[distinct])[owner[distinct]] ** -0.5
    sums = np.bincount(hour_of_week(hours[distinct]), weight, WEEK_HOURS).reshape(7, 24)
    # Ten days hold some weekdays twice.
    dates = np.bincount(weekday(np.arange(first_hour // 24, last_hour // 24 + 1)), minlength=7)[:, None]
    usual = sums.sum(axis=0) / dates.sum()
    rates = np.where(dates > 0, sums / np.maximum(dates, 1), usual)
    noise = usual.sum() * (weight**2).sum() / weight.sum()
    chi_square = (dates[:, 0] * (rates - usual).sum(axis=1) ** 2).sum() / noise
    rates += (usual - rates) * _CHANCE_CHI_SQUARE / max(chi_square, _CHANCE_CHI_SQUARE)
    return rates.ravel() / rates.sum()


def _medians(values: FloatArray) -> FloatArray:
    """Of each row's numbers, and NaN without a warning for a row that has none."""
    count, ordered, rows = np.isfinite(values).sum(axis=1), np.sort(values, axis=1), np.arange(len(values))
    return (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2
