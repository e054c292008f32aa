"""Exact counts, sums and extremes of payments, by counterparty and by day."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from wassprop.columns import table_of
from wassprop.engines.blocks import with_plain_text

# Decimals add up alike in any order, as floats do not.
_TOTAL = pa.decimal128(38, 12)
_KEYS = ("account", "currency", "by_day", "counterparty", "day")
_MERGES = {"payments": "sum", "amounts": "sum", "total": "sum", "least": "min", "greatest": "max"}

SUMS = pa.schema(
    {
        "account": pa.string(),
        "currency": pa.string(),
        "by_day": pa.bool_(),
        "counterparty": pa.string(),
        "day": pa.date32(),
    }
    | {"payments": pa.int64(), "amounts": pa.int64(), "total": _TOTAL, "least": pa.float64(), "greatest": pa.float64()}
)
"""Every payment is in two entries: that of its counterparty, and that of its day. `amounts` counts the visible ones."""


def sums_of(rows: pa.Table) -> pa.Table:
    """Of rows with the ledger's columns."""
    rows, n = with_plain_text(rows.select(["account", "currency", "counterparty", "time", "amount"])), len(rows)
    amount = rows["amount"]
    each = {name: rows[name] for name in ("account", "currency")} | {"least": amount, "greatest": amount}
    each |= {"payments": pa.repeat(1, n), "amounts": amount.is_valid(), "total": amount.fill_null(0).cast(_TOTAL)}
    by_counterparty = {"by_day": pa.repeat(False, n), "counterparty": rows["counterparty"]}
    by_day = {"by_day": pa.repeat(True, n), "day": rows["time"]}
    return merged([table_of(each | key, SUMS) for key in (by_counterparty, by_day)])


def merged(tables: Sequence[pa.Table]) -> pa.Table:
    """With one entry for each key, in order."""
    sums = pa.concat_tables(tables).group_by(_KEYS, use_threads=False).aggregate(list(_MERGES.items()))
    return sums.rename_columns(SUMS.names).cast(SUMS).sort_by([(name, "ascending") for name in _KEYS])


def by(sums: pa.Table, key: str) -> pa.Table:
    """The entries of each "counterparty", or of each "day"."""
    return sums.filter(pc.field("by_day") == (key == "day"))
