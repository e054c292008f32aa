"""From a block of accounts to its tables of answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray
from wassprop.columns import lists, matrix, packed, spread_out, table_of
from wassprop.engines.blocks import Block
from wassprop.history.accounts import Accounts
from wassprop.history.market import Market
from wassprop.history.payments import account_codes
from wassprop.history.retention import kept_amounts
from wassprop.history.state import History
from wassprop.lazy import lazy
from wassprop.limits.group_table import GroupTable
from wassprop.limits.model import Limits
from wassprop.limits.table import limit_columns
from wassprop.model.model import Model
from wassprop.payments import hidden_totals
from wassprop.payments.model import PaymentForecasts
from wassprop.payments.table import PaymentTable
from wassprop.profiles.features.traits import traits_of
from wassprop.profiles.table import doubts_amounts
from wassprop.totals.table import AccountTotals, totals_schema

Tables = dict[str, pa.Table]
Columns = dict[str, Any]


@dataclass(frozen=True)
class Answering:
    """What both jobs share. Without a forecaster, a model gives profiles alone."""

    model: Model
    market: Market
    payment_table: PaymentTable
    any_hidden: bool

    @lazy
    def groups(self) -> GroupTable:
        return GroupTable(self.model.settings, self.model.layout, self.model.scale)

    @lazy
    def schemas(self) -> dict[str, pa.Schema]:
        """The tables of the state come with the answers."""
        model, schemas = self.model, History.schemas(self.model.layout)
        hidden = hidden_totals.COLUMNS if model.forecaster and self.any_hidden else []
        schemas["profiles"] = pa.schema([*model.detailed_schema, *hidden])
        if model.forecaster:
            schemas |= {"payments": self.payment_table.schema, "hidden": hidden_totals.SUMS}
        if model.settings.period:
            schemas["totals"] = totals_schema(model.settings, model.layout.keys, actual=False)
        if model.settings.by:
            schemas["profiles_by"] = self.groups.schema
        return schemas | self._further_schemas(schemas)

    def _further_schemas(self, schemas: dict[str, pa.Schema]) -> dict[str, pa.Schema]:
        return {}

    def _profiles(self, accounts: Accounts, detailed: BoolArray) -> Columns:
        """The explanations of the `detailed` accounts are stored. Those of the others are worked out from the state."""
        columns, some = self.model.profiles.columns(accounts, self.model.settings), accounts[np.flatnonzero(detailed)]
        amounts = pa.ListArray.from_arrays(np.append(0, np.cumsum(some.amounts.counts)), some.amounts.values)
        return columns | {
            "_key_hash": accounts.key_hash,
            "_amounts": spread_out(amounts, detailed),
            "_traits": spread_out(traits_of(some, self.model.layout.labels), detailed),
            # A new account's limits rest on its attributes alone, and would move with the seed that draws its fold.
            "_attributes": lists(self.model.attributes(accounts, pooled=accounts.n_rows == 0)),
        }

    def _hidden_totals(
        self, accounts: Accounts, forecasts: PaymentForecasts, columns: Columns
    ) -> tuple[Columns, pa.Table]:
        unlike = doubts_amounts(columns["reason"])
        errors = self.model.require_forecaster().payments.sums
        return hidden_totals.of_accounts(accounts, forecasts, unlike, errors, self.model.settings.confidence)

    def _limits(self, accounts: Accounts, attributes: FloatArray, outlines: FloatArray, peers: FloatArray) -> Limits:
        return self.model.require_forecaster().limits.limits(
            accounts.payments, self.market, attributes, outlines, peers
        )

    def _by_group(self, accounts: Accounts, columns: Columns, outlines: FloatArray) -> pa.Table:
        rules = self.model.require_forecaster().limits.blend.rules
        return self.groups.table(accounts, columns, self.market, rules, outlines)


@dataclass(frozen=True)
class Reconstructing(Answering):
    """Every account's profile, and a forecast of each hidden amount from the visible ones that the model keeps."""

    def answer(self, block: Block) -> Tables:
        accounts = self.model.accounts(block)
        history = History.of(block, accounts.payments, self.model.layout)
        payments = accounts.payments
        partly_dropped = np.isin(payments.account, account_codes(history.dropped)[0])
        columns = self._profiles(accounts, detailed=partly_dropped | (payments.total(~payments.visible) > 0))
        tables = self._forecasts(accounts, columns) if self.model.forecaster else {}
        return history.tables | tables | {"profiles": table_of(columns, self.schemas["profiles"])}

    def _forecasts(self, accounts: Accounts, columns: Columns) -> Tables:
        """The tables of forecasts. What they say of whole accounts is added to their `columns`."""
        settings, forecaster, payments = self.model.settings, self.model.require_forecaster(), accounts.payments
        attributes, trusted = matrix(columns["_attributes"]), self.model.trusted(accounts, columns["reason"])
        hidden = payments.where(~payments.visible)
        history = kept_amounts(payments.where(hidden.counts.take(payments.owner) > 0))
        forecasts = forecaster.payments.forecasts(hidden, history, self.market, attributes, settings.levels, True)
        totals, sums = self._hidden_totals(accounts, forecasts, columns)
        tables = {"payments": self.payment_table.table(forecasts, trusted), "hidden": sums}

        outlines = forecasts.outlines
        limits = self._limits(accounts, attributes, outlines, matrix(columns["_peer_logs"]))
        columns |= totals | limit_columns(limits, columns, settings)
        if forecaster.totals:
            summaries = forecaster.totals.summaries(payments, forecasts.by_table_row(forecasts.mean))
            columns["_total_summary"] = packed(summaries)
            ready = AccountTotals(forecaster.totals, settings, accounts, summaries, attributes, trusted)
            tables["totals"] = ready.ahead(self.schemas["totals"])
        if settings.by:
            tables["profiles_by"] = self._by_group(accounts, columns, outlines)
        return tables
