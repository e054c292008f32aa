"""The forecasts of single payments and of totals against what was paid, and the alerts that they raised."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.columns import as_numbers
from wassprop.history.clock import DAY, times_of
from wassprop.history.periods import Period, hour_of
from wassprop.learning.scores import pinball
from wassprop.study.backtest_periods import OURS, BacktestDate
from wassprop.study.sampling import in_order, owners
from wassprop.study.summaries import Row
from wassprop.transport.amounts import Amounts

# An account's own history of totals goes back this far.
_OWN_PERIODS = 36


def payment_rows(at: BacktestDate, payments: pa.Table) -> list[Row]:
    """From the payments of `predict`. Each counts once. The baseline alerts above its own quantile at the same rate."""
    settings, rate = at.protocol.model, at.protocol.alert_rate
    owner, amounts = owners(payments, at.accounts), as_numbers(payments["amount"])
    ours = np.column_stack([as_numbers(payments[name]) for name in settings.percentile_names])
    own = at.past.quantiles(np.array([*settings.levels, 1 - rate]))[owner]
    forecasts = (ours, as_numbers(payments["chance"]) < rate), (own[:, :-1], amounts > own[:, -1])
    return _rows(at, "payments", owner, np.log(amounts), [(np.log(sizes), alerts) for sizes, alerts in forecasts])


def _rows(
    at: BacktestDate, unit: str, owner: IntArray, truth: FloatArray, forecasts: list[tuple[FloatArray, BoolArray]]
) -> list[Row]:
    """`forecasts` has our percentiles and alerts, and then the baseline's. They and the `truth` are in logs."""
    settings, rows = at.protocol.model, []
    for row, among in at.contests(owner):
        percentiles, alerts = forecasts[row["method"] != OURS]
        gaps = truth[among, None] - percentiles[among]
        row |= {"accounts": len(np.unique(owner[among])), unit: len(gaps)}
        for score, values in (("pinball", pinball(gaps, np.array(settings.levels))), ("above", gaps > 0)):
            row |= zip((f"{score}_{name}" for name in settings.percentile_names), values.mean(axis=0), strict=True)
        rows.append(row | {"alerts": int(alerts[among].sum()), "expected_alerts": at.protocol.alert_rate * len(gaps)})
    return rows


def total_rows(at: BacktestDate, rows: pa.Table, ahead: pa.Table, scored: pa.Table) -> list[Row]:
    """The first period after the date, from the totals of `reconstruct` and `predict`, and all the `rows`.

    An account with a history counts even if it paid nothing, and a new one only if it paid.
    """
    settings, rate = at.protocol.model, at.protocol.alert_rate
    calendar = Period(str(settings.period))
    first = int(calendar.of(hour_of(at.date) // 24)) + 1
    owner, lag = owners(rows, at.accounts), first - calendar.of(times_of(rows["time"]) // DAY)
    recent = (lag >= 0) & (lag <= _OWN_PERIODS)
    totals, age = np.zeros((len(at.accounts), _OWN_PERIODS + 1)), np.zeros(len(at.accounts), dtype=np.int64)
    np.add.at(totals, (owner[recent], lag[recent]), as_numbers(rows["amount"])[recent])
    np.maximum.at(age, owner, lag)
    # Without rounding, a total that recurs could differ from itself by the order of its sum.
    truth, past = totals[:, 0].round(8), totals[:, 1:].round(8)

    levels = np.array([*settings.levels, 1 - rate])
    lived = np.nonzero(np.arange(_OWN_PERIODS) < age[:, None])
    own = Amounts.of(lived[0], past[lived], len(age)).quantiles(levels)
    own[age == 0] = np.quantile(past[past > 0] if past.any() else 0, levels, method="inverted_cdf")
    ahead = in_order(ahead, at.accounts)
    ours = np.column_stack([as_numbers(ahead[f"total_{name}"]) for name in settings.percentile_names])
    scored = scored.filter(pc.field("period") == calendar.dates(np.array([first]))[0])
    forecasts = (ours, as_numbers(in_order(scored, at.accounts)["chance"]) < rate), (own[:, :-1], truth > own[:, -1])

    counted, usual = np.flatnonzero((age > 0) | (truth > 0)), np.median(at.past.amounts.values)
    in_logs = [(np.log1p(sizes[counted] / usual), alerts[counted]) for sizes, alerts in forecasts]
    return _rows(at, "totals", counted, np.log1p(truth[counted] / usual), in_logs)
