"""The table of totals: each account's next period, or the periods of a later input beside their forecasts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.columns import numbers, table_of
from wassprop.history.accounts import Accounts
from wassprop.settings import Settings
from wassprop.totals.forecast import TotalForecast
from wassprop.totals.model import TotalModel
from wassprop.totals.sums import sum_by_period
from wassprop.transport.amounts import six_digits

Figures = dict[str, Any]
Reader = Callable[[TotalForecast, slice], Figures]

_ACTUAL = {"total": pa.float64(), "count": pa.int64(), "chance": pa.float64(), "complete": pa.bool_()}


def totals_schema(settings: Settings, keys: list[str], *, actual: bool) -> pa.Schema:
    names = settings.percentile_names
    forecasts = {f"total_{name}": pa.float64() for name in names} | {f"count_{name}": pa.int64() for name in names}
    means = dict.fromkeys(("expected_total", "expected_count", "chance_of_any"), pa.float64())
    columns = dict.fromkeys(keys, pa.string()) | {"period": pa.date32()} | forecasts | means
    return pa.schema(columns | (_ACTUAL if actual else {}) | {"reliable": pa.bool_()})


@dataclass(frozen=True)
class PeriodTotals:
    """The periods in which the accounts of a block paid. `entry` is each row's place in `table`, or -1."""

    table: pa.Table
    owner: IntArray
    periods: IntArray
    entry: IntArray


@dataclass(frozen=True)
class AccountTotals:
    """Some accounts, ready to have any period forecast. Each array has an entry for each account."""

    model: TotalModel
    settings: Settings
    accounts: Accounts
    summaries: FloatArray
    attributes: FloatArray
    trusted: BoolArray

    def ahead(self, schema: pa.Schema) -> pa.Table:
        """The period after the data."""
        owner = np.arange(len(self.accounts))
        return self._table(owner, np.full(len(owner), self.model.next_period), lambda *_: {}, schema)

    def of_input(self, covered: range, schema: pa.Schema) -> PeriodTotals:
        """The accounts' own payments, in an input that `covered` some periods in full.

        A hidden amount adds nothing to a total, so that a breach is certain. Hidden ones alone make no total.
        """
        sums, entry = sum_by_period(self.accounts.payments, self.model.activity.period)
        complete = np.isin(sums.period, covered)

        def actual(forecast: TotalForecast, at: slice) -> Figures:
            total, count = np.where(sums.total[at] > 0, sums.total[at], np.nan), sums.count[at]
            # Rounding takes away the error of a sum of cents.
            found = {"total": np.where(total > 1, total.round(8), total), "count": count, "complete": complete[at]}
            return found | {"chance": forecast.chance(total, count.astype(float))}

        return PeriodTotals(self._table(sums.owner, sums.period, actual, schema), sums.owner, sums.period, entry)

    def read(self, owner: IntArray, periods: IntArray, figures: Reader) -> Figures:
        """Some figures of the forecasts for pairs of an account and a period, at least one."""
        units = self.model.units.of(self.accounts.payments.currency)
        parts = self.model.read(self.summaries, self.attributes, units, owner, periods, figures)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _table(self, owner: IntArray, periods: IntArray, more: Reader, schema: pa.Schema) -> pa.Table:
        if not len(owner):
            return schema.empty_table()
        figures = self.read(owner, periods, lambda forecast, at: self._forecasts(forecast) | more(forecast, at))
        figures["reliable"] &= self.trusted[owner]
        columns = {name: numbers(values) if values.dtype.kind == "f" else values for name, values in figures.items()}
        columns |= {name: self.accounts.table[name].take(owner) for name in ("account", "currency")}
        return table_of(columns | {"period": self.model.activity.period.dates(periods)}, schema)

    def _forecasts(self, forecast: TotalForecast) -> Figures:
        names, levels = self.settings.percentile_names, self.settings.levels
        figures = dict(zip(("expected_total", "expected_count"), forecast.means(), strict=True))
        figures |= zip((f"total_{name}" for name in names), forecast.total_quantiles(levels).T, strict=True)
        figures |= zip((f"count_{name}" for name in names), forecast.count_quantiles(levels).T, strict=True)
        figures["chance_of_any"] = forecast.active
        return {name: six_digits(values.astype(float)) for name, values in figures.items()} | {
            "reliable": forecast.reliable
        }
