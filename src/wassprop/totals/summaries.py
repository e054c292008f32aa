"""An account's summary: the few numbers about its past that every forecast of its totals is made from.

Money is in logs of the currency's unit. NaN is unknown, so the summary of a new account is all NaN. Each number is a
sum over the account's own days or periods, under weights that depend on the date alone.
"""

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.history.periods import Period, due_day
from wassprop.totals.activity import Activity, ForecastOrigin
from wassprop.totals.sums import PeriodSums

SPEEDS, LAGS, PHASES, DUES = 3, 4, 12, 4

_SIZES = {
    # Over whole periods, from the latest to all of them. Totals and counts are those of periods with a payment.
    **dict.fromkeys(("active", "total", "total_spread", "count"), SPEEDS),
    **dict.fromkeys(("periods", "count_spread", "peak"), 1),
    **{"lag_total": LAGS, "lag_count": 2, "season": PHASES},
    # Over days, which include the partial periods.
    **dict.fromkeys(("money_rate", "payment_rate", "day_rate"), SPEEDS),
    **dict.fromkeys(("day_total", "day_spread", "day_count", "days", "age", "idle", "hidden"), 1),
    # The days of the month on which it pays most regularly.
    **dict.fromkeys(("due_day", "due_share", "due_total"), DUES),
}
SUMMARY_NAMES = tuple(f"{name}_{index}" for name, size in _SIZES.items() for index in range(size))

_HALF_LIVES = {Period.DAY: (3, 14, 90), Period.WEEK: (2, 8, 52), Period.MONTH: (1.5, 5, 24)}
_DAY_HALF_LIVES = (8, 45, 400)
_SEASON_HALF_LIFE = {Period.DAY: 56, Period.WEEK: 78, Period.MONTH: 18}
_DUE_DAYS = 183
_PAUSES = 2
_PEAK = 4  # the power of a mean that lies near the largest totals
_PROMPT_START = 0.2  # an account's first period is whole if it pays within this much of it

Parts = dict[str, FloatArray]


def parts_of(summaries: FloatArray) -> Parts:
    """Summaries of (accounts, `SUMMARY_NAMES`) as named arrays of (size, accounts)."""
    values = np.ascontiguousarray(summaries.T).astype(np.float32)
    return dict(zip(_SIZES, np.split(values, np.cumsum(list(_SIZES.values()))[:-1]), strict=True))


def summaries_at(days: PeriodSums, activity: Activity, origin: ForecastOrigin) -> FloatArray:
    """The summaries at an origin, from sums by day in units of each currency."""
    days = days.where((days.period >= activity.first_hour // 24) & (days.period < origin.stop)).winsorized()
    first, last = days.ends(missing=origin.stop - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        parts = _over_periods(days, first, activity, origin) | _over_days(days, first, last, activity, origin)
        parts |= _dues(days, first, activity, origin)
    summaries = np.vstack([parts[name] for name in _SIZES], dtype=np.float32).T.astype(np.float16, order="C")
    summaries[days.n_periods == 0] = np.nan
    return summaries


def first_whole_period(period: Period, first_day: IntArray) -> IntArray:
    """For accounts that first pay on these days. One that opens late in a month has not had a quiet month."""
    return period.of(first_day - int(_PROMPT_START * period.days) - 1) + 1


def _over_periods(days: PeriodSums, first_day: IntArray, activity: Activity, origin: ForecastOrigin) -> Parts:
    period, start = activity.period, int(activity.period.of(activity.first_hour // 24))
    numbers = np.arange(start, max(origin.whole, start + 1))
    seen = np.isin(numbers, activity.observed) & (numbers < origin.whole)
    age = (seen.sum() - np.cumsum(seen))[:, None]
    # An account that pays seldom may well have been open for a usual pause or two before its first payment.
    pause = (origin.stop - first_day) / np.maximum(days.n_periods, 1)
    opened = first_day - (_PAUSES * pause).astype(int)
    born = np.maximum(
        np.minimum(first_whole_period(period, first_day), period.of(opened - 1) + 1), period.of(first_day)
    )
    sums = days.by(period)
    sums = sums.where((sums.period >= born[sums.owner]) & (sums.period < origin.whole))
    total, count = np.log(sums.filled), np.log(sums.count)

    weights = seen[:, None] * 0.5 ** (age / np.array([*_HALF_LIVES[period], np.inf]))
    lived = _since(weights, born - start)
    active, *moments = sums.weighted(weights[:, :-1], start, np.ones(len(total)), total, total**2, count, count**2)
    mean, square, mean_count, square_count = (moment / active for moment in moments)

    lags = (seen[:, None] & (age == np.arange(LAGS))).astype(float)
    lag_total, lag_count = np.log(
        sums.weighted(lags, start, sums.filled, sums.count * 1.0) / _since(lags, born - start)
    )
    phases = seen[:, None] * (period.phase(numbers)[:, None] == np.arange(PHASES))
    phases = phases * 0.5 ** (age / _SEASON_HALF_LIFE[period])
    return {
        "active": active / lived[:-1],
        "total": mean,
        "total_spread": _deviation(mean, square),
        "count": mean_count,
        "periods": lived[-1],
        "peak": np.log(sums.weighted(weights[:, 2:3], start, sums.filled**_PEAK)[0] / active[2]) / _PEAK,
        "count_spread": _deviation(mean_count[-1], square_count[-1]),
        "lag_total": lag_total,
        "lag_count": lag_count[:2],
        "season": sums.weighted(phases, start, np.log1p(sums.filled))[0] / _since(phases, born - start),
    }


def _over_days(days: PeriodSums, first: IntArray, last: IntArray, activity: Activity, origin: ForecastOrigin) -> Parts:
    start = activity.first_hour // 24
    exposure = activity.exposure[: origin.stop - start, None]
    # Time stands still in a gap of the data.
    age = exposure.sum() - np.cumsum(exposure)
    weights = 0.5 ** (age[:, None] / np.array(_DAY_HALF_LIVES))
    lived = _since(weights * exposure, first - start) + 1
    total = np.log(days.filled)
    money, payments, active = days.weighted(weights, start, days.filled, days.count * 1.0, np.ones(len(total)))
    moments = days.weighted(weights[:, -1:], start, total, total**2, np.log(days.count), days.borrowed)
    mean, square, count = (moment / active[-1] for moment in moments[:3])
    return {
        "money_rate": np.log(money / lived),
        "payment_rate": np.log(payments / lived),
        "day_rate": np.log(active / lived),
        "day_total": mean,
        "day_spread": _deviation(mean, square),
        "day_count": count,
        "days": days.n_periods.astype(float),
        "age": age[first - start] + 1,
        "idle": age[last - start],
        "hidden": moments[3] / money[-1],
    }


def _dues(days: PeriodSums, first: IntArray, activity: Activity, origin: ForecastOrigin) -> Parts:
    start = max(activity.first_hour // 24, origin.stop - _DUE_DAYS)
    dates, days = np.arange(start, origin.stop), days.where(days.period >= start)
    due, recency = due_day(dates), 0.5 ** ((origin.stop - dates) / 75)
    recency *= activity.exposure[dates - activity.first_hour // 24] > 0
    at, size = days.period - start, 31 * len(first)
    cell, weight = 31 * days.owner + due[at], recency[at]
    paid = np.bincount(cell, weight, size).reshape(-1, 31)
    chances = _since(recency[:, None] * (due[:, None] == np.arange(31)), first - start).T
    # The day is packed under the share, so that one quick sort finds both and breaks ties alike everywhere.
    best = np.sort((1000 * paid / (chances + 0.5)).astype(np.int32) << 5 | np.arange(31, dtype=np.int32))[:, -DUES:].T
    chosen = 31 * np.arange(len(first)) + (best & 31)
    total = np.bincount(cell, weight * np.log(days.filled), size)[chosen] / paid.ravel()[chosen]
    return {"due_day": (best & 31) * 1.0, "due_share": (best >> 5) / 1000, "due_total": total}


def _since(weights: FloatArray, positions: IntArray) -> FloatArray:
    """The sums of the weights from each position on, (sums, positions)."""
    remaining = np.cumsum(np.vstack([weights, 0 * weights[:1]])[::-1], axis=0)[::-1]
    return remaining.T.take(positions, axis=1, mode="clip")


def _deviation(mean: FloatArray, square: FloatArray) -> FloatArray:
    return np.sqrt(np.maximum(square - mean * mean, 0))
