"""The table of payments: each row of the input beside its forecast."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from wassprop.arrays import BoolArray
from wassprop.columns import numbers, table_of
from wassprop.engines.ledger import Ledger
from wassprop.history.layout import Layout
from wassprop.lazy import lazy
from wassprop.payments.model import PaymentForecasts
from wassprop.settings import Settings
from wassprop.transport.amounts import as_money, six_digits


@dataclass(frozen=True)
class PaymentTable:
    """The columns that one input's payments get from one model."""

    settings: Settings
    layout: Layout
    files: tuple[str, ...]
    has_id: bool

    @classmethod
    def of(cls, settings: Settings, layout: Layout, ledger: Ledger) -> "PaymentTable":
        return cls(settings, layout, tuple(item["name"] for item in ledger.inputs), "id" in ledger.roles)

    @lazy
    def place(self) -> pa.Schema:
        """The columns that find a row in the user's files."""
        return pa.schema({"file": pa.string(), "row": pa.int64()} | ({"id": pa.string()} if self.has_id else {}))

    @lazy
    def roles(self) -> pa.Schema:
        stored = self.layout.history_schema
        return pa.schema({name: stored.field(column).type for name, column in self.layout.role_columns.items()})

    @lazy
    def schema(self) -> pa.Schema:
        figures = dict.fromkeys([*self.settings.percentile_names, "expected", "chance"], pa.float64())
        return pa.schema([*self.place, *self.roles, *figures.items(), ("reliable", pa.bool_())])

    def table(self, forecasts: PaymentForecasts, trusted: BoolArray) -> pa.Table:
        """Nothing casts doubt on the accounts that are `trusted`."""
        asked = forecasts.asked
        columns = {name: asked.column(column) for name, column in self.layout.role_columns.items()}
        columns |= {name: asked.column(name) for name in self.place.names}
        columns["file"] = pa.array(self.files, pa.string()).take(columns["file"])
        return table_of(columns | forecast_columns(forecasts, trusted, self.settings), self.schema)


def forecast_columns(forecasts: PaymentForecasts, trusted: BoolArray, settings: Settings) -> dict[str, Any]:
    percentiles = map(numbers, as_money(forecasts.quantiles).T)
    return dict(zip(settings.percentile_names, percentiles, strict=True)) | {
        "expected": numbers(six_digits(forecasts.mean)),
        "chance": numbers(forecasts.chance),
        "reliable": forecasts.has_evidence & trusted.take(forecasts.asked.owner),
    }
