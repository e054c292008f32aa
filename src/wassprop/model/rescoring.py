"""From a block of a later input to its tables of answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import FloatArray
from wassprop.engines.blocks import Block
from wassprop.features.accounts import Accounts
from wassprop.features.codes import as_numbers, names_of, positions_in
from wassprop.forecast.limits.histories import FORECAST_LEVELS
from wassprop.forecast.limits.model import Limits
from wassprop.forecast.totals.model import TotalModel
from wassprop.lazy import lazy
from wassprop.model.answering import Answering, Tables
from wassprop.model.columns import columns_of, numbers, table_of, taken
from wassprop.model.known import Known
from wassprop.model.profiles.answers import activity
from wassprop.model.tables import change
from wassprop.model.tables.alerts import AlertTable
from wassprop.model.tables.limits import blind_limits, lent_limits, limit_columns
from wassprop.model.tables.totals import TotalTable


@dataclass(frozen=True)
class Rescoring(Answering):
    """Stored answers for the accounts that the model knows, new ones for the rest, and a forecast of every row.

    No forecast reads an amount of the block, so nothing in it can raise its own limit.
    """

    known: Known
    alert_rate: float
    covered: range = range(0)  # the periods that the input covers in full

    def _totals(self, model: TotalModel) -> TotalTable:
        return TotalTable(self.model, model, self.covered)

    @lazy
    def alerts(self) -> AlertTable:
        return AlertTable(self.payments, self.alert_rate)

    @property
    def _fields(self) -> list[Any]:
        names = self.model.settings.percentile_names if self.model.scale.money else []
        counts = [
            (kind + name, dtype)
            for name in names
            for kind, dtype in (("above_", pa.int64()), ("expected_above_", pa.float64()))
        ]
        return [*super()._fields, ("known", pa.bool_()), *counts, *(change.COLUMNS if self.model.forecaster else [])]

    @property
    def schemas(self) -> dict[str, pa.Schema]:
        return super().schemas | ({"alerts": self.alerts.schema} if self.model.forecaster else {})

    def answer(self, block: Block) -> Tables:
        model, accounts = self.model, self.model.accounts(block)
        keys = accounts.table["account"].unique()
        columns = self._profiles(accounts, self.known.profiles.of(keys))
        tables: Tables = {}
        if model.forecaster:
            tables = self._scored(accounts, columns, self.known.history.of(keys))
        elif model.scale.money and len(unknown := np.flatnonzero(~columns["known"])):
            self._set_limits(columns, lent_limits(model, accounts[unknown].hidden()))
        if model.scale.money:
            limits = [as_numbers(columns[name]) for name in model.settings.percentile_names]
            columns |= self._above(accounts, np.column_stack(limits))
        return tables | {"profiles": table_of(columns, self.schemas["profiles"])}

    def _scored(self, accounts: Accounts, columns: dict[str, Any], history: pa.Table) -> Tables:
        """The tables of forecasts. What they say of whole accounts is added to their `columns`."""
        forecaster, unknown = self.model.require_forecaster(), ~columns["known"]
        columns["currency"] = columns.get("currency", accounts.table["currency"])
        # A new profile's reason may rest on the block's amounts, which must not decide whether a forecast is reliable.
        stored_reasons = pc.if_else(columns["known"], columns["reason"], None).combine_chunks()
        rows = np.arange(len(accounts.rows))
        forecasts, tables = self._forecast(accounts, columns, rows, history, stored_reasons, unknown)
        columns |= change.change_columns(forecaster, forecasts, accounts.amount, accounts.owner, len(accounts))
        alerts = [self.alerts.table(accounts.rows, history, forecasts, tables["payments"])]
        if self.totals:
            periods = self.totals.of_input(accounts, columns | {"reason": stored_reasons})
            tables["totals"] = periods.table
            alerts.append(self.alerts.of_periods(periods, tables["payments"], history))

        groups = [self.known.groups_of(pa.table(columns).filter(columns["known"]))] if self.groups else []
        if unknown.any():
            # Their profiles read the block's amounts. Their limits must not, so their peers are found again without.
            blind = accounts[np.flatnonzero(unknown)].hidden()
            quantiles = forecasts.at(FORECAST_LEVELS)[unknown[accounts.owner]]
            self._set_limits(columns, blind_limits(self.model, blind, columns, quantiles))
            if self.groups:
                groups.append(self.groups.table(blind, columns_of(pa.table(columns).filter(unknown)), quantiles))
        if self.groups:
            tables["profiles_by"] = self.groups.merged(groups)
        return tables | {"history": history, "alerts": pa.concat_tables(alerts)}

    def _set_limits(self, columns: dict[str, Any], limits: Limits) -> None:
        """Of the accounts that the model does not know."""
        unknown = pa.array(~columns["known"])
        profiles = {name: columns[name].filter(unknown) for name in ("source", "error_bound")}
        for name, values in limit_columns(limits, profiles, self.model.settings).items():
            columns[name] = pc.replace_with_mask(pa.chunked_array([columns[name].combine_chunks()]), unknown, values)

    def _profiles(self, accounts: Accounts, known: pa.Table) -> dict[str, Any]:
        places = positions_in(names_of(accounts.table), names_of(known))
        if self.model.layout.has_currency and (idle := (places < 0) & (accounts.n_rows == 0)).any():
            # An account without rows names no currency of its own, and is known in whichever the model has.
            places = places.copy()
            places[idle] = positions_in(accounts.table["account"].filter(idle), known["account"].combine_chunks())
        parts, rows, others = [known], places.astype(np.int64), np.flatnonzero(places < 0)
        if len(others):
            new, rows[others] = self.model.profiles(accounts[others]), len(known) + np.arange(len(others))
            ranked = "deviation" in new.column_names and new["deviation"].null_count < len(others)
            parts.append(self.known.deviations.fill(new) if ranked else new)
        table = taken(pa.concat_tables(parts), rows)
        return columns_of(table) | activity(accounts) | {"known": places >= 0}

    def _above(self, accounts: Accounts, limits: FloatArray) -> dict[str, pa.Array]:
        """How many amounts exceed each percentile, and how many should."""
        settings, priced = self.model.settings, np.where(np.isnan(limits), np.nan, 1)
        columns: dict[str, pa.Array] = {}
        above = accounts.amounts.above(limits)
        expected = accounts.amounts.counts[:, None] * (100 - np.array(settings.percentiles)) / 100
        for kind, counts in (("above_", above), ("expected_above_", expected)):
            columns |= {
                kind + name: numbers(values)
                for name, values in zip(settings.percentile_names, (counts * priced).T, strict=True)
            }
        return columns
