"""What the network of totals reads: an account's state, turned toward the period that is asked for."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.forecast.totals.activity import Activity, ForecastOrigin
from wassprop.forecast.totals.periods import Period, due_day
from wassprop.forecast.totals.state import PHASES, Parts, parts_of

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


def total_inputs(
    states: FloatArray, periods: IntArray, activity: Activity, origin: ForecastOrigin
) -> tuple[TotalInputs, tuple[str, ...]]:
    """The inputs, with NaN in the columns for what is unknown, and the names of the columns."""
    state, period = parts_of(states), activity.period
    asked, which = np.unique(periods, return_inverse=True)
    lived, days, age = (np.nan_to_num(state[name][0]) for name in ("periods", "days", "age"))
    active = np.nan_to_num(state["active"])
    paid = active[-1] * lived

    # An account without a whole period has only its days to go by.
    busy_days = np.log(np.maximum(period.days * days / np.maximum(age, period.days / 2), 1))
    by_days = np.nan_to_num(np.vstack([state["day_total"], state["day_count"]]) + busy_days)
    means = np.stack([state["total"], state["count"]], axis=1)
    means = np.where(np.isnan(means), by_days, means)
    level = means[1] + (by_days - means[1]) * (0.5 / (1 + paid * paid))
    # Medians of the latest periods pass over a single large one, and so find what recurs.
    latest = [np.where(np.isfinite(state[name]), state[name], level[at]) for at, name in enumerate(_LAGS)]
    ordered = np.sort(latest[0], axis=0)
    median = np.stack([ordered[1:3].mean(axis=0), latest[1].mean(axis=0)])
    anchors = np.stack([means[0], level, median, means[2], level])
    # A few small counts say little, so their anchors stay nearer to the long run.
    anchors[:, 1] = (anchors[:, 1] + means[2, 1]) / 2
    # Small totals widen the spread, but say nothing of how far up totals go. So one bump starts among the largest.
    anchors[-1, 0] = peak = np.fmax(state["peak"][0], level[0])
    own = np.nan_to_num(np.stack([state["total_spread"][:2].mean(axis=0), state["count_spread"][0]]))
    spread = np.where(days > 0, np.sqrt((paid * own**2 + _PRIOR_SPREAD**2) / (paid + 0.5)), _NEW_SPREAD)
    trust = np.minimum(lived, 30)
    rate = (active[1] * trust + 0.5) / (trust + 1)

    def relative(logs: FloatArray, to: int = 0) -> FloatArray:
        return (logs - level[to]).clip(-_FARTHEST, _FARTHEST)

    length = np.log(period.days)
    load, season = np.log(activity.calendar.load(asked) + 0.02)[which], activity.season(asked, origin)[which]
    lags = np.where(np.isinf(state["lag_total"]), np.nan, relative(state["lag_total"]))
    parts = {
        "level": level,
        "size": level[0] - level[1],
        "spread": np.log(spread),
        "odds": (odds := np.log(rate / (1 - rate))),
        "active": state["active"],
        "total": relative(means[:, 0]) / spread[0],
        "count": relative(means[::2, 1], 1) / spread[1],
        "peak": np.stack([relative(peak), (peak - level[0]) / spread[0]]),
        "total_spread": np.log(state["total_spread"] + 0.05),
        "lag_total": np.nan_to_num(np.arcsinh(lags / spread[0])),
        "lag_order": np.arcsinh(relative(ordered) / spread[0]),
        "lag_quiet": np.isinf(state["lag_total"]),
        "lag_count": relative(state["lag_count"], 1),
        "money_rate": relative(state["money_rate"] + length),
        "payment_rate": relative(state["payment_rate"] + length, 1),
        "day_rate": (state["day_rate"] + length).clip(-_FARTHEST),
        "day_total": relative(state["day_total"]),
        "day_spread": state["day_spread"],
        "day_count": state["day_count"],
        "days": np.log1p(days),
        "young": np.stack([days == 0, lived == 0, 1 / (1 + age / period.days), 1 / (1 + paid)]),
        "periods": np.exp(-((lived - np.arange(1, 6)[:, None]) ** 2)),
        "idle": np.log1p(state["idle"]),
        "overdue": np.log1p(state["idle"] * days / (age + 1)),
        "hidden": state["hidden"],
        "ahead": np.log(np.maximum(asked - origin.next, 0) + 1)[which],
        "load": load,
        "season": season,
        "own_season": _own_season(state["season"], period.phase(asked)[which], period),
        **_schedule(state, _due_in(period, asked), which, level[0]),
    }
    blocks = [np.atleast_2d(values) for values in parts.values()]
    names = tuple(f"{name}_{index}" for name, block in zip(parts, blocks, strict=True) for index in range(len(block)))
    busy = _CALENDAR * (load + season)
    # In a busy period, an account that seldom pays is likelier to pay, and one that always does pays more.
    arrays = (np.asarray(values, dtype=np.float32) for values in (odds + busy, anchors + busy * rate, spread))
    return TotalInputs(np.concatenate(blocks, dtype=np.float32), *arrays), names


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


def _schedule(state: Parts, due_in: FloatArray, which: IntArray, level: FloatArray) -> Parts:
    """How surely a monthly payment falls due in the period or next to it, and how large it is."""
    share, day = np.nan_to_num(state["due_share"]), np.nan_to_num(state["due_day"]).astype(int)
    money = np.exp(np.nan_to_num(state["due_total"] - level).clip(-_FARTHEST, _FARTHEST))
    inside, near = share * due_in[:, which, day]
    return {
        "due_share": np.stack([inside.max(axis=0), (inside**2).sum(axis=0), near.max(axis=0), share.mean(axis=0)]),
        "due_total": np.log(np.stack([(inside**2 * money).sum(axis=0), (share**2 * money).sum(axis=0)]) + 0.02),
    }
