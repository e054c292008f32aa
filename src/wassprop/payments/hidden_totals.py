"""What hidden amounts add up to: for each account, each segment and the whole input."""

from dataclasses import dataclass, fields
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray
from wassprop.columns import columns_of, numbers, table_of
from wassprop.engines.engine import Frame
from wassprop.engines.output import Output
from wassprop.history.accounts import Accounts
from wassprop.payments.model import PaymentForecasts
from wassprop.payments.sums import SumErrors, SumMoments
from wassprop.transport.amounts import six_digits

COLUMNS = pa.schema(dict.fromkeys(("hidden_total", "hidden_total_low", "hidden_total_high"), pa.float64()))
_MOMENTS = [field.name for field in fields(SumMoments)]
SUMS = pa.schema(
    {
        "account": pa.string(),
        "currency": pa.string(),
        "segment": pa.string(),
        "unseen": pa.bool_(),
        "unlike": pa.bool_(),
    }
    | {"payments": pa.int64()}
    | dict.fromkeys(_MOMENTS, pa.float64())
)
"""A row for each account with hidden amounts. A segment is `unseen` if none of its amounts is visible."""


def of_accounts(
    accounts: Accounts, forecasts: PaymentForecasts, unlike: BoolArray, errors: SumErrors, confidence: float
) -> tuple[dict[str, Any], pa.Table]:
    """The `COLUMNS` of the accounts' profiles, and their `SUMS`. An account without hidden amounts has a total of zero.

    Those that are `unlike` the observed ones may err together, as an unseen segment does.
    """
    rows, first = accounts.payments.table, pa.array(accounts.payments.starts, mask=accounts.n_rows == 0)
    segment, unseen = (
        rows[name].take(first) if name in rows.column_names else pa.nulls(len(accounts), kind)
        for name, kind in (("segment", pa.string()), ("unseen", pa.bool_()))
    )
    unseen, history = np.asarray(unseen.fill_null(False)), forecasts.n_earlier
    owner, hidden = forecasts.asked.owner, ~forecasts.asked.visible
    alone, pooled = (
        each.moments(owner[hidden], forecasts.mean[hidden], forecasts.deviation[hidden], history, unseen | unlike)
        for each in (errors, errors.pooled())
    )
    figures = (alone.expected, *alone.interval(confidence))
    columns = {name: numbers(six_digits(values)) for name, values in zip(COLUMNS.names, figures, strict=True)}

    counts = np.bincount(owner[hidden], minlength=len(accounts))
    sums = {name: numbers(values) for name, values in vars(pooled).items()} | columns_of(accounts.table)
    sums |= {"segment": segment, "unseen": unseen, "unlike": unlike, "payments": counts}
    return columns, table_of(sums, SUMS).filter(counts > 0)


@dataclass(frozen=True)
class HiddenTotal:
    """Of one currency, in one segment or, where that is None, in all."""

    currency: str
    segment: str | None
    accounts: int
    payments: int
    total: float | None  # None in a currency without any visible amount
    low: float | None
    high: float | None
    unseen: bool
    unlike: int  # accounts that are unlike any observed one, or whose hidden amounts are unlike the visible


def hidden_totals(sums: Output, confidence: float) -> list[HiddenTotal]:
    """Each currency's total and then its segments', the largest first."""

    def by_segment(frame: Frame) -> Frame:
        counted = frame.with_columns(
            nw.col("unlike").cast(nw.Int64), nw.col(*_MOMENTS).fill_null(0), accounts=nw.lit(1)
        )
        return counted.group_by("currency", "segment", "unseen").agg(
            nw.col("accounts", "payments", "unlike", *_MOMENTS).sum()
        )

    parts = sorted(sums.query(by_segment).to_pylist(), key=lambda part: (-part["expected"], part["segment"] or ""))
    totals = []
    for currency in sorted({part["currency"] for part in parts}):
        own = [part for part in parts if part["currency"] == currency]
        totals.append(_total(own, None, confidence))
        totals += [_total([part], part["segment"], confidence) for part in own if part["segment"] is not None]
    return totals


def _total(parts: list[dict[str, Any]], segment: str | None, confidence: float) -> HiddenTotal:
    sums = {name: sum(part[name] for part in parts) for name in ("accounts", "payments", "unlike", *_MOMENTS)}
    moments = SumMoments(*(np.array([sums[name]]) for name in _MOMENTS))
    figures = np.concatenate([moments.expected, *moments.interval(confidence)])
    total, low, high = six_digits(figures).tolist() if sums["expected"] else [None] * 3
    unseen = all(part["unseen"] for part in parts)
    return HiddenTotal(
        parts[0]["currency"], segment, sums["accounts"], sums["payments"], total, low, high, unseen, sums["unlike"]
    )
