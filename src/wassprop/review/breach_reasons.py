"""Why a period's total is unlikely, in plain words: what it is set against, and what it is made of."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray
from wassprop.history.periods import Period
from wassprop.review.alert_reasons import FEWEST, payee
from wassprop.spelling import counted, money, percent, printable, rarity, times
from wassprop.totals.forecast import RETURN_CHANCE
from wassprop.totals.sums import PeriodSums

Row = dict[str, Any]

_MOST_OF_IT, _SELDOM = 0.5, 0.1
_ROUNDING = 1e-12  # the same amounts add up differently in another order


def breach_reasons(
    breaches: pa.Table, payments: list[list[Row]], sums: PeriodSums, period: Period, rate: float
) -> list[str]:
    """`payments` has the rows that make up each breach, and `sums` the earlier totals of its account."""
    reasons = []
    for at, (row, own) in enumerate(zip(breaches.to_pylist(), payments, strict=True)):
        entries = slice(sums.starts[at], sums.starts[at] + sums.n_periods[at])
        number = period.of(np.datetime64(row["period"], "D").astype(np.int64))
        earlier = sums.total[entries][sums.period[entries] < number]
        visible = [each for each in own if each["amount"] is not None]
        hidden = len(own) - len(visible)
        sentences = _comparison(row, hidden, period), _record(row, earlier, period), _makeup(row, visible, rate)
        part = "" if row["complete"] else f"The input has only part of that {period}."
        reasons.append(printable(" ".join(filter(None, [*sentences, part]))))
    return reasons


def _comparison(row: Row, hidden: int, period: Period) -> str:
    when = {"day": "on {}", "week": "in the week from {}", "month": "in {:%B %Y}"}[period].format(row["period"])
    total, payments = f"{money(row['total'])} {row.get('currency', '')}".strip(), counted(row["count"], "payment")
    total += f" (not counting {counted(hidden, 'hidden amount')})" if hidden else ""
    usual = money(row["usual"])
    if row["by_count"]:
        comparison = f"where {counted(round(row['usual_count']), 'payment')} and a total of {usual} were"
    else:
        comparison = f"{times(row['total'] / row['usual'])} the {usual}"
    chance = rarity(row["chance"], "have as many") if row["by_count"] else rarity(row["chance"])
    if (active := max(row["chance_of_any"], RETURN_CHANCE)) < _SELDOM:
        chance += f" That includes a chance of only {percent(active)} that it would pay at all."
    return f"{payments} {when} came to {total}, {comparison} forecast for an active {period}. {chance}"


def _record(row: Row, earlier: FloatArray, period: Period) -> str:
    if len(earlier) < FEWEST:
        return ""
    if as_large := int((earlier >= row["total"] * (1 - _ROUNDING)).sum()):
        return f"It paid as much in {as_large:,} of its last {len(earlier):,} active {period}s."
    return f"The largest of its last {len(earlier):,} active {period}s came to {money(earlier.max())}."


def _makeup(row: Row, visible: list[Row], rate: float) -> str:
    """Whether it only repeats alerts for payments, or else where most of the money went."""
    unusual = [each["amount"] for each in visible if each["chance"] < rate]
    if unusual and row["count"] == 1:
        return "That payment is unusual by itself."
    if unusual and row["total"] - sum(unusual) <= row["limit"]:
        return f"Without its {counted(len(unusual), 'unusual payment')}, it is within its limit."
    paid = Counter[str]()
    for each in visible:
        paid[each.get("counterparty") or ""] += each["amount"]
    name, most = paid.most_common(1)[0]
    if not name or most <= _MOST_OF_IT * row["total"]:
        return ""
    whole = "that sum" if len(visible) < row["count"] else "it"
    share = whole.capitalize() if len(paid) == 1 else f"{percent(most / row['total'])} of {whole}"
    return f"{share} went to {payee(name)}."
