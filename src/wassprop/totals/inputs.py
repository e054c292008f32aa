"""What the network of totals reads: the summary of an account's past, turned toward the period that is asked for."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.history.periods import Period, due_day
from wassprop.profiles import attribute_quantiles
from wassprop.totals.activity import Activity, ForecastOrigin
from wassprop.totals.summaries import PHASES, Parts, parts_of

BUMPS = 5

_LAGS = ("lag_total", "lag_count")
_PRIOR_SPREAD, _NEW_SPREAD = 0.6, 1.5
_CALENDAR = 0.6  # how much of a period's load and season counts before any training
_FARTHEST = 4  # in logs, from the account's level


@dataclass(frozen=True)
class TotalInputs:
    """Arrays whose last axis is the forecast. Where an axis has two entries, they are the total and the count."""

    columns: FloatArray
    odds: FloatArray  # the log odds of a payment, by the account's own past
    anchors: FloatArray  # (BUMPS, 2, n): the logs that the bumps start from
    spread: FloatArray  # (2, n)


@dataclass(frozen=True)
class _FirstGuess:
    """What an account's own past says of a period with any payment, in logs."""

    means: FloatArray  # (SPEEDS, 2, n)
    level: FloatArray  # (2, n)
    latest: FloatArray  # (LAGS, n): its latest totals, ascending
    anchors: FloatArray
    spread: FloatArray
    paid: FloatArray  # in how many periods
    rate: FloatArray  # the chance of any payment

    @classmethod
    def of(cls, past: Parts, period: Period) -> "_FirstGuess":
        lived, days, age = (np.nan_to_num(past[name][0]) for name in ("periods", "days", "age"))
        active = np.nan_to_num(past["active"])
        paid = active[-1] * lived
        # An account without a whole period has only its days to go by.
        busy_days = np.log(np.maximum(period.days * days / np.maximum(age, period.days / 2), 1))
        by_days = np.nan_to_num(np.vstack([past["day_total"], past["day_count"]]) + busy_days)
        means = np.stack([past["total"], past["count"]], axis=1)
        means = np.where(np.isnan(means), by_days, means)
        level = means[1] + (by_days - means[1]) * (0.5 / (1 + paid * paid))

        # Medians of the latest periods pass over a single large one, and so find what recurs.
        totals, counts = (np.where(np.isfinite(past[name]), past[name], level[at]) for at, name in enumerate(_LAGS))
        latest = np.sort(totals, axis=0)
        anchors = np.stack(
            [means[0], level, np.stack([latest[1:3].mean(axis=0), counts.mean(axis=0)]), means[2], level]
        )
        # A few small counts say little, so their anchors stay nearer to the long run.
        anchors[:, 1] = (anchors[:, 1] + means[2, 1]) / 2
        # Small totals widen the spread, but say nothing of how far up totals go. So one bump starts among the largest.
        anchors[-1, 0] = np.fmax(past["peak"][0], level[0])

        own = np.nan_to_num(np.stack([past["total_spread"][:2].mean(axis=0), past["count_spread"][0]]))
        spread = np.where(days > 0, np.sqrt((paid * own**2 + _PRIOR_SPREAD**2) / (paid + 0.5)), _NEW_SPREAD)
        trust = np.minimum(lived, 30)
        return cls(means, level, latest, anchors, spread, paid, (active[1] * trust + 0.5) / (trust + 1))

    def relative(self, logs: FloatArray, to: int = 0) -> FloatArray:
        """Against the level of the total (0) or of the count (1)."""
        return (logs - self.level[to]).clip(-_FARTHEST, _FARTHEST)


def total_inputs(
    summaries: FloatArray, attributes: FloatArray, periods: IntArray, activity: Activity, origin: ForecastOrigin
) -> tuple[TotalInputs, tuple[str, ...]]:
    """The inputs, with NaN in the columns for what is unknown, and the names of the columns."""
    past, period = parts_of(summaries), activity.period
    guess, (asked, which) = _FirstGuess.of(past, period), np.unique(periods, return_inverse=True)
    load, season = np.log(activity.calendar.load(asked) + 0.02)[which], activity.season(asked, origin)[which]
    parts = _by_period(past, guess) | _by_day(past, guess, period)
    parts |= {
        "ahead": np.log(np.maximum(asked - origin.next, 0) + 1)[which],
        "load": load,
        "season": season,
        "own_season": _own_season(past["season"], period.phase(asked)[which], period),
        **_schedule(past, _due_in(period, asked), which, guess.level[0]),
    }
    blocks = [np.atleast_2d(values) for values in parts.values()]
    names = [f"{name}_{index}" for name, block in zip(parts, blocks, strict=True) for index in range(len(block))]
    columns = np.concatenate([*blocks, attributes.T], dtype=np.float32)
    # In a busy period, an account that seldom pays is likelier to pay, and one that always does pays more.
    busy = _CALENDAR * (load + season)
    arrays = (
        values.astype(np.float32) for values in (parts["odds"] + busy, guess.anchors + busy * guess.rate, guess.spread)
    )
    return TotalInputs(columns, *arrays), (*names, *attribute_quantiles.NAMES[: attributes.shape[1]])


def _by_period(past: Parts, guess: _FirstGuess) -> Parts:
    level, spread, relative, peak = guess.level, guess.spread, guess.relative, guess.anchors[-1, 0]
    lags = np.where(np.isinf(past["lag_total"]), np.nan, relative(past["lag_total"]))
    return {
        "level": level,
        "size": level[0] - level[1],
        "spread": np.log(spread),
        "odds": np.log(guess.rate / (1 - guess.rate)),
        "active": past["active"],
        "total": relative(guess.means[:, 0]) / spread[0],
        "count": relative(guess.means[::2, 1], 1) / spread[1],
        "peak": np.stack([relative(peak), (peak - level[0]) / spread[0]]),
        "total_spread": np.log(past["total_spread"] + 0.05),
        "lag_total": np.nan_to_num(np.arcsinh(lags / spread[0])),
        "lag_order": np.arcsinh(relative(guess.latest) / spread[0]),
        "lag_quiet": np.isinf(past["lag_total"]),
        "lag_count": relative(past["lag_count"], 1),
    }


def _by_day(past: Parts, guess: _FirstGuess, period: Period) -> Parts:
    lived, days, age = (np.nan_to_num(past[name][0]) for name in ("periods", "days", "age"))
    length = np.log(period.days)
    return {
        "money_rate": guess.relative(past["money_rate"] + length),
        "payment_rate": guess.relative(past["payment_rate"] + length, 1),
        "day_rate": (past["day_rate"] + length).clip(-_FARTHEST),
        "day_total": guess.relative(past["day_total"]),
        "day_spread": past["day_spread"],
        "day_count": past["day_count"],
        "days": np.log1p(days),
        "young": np.stack([days == 0, lived == 0, 1 / (1 + age / period.days), 1 / (1 + guess.paid)]),
        "periods": np.exp(-((lived - np.arange(1, 6)[:, None]) ** 2)),
        "idle": np.log1p(past["idle"]),
        "overdue": np.log1p(past["idle"] * days / (age + 1)),
        "hidden": past["hidden"],
    }


def _own_season(season: FloatArray, phase: IntArray, period: Period) -> FloatArray:
    """The account's totals on this weekday, or at this time of the year and of the quarter, against all its others."""
    known = np.isfinite(season)
    usual = np.where(known, season, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    steps = np.array([0] * 3 if period is Period.DAY else [0, 3, 6])[:, None]
    found = np.take_along_axis(season, (phase - steps) % PHASES, axis=0)
    return np.nan_to_num(np.vstack([found - usual, np.log((found[:1] + 0.05) / (usual + 0.05))]))


def _due_in(period: Period, periods: IntArray) -> FloatArray:
    """Which days of the month fall in each period, and which within two days of it: (2, periods, 31)."""
    first, stop = period.first_day(periods)[:, None], period.first_day(periods + 1)[:, None]
    days = first + np.arange(-2, int(period.days) + 3)
    hits = due_day(days)[..., None] == np.arange(31)
    inside = (hits & ((days >= first) & (days < stop))[..., None]).any(axis=1)
    return np.stack([inside, hits.any(axis=1) & ~inside]).astype(np.float32)


def _schedule(past: Parts, due_in: FloatArray, which: IntArray, level: FloatArray) -> Parts:
    """How surely a monthly payment falls due in the period or next to it, and how large it is."""
    share, day = np.nan_to_num(past["due_share"]), np.nan_to_num(past["due_day"]).astype(int)
    money = np.exp(np.nan_to_num(past["due_total"] - level).clip(-_FARTHEST, _FARTHEST))
    inside, near = share * due_in[:, which, day]
    return {
        "due_share": np.stack([inside.max(axis=0), (inside**2).sum(axis=0), near.max(axis=0), share.mean(axis=0)]),
        "due_total": np.log(np.stack([(inside**2 * money).sum(axis=0), (share**2 * money).sum(axis=0)]) + 0.02),
    }
