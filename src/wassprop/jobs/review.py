"""The accounts to review first, each with the payments or totals that its picture shows."""

from collections import Counter
from datetime import datetime

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import IntArray
from wassprop.columns import as_numbers, positions_in
from wassprop.engines.output import Output
from wassprop.history.payments import Payments
from wassprop.history.periods import Period
from wassprop.jobs.record import Record, iso, steady
from wassprop.jobs.reported import present
from wassprop.model.model import Model
from wassprop.totals.sums import recent_totals

_ACCOUNTS, _COSTLIEST = 10, 3
_DRAWN = 80  # payments of each kind
_PERIODS = 24
_RANKS = 8


def review_record(alerts: pa.Table, tables: dict[str, Output], model: Model) -> Record:
    """`alerts` are ranked. An account is listed once, or its burst of alerts would crowd out all others.

    Rare is not always large, so the accounts that are the most money over a limit are listed whatever their rank.
    """
    keys, period = present(tables["alerts"], ["account", "currency"]), model.settings.period
    accounts = list(zip(*(alerts[key].to_pylist() for key in keys), strict=True))
    ranked = list(dict.fromkeys(accounts))
    costliest = list(dict.fromkeys(accounts[at] for at in _by_excess(alerts, model)))[:_COSTLIEST]
    chosen = list(dict.fromkeys([*costliest, *ranked[:_ACCOUNTS]]))[:_ACCOUNTS]
    shown = [dict(zip(keys, account, strict=True)) for account in ranked if account in chosen]
    rows = {
        name: _fetched(tables[name], shown) for name in ("history", "payments", "totals") if name in tables and shown
    }
    cases = [
        key | _case(_of(alerts, key), {name: _of(table, key) for name, table in rows.items()}, period) for key in shown
    ]
    for case in cases:
        case["costliest"] = tuple(case[key] for key in keys) == costliest[0]
    return {"accounts": len(ranked), "excess": _excess(alerts), "cases": cases}


def _by_excess(alerts: pa.Table, model: Model) -> IntArray:
    """The alerts, the largest excess first. Currencies are compared by the sizes of their payments."""
    units, excess = np.median(model.scale.edges, axis=1), as_numbers(alerts["excess"])
    if "currency" in alerts.column_names:
        excess = excess / units[positions_in(alerts["currency"], pa.array(model.scale.currencies))]
    return np.argsort(-excess, kind="stable")


def _fetched(table: Output, shown: list[dict[str, str]]) -> pa.Table:
    columns = present(table, ["account", "currency", "counterparty", "channel", "time", "amount", "period", "total"])
    accounts = [key["account"] for key in shown]
    return table.query(lambda frame: frame.select(columns).filter(nw.col("account").is_in(accounts)))


def _of(table: pa.Table, key: dict[str, str]) -> pa.Table:
    for name, value in key.items():
        table = table.filter(pc.field(name) == value)
    return table


def _excess(alerts: pa.Table) -> dict[str, float]:
    """By how much the payments are over their limits, in each currency. Totals would count that money again."""
    payments, sums = alerts.filter(pc.field("row").is_valid()), dict[str, float]()
    currencies = payments["currency"].to_pylist() if "currency" in payments.column_names else [""] * len(payments)
    for currency, excess in zip(currencies, payments["excess"].to_pylist(), strict=True):
        sums[currency] = sums.get(currency, 0) + excess
    return {currency: steady(sums[currency]) for currency, _ in Counter(currencies).most_common()}


def _case(alerts: pa.Table, rows: dict[str, pa.Table], period: str | None) -> Record:
    """The first alert for a payment, the first for a total and the largest are told. A few more are named by rank."""
    payments, totals = alerts.filter(pc.field("row").is_valid()), alerts.filter(pc.field("row").is_null())
    ranks = [*payments["rank"][:1], *totals["rank"][:1], alerts["rank"][int(np.argmax(alerts["excess"]))]]
    firsts = alerts.filter(pc.field("rank").isin([rank.as_py() for rank in ranks]))
    told = [
        name for name in ("rank", "file", "row", "id", "excess", "reliable", "reason") if name in alerts.column_names
    ]
    others = [rank for rank in alerts["rank"][: _RANKS + 3].to_pylist() if rank not in firsts["rank"].to_pylist()]
    return {
        "alerts": len(alerts),
        "earlier": pc.count(rows["history"]["amount"]).as_py(),
        "told": firsts.select(told).to_pylist(),
        "others": others[:_RANKS],
        "limit": (payments or totals)["limit"][0].as_py(),
        "payments": _payments(payments, rows) if payments else None,
        "totals": None if payments else _totals(totals, rows, Period(str(period))),
    }


def _payments(alerts: pa.Table, rows: dict[str, pa.Table]) -> Record:
    """The alerts, the payments to the `counterparty` of the first, and others, from before and from this input."""
    columns = [name for name in ("time", "amount", "counterparty") if name in alerts.column_names]
    counterparty = alerts["counterparty"][0].as_py() if "counterparty" in columns else None
    same = (pc.field("counterparty") == counterparty) & pc.field("counterparty").is_valid() if counterparty else None
    kinds = {"other": pc.scalar(True)} if same is None else {"other": ~same, "same": same}
    order = [(name, "ascending") for name in columns[:2] if name != "counterparty"]
    earlier, now = (
        rows[name].select(columns).filter(pc.field("amount").is_valid()).sort_by(order)
        for name in ("history", "payments")
    )
    dated = "time" in columns and alerts["time"][0].is_valid
    found: Record = {"counterparty": counterparty, "alerts": _points(alerts[:_DRAWN], dated)}
    if dated:
        # All kinds are drawn from one date on, or the commonest would seem to have started late.
        starts = [pc.min(earlier.filter(among)["time"][-_DRAWN:]).as_py() for among in kinds.values()]
        earlier = earlier.filter(pc.field("time") >= min(filter(None, starts), default=datetime.min))
    for kind, among in kinds.items():
        drawn = [_spread(table.filter(among)) for table in (earlier, now)]
        found[kind] = _points(pa.concat_tables(drawn, promote_options="permissive"), dated)
    return found


def _spread(table: pa.Table) -> pa.Table:
    return table.take(np.linspace(0, len(table) - 1, min(len(table), _DRAWN)).round().astype(np.int64))


def _points(table: pa.Table, dated: bool) -> Record:
    if not dated:
        return {"time": None, "amount": table["amount"].to_pylist()}
    table = table.filter(pc.field("time").is_valid())
    return {"time": list(map(iso, table["time"].to_pylist())), "amount": table["amount"].to_pylist()}


def _totals(alerts: pa.Table, rows: dict[str, pa.Table], period: Period) -> Record:
    """The visible amounts of the last periods with a payment, and whether each is an alert."""
    visible = rows["history"].filter(pc.field("amount").is_valid())
    earlier = recent_totals(Payments.of(visible.sort_by([("time", "ascending"), ("amount", "ascending")])), period)
    sums = dict(zip(period.dates(earlier.period).to_pylist(), earlier.total.tolist(), strict=True))
    sums |= {row["period"]: row["total"] for row in rows["totals"].to_pylist() if row["total"] is not None}
    raised, first = set(alerts["period"].to_pylist()), alerts["period"][0].as_py()
    shown = [start for start in sorted(sums) if start <= first][-_PERIODS:]
    shown += [start for start in sorted(sums) if start > first][: _PERIODS // 2]
    return {
        "period": list(map(iso, shown)),
        "total": [steady(sums[start]) for start in shown],
        "alert": [start in raised for start in shown],
    }
