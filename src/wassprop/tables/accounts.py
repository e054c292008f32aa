"""The account table: what both papers know of each sender."""

from collections.abc import Sequence
from itertools import pairwise

import narwhals as nw

from wassprop.tables.engine import Frame


def account_table(rows: Frame, cuts: Sequence[float] | None = None) -> Frame:
    """One row for each account and currency, in no order.

    With `cuts` (ascending, right-closed) it also summarizes the visible amounts: null where there are none.
    """
    amount = nw.col("amount")
    columns = {
        "n_transactions": nw.len(),
        "n_amounts": amount.count(),
        "n_counterparties": _distinct("counterparty"),
        "n_channels": _distinct("channel"),
        "first_seen": nw.col("time").min(),
        "last_seen": nw.col("time").max(),
        "draw": nw.col("draw").min(),
    }
    if cuts is None:
        return rows.group_by("account", "currency").agg(**columns)
    below = {f"below_{index}": (amount <= float(cut)).cast(nw.Int64).sum() for index, cut in enumerate(cuts)}
    table = rows.group_by("account", "currency").agg(
        **columns, **below, amount_total=amount.sum(), amount_median=amount.median(), amount_std=amount.std(ddof=1)
    )
    count = nw.when(nw.col("n_amounts") > 0).then("n_amounts")
    edges = [nw.lit(0), *map(nw.col, below), nw.col("n_amounts")]
    return table.select(
        "account",
        "currency",
        *columns,
        amount_total=nw.when(nw.col("n_amounts") > 0).then("amount_total"),
        amount_mean=nw.col("amount_total") / count,
        amount_median="amount_median",
        amount_std="amount_std",
        **{f"share_{index}": (high - low) / count for index, (low, high) in enumerate(pairwise(edges), 1)},
    )


def _distinct(name: str) -> nw.Expr:
    """Narwhals counts null as a value, and an empty cell is not one."""
    return (nw.col(name).n_unique() - nw.col(name).is_null().cast(nw.Int64).max()).cast(nw.Int64)
