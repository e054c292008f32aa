"""The charts of the reports of `reconstruct` and `predict`, from the content of run.json."""

from math import exp, floor

from wassprop.report.charts import SHARES, Axis, Chart, Plane, Point, by_share, day_number
from wassprop.report.summary import Record
from wassprop.spelling import money, percent

CURVE_COLORS = ("blue", "orange", "green")


def limits(record: Record) -> Chart | None:
    """How many accounts have a limit of each size."""
    bins, name = record["histogram"], record["name"]
    if not bins["from"]:
        return None
    bars = [(low, low * bins["factor"], count) for low, count in zip(bins["from"], bins["accounts"], strict=True)]
    plane = Plane(Axis.of_amounts([bars[0][0], bars[-1][1]], 8), Axis.from_zero(max(bins["accounts"])))
    title = f"Accounts by their {name}" + (f", in {record['currency']}" if record["currency"] else "")
    return Chart(title, plane, [plane.bars("blue", bars)], title)


def examples(cases: list[Record], *, log: bool) -> list[Chart]:
    """True and reconstructed profiles of hidden accounts, beside what no graph gives."""
    # Among few accounts, one can be the example of several ranks.
    cases, charts = list({case["account"]: case for case in cases}.values()), []
    named = {"gray dashed": "baseline", "orange wide": "truth", "blue": "estimate"}
    everyones = [value for case in cases for name in named.values() for value in case[name]]
    for case in cases:
        curves = {color: list(map(exp, case[name])) if log else case[name] for color, name in named.items()}
        values = [value for curve in curves.values() for value in curve]
        plane = Plane(SHARES, Axis.of_amounts(values) if log else Axis.of_classes(everyones))
        marks = [plane.line(color, by_share(curve)) for color, curve in curves.items()]
        title = (f"{case['label'].capitalize()}: " if len(cases) > 1 else "") + f"W2 {case['error']:.2f}"
        charts.append(Chart(f"A true and a reconstructed profile. {title}", plane, marks, title))
    return charts


def calibration(curves: dict[str, list[Point]]) -> Chart:
    """For each kind of account, how often a bound held against how often it should."""

    def shares(values: list[float]) -> Axis:
        low = min(floor(10 * min(values)), 9)
        return Axis(low / 10, 1, [(tenth / 10, percent(tenth / 10)) for tenth in range(low, 11, 1 + (low < 4))])

    levels, held = (list(each) for each in zip(*(point for curve in curves.values() for point in curve), strict=True))
    plane = Plane(shares(levels), shares(levels + held))
    marks = [plane.line("gray dashed", [(plane.x.low, plane.x.low), (1, 1)])]
    for color, curve in zip(CURVE_COLORS, curves.values(), strict=False):
        marks += [plane.line(color, curve), plane.dots(color, curve)]
    title = "Accounts within the bound, against its confidence"
    return Chart(title, plane, marks, title)


def history(case: Record, start: str | None, period: str | None) -> Chart:
    """An account's payments or totals, with its alerts and the limit of the first. The input begins at `start`."""
    return _payments(case["payments"], case["limit"], start) if case["payments"] else _totals(case, str(period))


def _payments(payments: Record, limit: float, start: str | None) -> Chart:
    styles = {"other": "gray", "same": "blue", "alerts": "red wide"}
    kinds = {color: payments[kind] for kind, color in styles.items() if kind in payments}
    amounts = sorted(amount for kind in kinds.values() for amount in kind["amount"])
    if dated := payments["alerts"]["time"] is not None:
        places = {color: list(map(day_number, kind["time"])) for color, kind in kinds.items()}
        x = Axis.of_days([day for days in places.values() for day in days])
    else:
        ranks = {amount: rank for rank, amount in enumerate(dict.fromkeys(amounts))}
        places = {color: [ranks[amount] for amount in kind["amount"]] for color, kind in kinds.items()}
        ticks = [(0, "smallest"), (len(ranks) - 1, "largest")] if len(ranks) > 1 else []
        x = Axis(-0.03 * len(ranks), 1.03 * len(ranks) - 1, ticks)
    plane = Plane(x, Axis.of_amounts([*amounts, limit]))
    shaded = [(min(max(day_number(start), x.low), x.high), x.high, plane.y.high)] if dated and start else []
    marks = [plane.bars("tint", shaded), plane.level("red dashed", limit)]
    marks += [plane.dots(color, zip(places[color], kind["amount"], strict=True)) for color, kind in kinds.items()]
    alt = f"The account's payments, from {money(amounts[0])} to {money(amounts[-1])}, and a limit of {money(limit)}"
    return Chart(alt, plane, marks)


def _totals(case: Record, period: str) -> Chart:
    totals, limit = case["totals"], case["limit"]
    days, half = list(map(day_number, totals["period"])), {"day": 0.45, "week": 3, "month": 13}[period]
    ticks, margin = Axis.of_days(days).ticks, max(1.5 * half, 0.03 * (days[-1] - days[0]))
    # A few bars keep their usual width, and leave room for only one date.
    ticks = ticks if days[-1] - days[0] > 9 * half else ticks[-1:]
    x = Axis(min(days[0] - margin, days[-1] - 12 * half), days[-1] + margin, ticks)
    plane, half = Plane(x, Axis.from_zero(max(*totals["total"], limit))), max(half, (x.high - x.low) / 200)
    rows = list(zip(days, totals["total"], totals["alert"], strict=True))
    marks = [
        plane.bars(color, ((day - half, day + half, total) for day, total, alert in rows if alert == raised))
        for color, raised in (("gray", False), ("red", True))
    ]
    alt = f"The account's total in each {period}, and a limit of {money(limit)}"
    return Chart(alt, plane, [*marks, plane.level("red dashed", limit)], f"Total in each {period}")
