"""Alerts: the payments that their forecasts make unlikely."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray
from wassprop.columns import columns_of, table_of
from wassprop.history.market import Market
from wassprop.history.payments import Payments
from wassprop.lazy import lazy
from wassprop.payments.model import PaymentForecasts
from wassprop.payments.network import PaymentNetwork
from wassprop.payments.table import PaymentTable
from wassprop.review import breaches
from wassprop.review.alert_reasons import alert_reasons
from wassprop.transport.amounts import as_money, six_digits

_FIGURES = ("amount", "usual", "limit", "excess", "chance")


@dataclass(frozen=True)
class AlertTable:
    payments: PaymentTable
    network: PaymentNetwork
    market: Market
    rate: float

    @lazy
    def schema(self) -> pa.Schema:
        """Without `rank`, which takes all blocks."""
        roles = [field for field in self.payments.roles if field.name != "amount"]
        figures = [(name, pa.float64()) for name in _FIGURES]
        periods = list(breaches.COLUMNS) if self.payments.settings.period else []
        return pa.schema(
            [*self.payments.place, *roles, *periods, *figures, ("reliable", pa.bool_()), ("reason", pa.string())]
        )

    def table(
        self, forecasts: PaymentForecasts, payments: pa.Table, history: Payments, largest: FloatArray
    ) -> pa.Table:
        """The alerts among some forecasts, whose table is `payments`. `largest` has each account's earlier record."""
        if not len(rows := np.flatnonzero(unlikely := forecasts.chance < self.rate)):
            return self.schema.empty_table()
        quantiles = self.network.read(forecasts.search, rows, lambda each, _: each.quantiles([0.5, 1 - self.rate]).T)
        asked, (median, limit) = forecasts.asked.where(unlikely), as_money(quantiles)
        limit, channeled = np.minimum(limit, asked.amount), "channel" in self.schema.names
        forecast = median, limit, forecasts.chance[rows]
        usual, reasons = alert_reasons(asked, history, self.market.payments, largest, forecast, channeled=channeled)
        figures = {"usual": usual, "limit": limit, "excess": six_digits(asked.amount - limit), "reason": reasons}
        return table_of(columns_of(payments.take(rows)) | figures, self.schema)


def ranked(alerts: pa.Table) -> pa.Table:
    """The least likely first."""
    order = [
        (name, "ascending")
        for name in ("chance", "account", "currency", "period", "file", "row")
        if name in alerts.column_names
    ]
    return alerts.sort_by(order).add_column(0, "rank", pa.array(np.arange(1, len(alerts) + 1)))
