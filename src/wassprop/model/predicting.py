"""From a block of a later input to its tables of answers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import FloatArray
from wassprop.columns import as_numbers, columns_of, matrix, numbers, positions_in, table_of, taken, unpacked
from wassprop.engines.blocks import Block
from wassprop.history.accounts import Accounts
from wassprop.history.codes import Index
from wassprop.history.payments import account_codes
from wassprop.history.state import History
from wassprop.lazy import lazy
from wassprop.limits.model import LimitModel, Limits
from wassprop.limits.table import limit_columns
from wassprop.model.answering import Answering, Columns, Tables
from wassprop.payments.model import PaymentForecasts
from wassprop.profiles.table import activity
from wassprop.review import change
from wassprop.review.alerts import AlertTable
from wassprop.review.breaches import breach_table
from wassprop.totals.summaries import SUMMARY_NAMES
from wassprop.totals.table import AccountTotals, totals_schema


@dataclass(frozen=True)
class Predicting(Answering):
    """Stored answers for the accounts that the model knows, new ones for the rest, and a forecast of every row.

    No forecast reads an amount of the block, so nothing in it can raise its own limit.
    """

    alert_rate: float
    covered: range = range(0)  # the periods that the input covers in full

    @lazy
    def alerts(self) -> AlertTable:
        return AlertTable(
            self.payment_table, self.model.require_forecaster().payments.network, self.market, self.alert_rate
        )

    def answer(self, block: Block, stored: Tables) -> Tables:
        """`stored` has the model's rows for the block's accounts: their history, profiles and any groups."""
        accounts, history = self.model.accounts(block), History.among(stored)
        columns = self._stored_or_new(accounts, stored["profiles"])
        tables = history.for_explanations().tables
        if self.model.forecaster:
            tables |= self._forecasts(accounts, columns, history, stored)
        elif self.model.scale.money and (unknown := ~columns["known"]).any():
            self._set_limits(columns, self._limits_of_peers(accounts[np.flatnonzero(unknown)].hidden()))
        if self.model.scale.money:
            columns |= self._above(accounts, columns)
        return tables | {"profiles": table_of(columns, self.schemas["profiles"])}

    def _further_schemas(self, schemas: dict[str, pa.Schema]) -> dict[str, pa.Schema]:
        model, fields = self.model, [*schemas["profiles"], ("known", pa.bool_())]
        for name in model.settings.percentile_names if model.scale.money else []:
            fields += [(f"above_{name}", pa.int64()), (f"expected_above_{name}", pa.float64())]
        if not model.forecaster:
            return {"profiles": pa.schema(fields)}
        further = {"profiles": pa.schema([*fields, *change.COLUMNS]), "alerts": self.alerts.schema}
        if model.settings.period:
            further["totals"] = totals_schema(model.settings, model.layout.keys, actual=True)
        return further

    def _stored_or_new(self, accounts: Accounts, known: pa.Table) -> Columns:
        """The profiles. Only the counts and times of a known account are new."""
        places = Index(account_codes(known)[0]).find(accounts.payments.account)
        # An account without rows names no currency of its own, and is known in whichever the model has.
        by_key = positions_in(accounts.table["account"], known["account"].combine_chunks())
        places = np.where((places < 0) & (accounts.n_rows == 0), by_key, places)
        parts, rows = [known], places.copy()
        if len(others := np.flatnonzero(places < 0)):
            new = self._profiles(accounts[others], detailed=np.ones(len(others), dtype=bool))
            parts.append(table_of(new, known.schema))
            rows[others] = len(known) + np.arange(len(others))
        table = pa.concat_tables(parts)
        # In a currency that is new to it, an account still has the attributes that the model knows.
        attributes = table["_attributes"].take(np.where(by_key >= 0, by_key, rows))
        return (
            columns_of(taken(table, rows))
            | activity(accounts.payments)
            | {"known": places >= 0, "_attributes": attributes}
        )

    def _forecasts(self, accounts: Accounts, columns: Columns, history: History, stored: Tables) -> Tables:
        """The tables of forecasts. What they say of whole accounts is added to their `columns`."""
        settings, forecaster = self.model.settings, self.model.require_forecaster()
        earlier, attributes = history.earlier_amounts(accounts.payments), matrix(columns["_attributes"])
        forecasts = forecaster.payments.forecasts(
            accounts.payments, earlier, self.market, attributes, settings.levels, outlined=~columns["known"]
        )
        # A new profile's reason may rest on the block's amounts, which must not decide whether a forecast is reliable.
        trusted = self.model.trusted(accounts, pc.if_else(columns["known"], columns["reason"], None))
        payments = self.payment_table.table(forecasts, trusted)
        alerts = self.alerts.table(forecasts, payments, earlier, history.largest(earlier))
        totals, sums = self._hidden_totals(accounts, forecasts, columns)
        columns |= totals | change.change_columns(forecaster.payments, forecasts)
        tables = {"payments": payments, "alerts": alerts, "hidden": sums}

        if forecaster.totals:
            summaries = unpacked(columns["_total_summary"], len(SUMMARY_NAMES))
            ready = AccountTotals(forecaster.totals, settings, accounts, summaries, attributes, trusted)
            periods = ready.of_input(self.covered, self.schemas["totals"])
            breaches = breach_table(ready, periods, payments, earlier, self.alert_rate, self.alerts.schema)
            tables |= {"totals": periods.table, "alerts": pa.concat_tables([alerts, breaches])}
        new_groups = [] if columns["known"].all() else self._of_unknown(accounts, columns, forecasts)
        if settings.by:
            tables["profiles_by"] = self.groups.merged([self._stored_groups(columns, stored), *new_groups])
        return tables

    def _stored_groups(self, columns: Columns, stored: Tables) -> pa.Table:
        """Those of the block's known accounts, in the currencies that the block has."""
        known = pa.table(columns).filter(columns["known"]).select(self.model.layout.keys)
        return stored["profiles_by"].filter(np.isin(account_codes(stored["profiles_by"])[0], account_codes(known)[0]))

    def _of_unknown(self, accounts: Accounts, columns: Columns, forecasts: PaymentForecasts) -> list[pa.Table]:
        """Set the limits of the accounts that the model does not know, and give their groups if any are asked for.

        Their profiles read the block's amounts. Their limits must not, so their peers are found again without.
        """
        unknown, levels, outlines = ~columns["known"], self.model.settings.levels, forecasts.outlines
        blind = accounts[np.flatnonzero(unknown)].hidden()
        peers = np.empty((len(blind), len(levels)), dtype=np.float32)
        for at, blend, cdf in self.model.profiles.blind(blind):
            peers[at] = blend.peer_logs(cdf, blind.currency[at], levels)
        self._set_limits(columns, self._limits(blind, matrix(columns["_attributes"])[unknown], outlines, peers))
        if not self.model.settings.by:
            return []
        return [self._by_group(blind, columns_of(pa.table(columns).filter(unknown)), outlines)]

    def _limits_of_peers(self, blind: Accounts) -> Limits:
        """Without a forecaster: the percentiles of any graph's peers, for accounts whose amounts are all hidden."""
        settings = self.model.settings
        peers: FloatArray = np.empty((len(blind), len(settings.levels)))
        for at, _, cdf in self.model.profiles.blind(blind):
            peers[at] = self.model.scale.log_quantiles(cdf, blind.currency[at], settings.levels)
        peers[blind.currency < 0] = np.nan
        untrained = LimitModel.untrained(tuple(settings.levels), settings.confidence)
        return untrained.limits(blind.payments, None, np.empty((len(blind), 0)), peers=peers)

    def _set_limits(self, columns: Columns, limits: Limits) -> None:
        """Of the accounts that the model does not know."""
        unknown = pa.array(~columns["known"])
        profiles = {name: columns[name].filter(unknown) for name in ("source", "error_bound", "_amounts")}
        for name, values in limit_columns(limits, profiles, self.model.settings).items():
            columns[name] = pc.replace_with_mask(pa.chunked_array([columns[name].combine_chunks()]), unknown, values)

    def _above(self, accounts: Accounts, columns: Columns) -> Columns:
        """How many amounts exceed each percentile, and how many should."""
        settings, payments, counts = self.model.settings, accounts.payments, {}
        amounts = payments.total(~np.isnan(accounts.amount))
        for name, percentile in zip(settings.percentile_names, settings.percentiles, strict=True):
            limit = as_numbers(columns[name])
            priced = np.where(np.isnan(limit), np.nan, 1)
            counts[f"above_{name}"] = numbers(priced * payments.total(accounts.amount > limit.take(payments.owner)))
            counts[f"expected_above_{name}"] = numbers(priced * amounts * (100 - percentile) / 100)
        return counts
