"""The table of profiles by group: for each account, its share, class shares and percentiles in each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from wassprop.arrays import FloatArray, IntArray
from wassprop.columns import as_numbers, numbers, table_of
from wassprop.history.accounts import Accounts, currency_positions
from wassprop.history.layout import Layout
from wassprop.history.market import Market
from wassprop.lazy import lazy
from wassprop.limits.grouping import Grouping
from wassprop.limits.groups import GroupLimits, GroupPrices, group_limits
from wassprop.limits.histories import LimitRules
from wassprop.settings import Settings
from wassprop.transport.scale import Scale

_PRIOR_AMOUNTS = 1.0
_ROUNDS = 30


@dataclass(frozen=True)
class GroupTable:
    settings: Settings
    layout: Layout
    scale: Scale

    @lazy
    def _grouping(self) -> Grouping:
        return Grouping.of(self.settings.by, self.layout.roles)

    @lazy
    def _figures(self) -> dict[str, pa.DataType]:
        shares = [f"share_{index + 1}" for index in range(self.scale.n_classes)]
        counts = dict.fromkeys(("n_transactions", "n_amounts"), pa.int64())
        figures = dict.fromkeys(["share", *shares, *self.settings.percentile_names], pa.float64())
        return counts | figures | {"reliable": pa.bool_()}

    @lazy
    def schema(self) -> pa.Schema:
        taken = {*self.layout.keys, *self._figures}
        groups = {f"by_{name}" if name.lower() in taken else name: kind for name, kind in self._grouping.types.items()}
        return pa.schema(dict.fromkeys(self.layout.keys, pa.string()) | groups | self._figures)

    def table(
        self, accounts: Accounts, profiles: dict[str, Any], market: Market, rules: LimitRules, outlines: FloatArray
    ) -> pa.Table:
        """From the columns of the accounts' profiles, and the `outlines` of their hidden rows' forecasts."""
        payments, sources = accounts.payments, self._grouping.columns
        rows = [pa.table({name: some.column(name) for name in sources}) for some in (market.payments, payments)]
        codes, values = self._grouping.codes(rows)
        (theirs, own), groups = np.split(codes, [len(market.payments)]), int(codes.max(initial=0)) + 1
        limits, classes = (
            np.column_stack([as_numbers(profiles[name]) for name in names])
            for names in (self.settings.percentile_names, [name for name in self._figures if name.startswith("share_")])
        )
        found = group_limits(rules, payments, own, limits, GroupPrices.of(market, theirs, groups), outlines)

        entry = np.searchsorted(found.account * groups + found.group, accounts.owner * groups + own)
        counts = self._class_counts(accounts.amount, accounts.currency[accounts.owner], entry, len(found.share))
        usual = self._market_shares(market, theirs, groups)[accounts.currency[found.account], found.group]
        columns = [
            *(accounts.table[name].take(found.account) for name in self.layout.keys),
            *(column.take(found.group) for column in values.values()),
            np.bincount(entry, minlength=len(found.share)),
            np.bincount(entry[payments.visible], minlength=len(found.share)),
            found.share,
            *_raked(counts + _PRIOR_AMOUNTS * usual, found, classes).T,
            *map(numbers, found.percentiles.T),
            profiles["reliable"].take(found.account),
        ]
        return table_of(dict(zip(self.schema.names, columns, strict=True)), self.schema)

    def merged(self, tables: list[pa.Table]) -> pa.Table:
        """In order of key. Each account's groups stay in their order."""
        return pa.concat_tables(tables).sort_by([(name, "ascending") for name in self.layout.keys])

    def _market_shares(self, market: Market, groups: IntArray, count: int) -> FloatArray:
        """(currencies, groups, classes). The last currency stands for an unknown one."""
        payments, currencies = market.payments, len(self.scale.currencies) + 1
        currency = currency_positions(self.scale, payments).take(payments.owner)
        counts = self._class_counts(payments.amount, currency, currency * count + groups, currencies * count)
        return ((counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)).reshape(currencies, count, -1)

    def _class_counts(self, amounts: FloatArray, currency: IntArray, entry: IntArray, entries: int) -> FloatArray:
        scale, seen = self.scale, ~np.isnan(amounts) & (currency >= 0)
        cells = entry[seen] * scale.n_classes + scale.classes(amounts[seen], currency[seen])
        return np.bincount(cells, minlength=entries * scale.n_classes).reshape(entries, scale.n_classes).astype(float)


def _raked(counts: FloatArray, groups: GroupLimits, overall: FloatArray) -> FloatArray:
    """Each group's class shares, by iterative proportional fitting to the account's `overall` ones."""
    entries = np.arange(len(counts))
    mixing = sparse.csr_array((groups.share, (groups.account, entries)), shape=(len(overall), len(entries)))
    shares = counts / counts.sum(axis=1, keepdims=True)
    for _ in range(_ROUNDS):
        shares *= (overall / np.maximum(mixing @ shares, 1e-300))[groups.account]
        shares /= shares.sum(axis=1, keepdims=True)
    return shares
