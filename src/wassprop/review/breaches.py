"""Alerts for periods: the totals that their forecasts make unlikely, with the rows that make them up."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from wassprop.columns import as_numbers, columns_of, table_of
from wassprop.engines.output import Output
from wassprop.history.payments import Payments
from wassprop.review.breach_reasons import breach_reasons
from wassprop.totals.forecast import RETURN_CHANCE, TotalForecast
from wassprop.totals.sums import recent_totals
from wassprop.totals.table import AccountTotals, Figures, PeriodTotals
from wassprop.transport.amounts import six_digits

COLUMNS = pa.schema({"period": pa.date32(), "rows": pa.string()})

# A spreadsheet's cell holds 32,767 characters.
_MOST_NAMED = 1000


def breach_table(
    accounts: AccountTotals, totals: PeriodTotals, payments: pa.Table, history: Payments, rate: float, schema: pa.Schema
) -> pa.Table:
    """`payments` is the table of the block's rows. `usual` is the forecast's median, given any payment."""
    if not len(at := np.flatnonzero(as_numbers(totals.table["chance"]) < rate)):
        return schema.empty_table()
    table = totals.table.take(at)
    total, count = as_numbers(table["total"]), as_numbers(table["count"])

    def read(forecast: TotalForecast, some: slice) -> Figures:
        return {
            "usual": six_digits(forecast.usual),
            "limit": np.minimum(six_digits(forecast.limit(count[some], rate)), total[some]),
            "usual_count": np.maximum(forecast.count.quantiles([0.5])[:, 0].round(), 1),
            "by_count": forecast.count_chance(count[some]) < forecast.total_chance(total[some]),
        }

    figures = accounts.read(totals.owner[at], totals.periods[at], read)
    rows = np.flatnonzero(np.isin(totals.entry, at))
    told = [name for name in ("file", "row", "counterparty", "amount", "chance") if name in payments.column_names]
    parts = payments.select(told).take(rows).append_column("entry", pa.array(totals.entry[rows]))
    parts = parts.sort_by([(name, "ascending") for name in ("entry", "file", "row")])
    makeups = [list(own) for _, own in groupby(parts.to_pylist(), itemgetter("entry"))]
    period = accounts.model.activity.period
    earlier = recent_totals(history.of_accounts(totals.owner[at]), period)
    columns = columns_of(table) | {
        "rows": list(map(_named, makeups)),
        "amount": total,
        "usual": figures["usual"],
        "limit": figures["limit"],
        "excess": six_digits(total - figures["limit"]),
        "reason": breach_reasons(pa.table(columns_of(table) | figures), makeups, earlier, period, rate),
    }
    return table_of(columns, schema)


def expected_breaches(totals: Output, rate: float) -> float:
    """How many of the listed totals chance alone would make large enough for an alert, were their periods complete.

    The rate is a share of all periods. Only those with a payment are listed, so theirs is higher.
    """
    given = (rate / nw.col("chance_of_any").clip(RETURN_CHANCE)).clip(upper_bound=1)
    return round(totals.query(lambda frame: frame.drop_nulls("chance").select(n=given.sum()))[0][0].as_py() or 0.0, 2)


def _named(places: Sequence[dict[str, Any]]) -> str:
    files = groupby(places[:_MOST_NAMED], itemgetter("file"))
    text = "; ".join(f"{file}: {', '.join(str(place['row']) for place in own)}" for file, own in files)
    return text + (f" and {len(places) - _MOST_NAMED:,} more" if len(places) > _MOST_NAMED else "")
