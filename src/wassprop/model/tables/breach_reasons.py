"""Why a period's total is unlikely, in plain words: what it is set against, and what it is made of."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray
from wassprop.forecast.totals.mixture import RETURN_CHANCE
from wassprop.forecast.totals.periods import Period
from wassprop.forecast.totals.sums import kept_totals
from wassprop.model.tables.alert_reasons import FEWEST, matched, payee
from wassprop.spelling import counted, money, percent, printable, rarity, times

Row = dict[str, Any]

_MOST_OF_IT, _SELDOM = 0.5, 0.1


def breach_reasons(
    breaches: pa.Table, payments: list[list[Row]], history: pa.Table, period: Period, rate: float
) -> list[str]:
    """`payments` has the rows that make up each breach."""
    keys = tuple(name for name in ("currency", "account") if name in breaches.column_names)
    account, history, owner = matched(breaches, history, keys, "account")
    sums = kept_totals(history, owner, max(account.max(), owner.max(initial=0)) + 1, period)
    reasons = []
    for row, own, at in zip(breaches.to_pylist(), payments, account, strict=True):
        entries = slice(sums.starts[at], sums.starts[at] + sums.n_periods[at])
        number = period.of(np.datetime64(row["period"], "D").astype(np.int64))
        earlier = sums.total[entries][sums.period[entries] < number]
        sentences = _comparison(row, period), _record(row, earlier, period), _makeup(row, own, rate)
        part = "" if row["complete"] else f"The input has only part of that {period}."
        reasons.append(printable(" ".join(filter(None, [*sentences, part]))))
    return reasons


def _comparison(row: Row, period: Period) -> str:
    when = {"day": "on {}", "week": "in the week from {}", "month": "in {:%B %Y}"}[period].format(row["period"])
    total, payments = f"{money(row['total'])} {row.get('currency', '')}".strip(), counted(row["count"], "payment")
    usual = money(row["usual"])
    if row["by_count"]:
        comparison = f"where an active {period} usually has {counted(round(row['usual_count']), 'payment')} for {usual}"
    else:
        comparison = f"{times(row['total'] / row['usual'])} the {usual} expected of an active {period}"
    chance = rarity(row["chance"], "have as many") if row["by_count"] else rarity(row["chance"])
    if (active := max(row["chance_of_any"], RETURN_CHANCE)) < _SELDOM:
        chance += f" That includes a chance of only {percent(active)} that it would pay at all."
    return f"{payments} {when} came to {total}, {comparison}. {chance}"


def _record(row: Row, earlier: FloatArray, period: Period) -> str:
    if len(earlier) < FEWEST:
        return ""
    if as_large := int((earlier >= row["total"]).sum()):
        return f"It paid as much in {as_large:,} of its last {len(earlier):,} active {period}s."
    return f"The largest of its last {len(earlier):,} active {period}s came to {money(earlier.max())}."


def _makeup(row: Row, payments: list[Row], rate: float) -> str:
    """Whether it only repeats alerts for payments, or else where most of the money went."""
    payments = [each for each in payments if each["amount"] is not None]
    alerts = [each["amount"] for each in payments if each["chance"] < rate]
    if alerts and row["total"] - sum(alerts) <= row["limit"]:
        which = "payment that is an alert" if len(alerts) == 1 else f"{len(alerts):,} payments that are alerts"
        return f"Without the {which} too, it is within its limit."
    paid = Counter[str]()
    for each in payments:
        paid[each.get("counterparty") or ""] += each["amount"]
    name, most = paid.most_common(1)[0]
    return (
        f"{percent(most / row['total'])} of it went to {payee(name)}."
        if name and most > _MOST_OF_IT * row["total"]
        else ""
    )
