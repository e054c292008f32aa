"""Alerts: the payments that their forecasts make unlikely."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wassprop.features.codes import as_numbers
from wassprop.forecast.totals.periods import Period
from wassprop.lazy import lazy
from wassprop.model.columns import columns_of, table_of
from wassprop.model.forecaster import PaymentForecasts
from wassprop.model.tables import breaches
from wassprop.model.tables.alert_reasons import alert_reasons
from wassprop.model.tables.payments import PaymentTable
from wassprop.model.tables.totals import PeriodTotals
from wassprop.transport.amounts import as_money, six_digits

_FIGURES = ("amount", "usual", "limit", "excess", "chance")


@dataclass(frozen=True)
class AlertTable:
    payments: PaymentTable
    rate: float

    @lazy
    def schema(self) -> pa.Schema:
        """Without `rank`, which takes all blocks."""
        roles = [field for field in self.payments.roles if field.name != "amount"]
        figures = [(name, pa.float64()) for name in _FIGURES]
        periods = list(breaches.COLUMNS) if self.payments.model.settings.period else []
        return pa.schema(
            [*self.payments.place, *roles, *periods, *figures, ("reliable", pa.bool_()), ("reason", pa.string())]
        )

    def table(self, asked: pa.Table, history: pa.Table, forecasts: PaymentForecasts, payments: pa.Table) -> pa.Table:
        """The alerts among the `asked` rows, whose table is `payments`."""
        forecaster, rows = self.payments.model.require_forecaster(), np.flatnonzero(forecasts.chance < self.rate)
        if not len(rows):
            return self.schema.empty_table()

        quantiles = forecaster.network.read(
            forecasts.search, rows, lambda each, _: each.quantiles([0.5, 1 - self.rate]).T
        )
        asked, payments = asked.take(rows), payments.take(rows)
        amount = as_numbers(asked["amount"])
        median, limit = as_money(quantiles)
        limit = np.minimum(limit, amount)
        earlier, channeled = (history, forecaster.market.rows), "channel" in self.schema.names
        usual, reasons = alert_reasons(asked, *earlier, median, limit, forecasts.chance[rows], channeled=channeled)
        columns = columns_of(payments)
        figures = {"usual": usual, "limit": limit, "excess": six_digits(amount - limit), "reason": reasons}
        return self._filled(columns | figures)

    def of_periods(self, totals: PeriodTotals, payments: pa.Table, history: pa.Table) -> pa.Table:
        period = Period(str(self.payments.model.settings.period))
        columns = breaches.breach_columns(totals, payments, history, period, self.rate)
        return self._filled(columns) if columns else self.schema.empty_table()

    def _filled(self, columns: dict[str, Any]) -> pa.Table:
        """What belongs to the other kind of alert is empty."""
        return table_of(dict.fromkeys(self.schema.names, pa.nulls(len(columns["reason"]))) | columns, self.schema)


def ranked(alerts: pa.Table) -> pa.Table:
    """The least likely first."""
    order = [
        (name, "ascending")
        for name in ("chance", "account", "currency", "period", "file", "row")
        if name in alerts.column_names
    ]
    return alerts.sort_by(order).add_column(0, "rank", pa.array(np.arange(1, len(alerts) + 1)))
