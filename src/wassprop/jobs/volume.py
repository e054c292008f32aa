"""How much an input holds: its dates, its money, and its payments in a month."""

from datetime import timedelta
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from wassprop.engines.ledger import Ledger
from wassprop.history.periods import Period
from wassprop.history.span import Span
from wassprop.jobs.record import iso, steady

_RECENT_DAYS = 91


def volume(ledger: Ledger) -> dict[str, Any]:
    """`monthly` is the number of visible amounts in a month, at the pace of the last `recent_days`."""
    found: dict[str, Any] = dict.fromkeys(("first", "last", "recent_days", "monthly"))
    if "amount" not in ledger.roles:
        return found | {"currencies": []}
    parts = nw.from_native(ledger.daily, eager_only=True)
    currencies = parts.group_by("currency").agg(nw.col("rows", "money").sum())
    currencies = currencies.sort("rows", "currency", descending=[True, False])
    found["currencies"] = [
        {"currency": currency, "payments": rows, "money": steady(total)}
        for currency, rows, total in zip(currencies["currency"], currencies["rows"], currencies["money"], strict=True)
    ]
    return found | _pace(ledger.days)


def _pace(days: pa.Table) -> dict[str, Any]:
    if (span := Span.of(days)) is None:
        return {}
    first, last = span.first.date(), span.last.date()
    length = min((last - first).days + 1, _RECENT_DAYS)
    rows = days.select(["day", "amounts"]).to_pylist()
    recent = sum(row["amounts"] for row in rows if row["day"] and last - timedelta(length) < row["day"] <= last)
    # Rows without a time are taken to be spread like the others.
    dated, visible = sum(row["amounts"] for row in rows if row["day"]), sum(row["amounts"] for row in rows)
    monthly = recent / length * Period.MONTH.days * visible / dated if dated else None
    return {"first": iso(first), "last": iso(last), "recent_days": length, "monthly": monthly}
