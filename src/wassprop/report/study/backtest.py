"""The figures and the tables of a backtest."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from wassprop.report.page import Table
from wassprop.report.study import style
from wassprop.report.study.cells import Columns, number_of, percent_of, text_of
from wassprop.report.study.error_figures import FLOOR, column
from wassprop.spelling import money
from wassprop.study.backtest import Backtest
from wassprop.study.backtest_periods import BASELINES, OURS
from wassprop.study.protocol import Protocol
from wassprop.study.summaries import Row

_WHO: Columns = {"Accounts were": text_of("accounts_were"), "Forecast": text_of("method")}


def profiles(backtest: Backtest, protocol: Protocol) -> Figure:
    tail, dates = f"p{protocol.tail_percentile:g}", column(backtest.drift, "date")
    with style.new_figure(2, 2, size=(7.2, 5.0), sharex=True) as (figure, ((error, above), (jumped, drift))):
        _draw(backtest.limits, {"w2": error, f"above_{tail}": above, f"jumped_{tail}": jumped})
        error.plot(dates, column(backtest.drift, "w2_floor"), **FLOOR)
        above.axhline(1 - protocol.tail_percentile / 100, color=style.INK, linewidth=0.8)
        drift.plot(dates, column(backtest.drift, "w1_from_start"), color=style.INK, marker="o", linewidth=1.2)
        for axes in (above, jumped):
            axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        for axes in (error, drift):
            axes.set(ylabel=f"In {protocol.unit}")
        titles = "W2 in the next period", f"Payments above {tail}", f"Limits at {tail} that moved by over a quarter"
        _finish(figure, (*titles, "Drift of all payments, W1"))
    return figure


def forecasts(rows: Sequence[Row], unit: str, protocol: Protocol) -> Figure:
    """Of single payments or of totals, as `unit` says."""
    rows = [row | {"pinball": _pinball(row, protocol)} for row in rows]
    with style.new_figure(1, 2, size=(7.2, 3.2), sharex=True) as (figure, (loss, alerts)):
        _draw(rows, {"pinball": loss})
        periods = _by_date(rows)
        for name, look in (("alerts", {"marker": "o"}), ("baseline_alerts", {"marker": "o", "linestyle": "--"})):
            label, face = (OURS, style.INK) if name == "alerts" else ("baselines", "white")
            alerts.plot(
                column(periods, "date"), column(periods, name), color=style.INK, mfc=face, label=label, lw=1.2, **look
            )
        alerts.plot(column(periods, "date"), column(periods, "expected_alerts"), **FLOOR | {"label": "expected"})
        _finish(figure, (f"Pinball loss of {unit}", f"Alerts at a rate of {protocol.alert_rate:g}"))
        alerts.set_ylim(0, 1.15 * alerts.get_ylim()[1])
        alerts.legend(loc="upper center", ncols=3, columnspacing=1, handlelength=1.8)
    return figure


def _series(rows: Sequence[Row]) -> Iterator[tuple[str, str, list[Row]]]:
    for kind, baseline in BASELINES.items():
        for method in (OURS, baseline):
            if found := [row for row in rows if (row["accounts_were"], row["method"]) == (kind, method)]:
                yield kind, method, found


def _draw(rows: Sequence[Row], panels: dict[str, Any]) -> None:
    for kind, method, found in _series(rows):
        place = list(BASELINES).index(kind)
        look = {"color": style.PALETTE[place], "marker": style.MARKERS[place], "linewidth": 1.2}
        look |= {} if method == OURS else {"linestyle": "--", "markerfacecolor": "white"}
        for name, axes in panels.items():
            axes.plot(column(found, "date"), np.array(column(found, name), float), label=f"{kind}, {method}", **look)


def _finish(figure: Figure, titles: Sequence[str]) -> None:
    for axes, title in zip(figure.axes, titles, strict=True):
        axes.set(title=title, ylim=(0, 1.08 * axes.get_ylim()[1]))
    locator = AutoDateLocator(minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
    figure.axes[0].xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)


def _pinball(row: Row, protocol: Protocol) -> float:
    return float(np.mean([row[f"pinball_{name}"] for name in protocol.model.percentile_names]))


def _mean(rows: Sequence[Row], name: str, weight: str) -> float | None:
    counted = [row for row in rows if row[weight]]
    return float(np.average(column(counted, name), weights=column(counted, weight))) if counted else None


def _pooled(rows: Sequence[Row], unit: str, protocol: Protocol) -> Iterator[tuple[Row, list[Row]]]:
    """What all forecasts have, over all dates; and the rows that it comes from."""
    names = [f"{score}_{name}" for score in ("pinball", "above") for name in protocol.model.percentile_names]
    for _, _, found in _series(rows):
        row = found[0] | {name: _mean(found, name, unit) for name in names} | {"scored": sum(column(found, unit))}
        yield row | {"pinball": _pinball(row, protocol)}, found


def _scores(protocol: Protocol) -> Columns:
    above = {f"Above {name}": percent_of(f"above_{name}") for name in protocol.model.percentile_names[-2:]}
    return _WHO | {"Scored": number_of("scored"), "Pinball": number_of("pinball", 3)} | above


def limit_table(backtest: Backtest, protocol: Protocol) -> Table:
    tail = f"p{protocol.tail_percentile:g}"
    weights = {"w2": "accounts", "w2_floor": "accounts", f"jumped_{tail}": "had_limits"}
    rows = [
        row | {name: _mean(found, name, weight) for name, weight in weights.items()}
        for row, found in _pooled(backtest.limits, "accounts", protocol)
    ]
    more = {"Moved": percent_of(f"jumped_{tail}"), "W2": number_of("w2", 3), "Noise floor": number_of("w2_floor", 3)}
    caption = (
        "Backtest of limits and profiles, by account. The pinball loss is on log amounts, over all percentiles. "
        f"Moved is the share of limits at {tail} that changed by over a quarter since the date before."
    )
    return Table.of(rows, _scores(protocol) | more, caption)


def forecast_table(rows: Sequence[Row], unit: str, protocol: Protocol) -> Table:
    pooled = [
        row | {name: sum(column(found, name)) for name in ("alerts", "expected_alerts")}
        for row, found in _pooled(rows, unit, protocol)
    ]
    alerts = {"Alerts": number_of("alerts"), "Expected": number_of("expected_alerts")}
    return Table.of(pooled, _scores(protocol) | alerts, f"Backtest of {unit}, over all dates.")


def _by_date(rows: Sequence[Row]) -> list[Row]:
    """The alerts of each period, over all kinds of account."""
    periods: dict[Any, Row] = {}
    for row in rows:
        period = periods.setdefault(row["date"], row | {"alerts": 0, "baseline_alerts": 0, "expected_alerts": 0})
        period["alerts" if row["method"] == OURS else "baseline_alerts"] += row["alerts"]
        period["expected_alerts"] += row["expected_alerts"] if row["method"] == OURS else 0
    return list(periods.values())


def period_table(backtest: Backtest) -> Table:
    columns: Columns = {
        "After": lambda row: f"{row['date']:%Y-%m-%d %H:%M}",
        "Up to": lambda row: f"{row['end']:%Y-%m-%d %H:%M}",
        "Payments": number_of("payments"),
        "Alerts": number_of("alerts"),
        "Expected": number_of("expected_alerts"),
        "Median amount": lambda row: money(row["median_amount"]),
        "From new accounts": percent_of("from_new_accounts", 0),
        "W1 from the start": number_of("w1_from_start", 3),
    }
    rows = [alerts | drift for alerts, drift in zip(_by_date(backtest.payments), backtest.drift, strict=True)]
    return Table.of(rows, columns, "Each period's alerts, and the drift of its payments since the first date.")


def score_tables(backtest: Backtest, protocol: Protocol) -> list[Table]:
    units = {"payments": backtest.payments, "totals": backtest.totals}
    return [limit_table(backtest, protocol), *(forecast_table(rows, unit, protocol) for unit, rows in units.items())]
