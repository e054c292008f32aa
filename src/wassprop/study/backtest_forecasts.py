"""The forecasts of single payments against what was paid, and the alerts that they raised."""

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.features.codes import as_numbers, positions_in
from wassprop.study.backtest_periods import OURS, BacktestDate
from wassprop.study.summaries import Row


def payment_rows(at: BacktestDate, payments: pa.Table) -> list[Row]:
    """From the payments of `predict`. Each counts once. The baseline alerts above its own quantile at the same rate."""
    settings, rate = at.protocol.model, at.protocol.alert_rate
    owner, amounts = positions_in(payments["account"].cast(pa.string()), at.accounts), as_numbers(payments["amount"])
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
        for score, values in (("pinball", gaps * (np.array(settings.levels) - (gaps < 0))), ("above", gaps > 0)):
            row |= zip((f"{score}_{name}" for name in settings.percentile_names), values.mean(axis=0), strict=True)
        rows.append(row | {"alerts": int(alerts[among].sum()), "expected_alerts": at.protocol.alert_rate * len(gaps)})
    return rows
