"""The part of a model that forecasts money."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.features.accounts import Accounts
from wassprop.features.codes import as_numbers, positions_in
from wassprop.forecast import attribute_features
from wassprop.forecast.attribute_features import AccountFeatures, AttributeQuantiles
from wassprop.forecast.columns import runs_of
from wassprop.forecast.limits.histories import FORECAST_LEVELS
from wassprop.forecast.limits.model import LimitModel, Limits
from wassprop.forecast.market import Market
from wassprop.forecast.mixture import PaymentMixture
from wassprop.forecast.payments.network import PaymentNetwork
from wassprop.forecast.payments.search import PaymentSearch
from wassprop.forecast.payments.sums import SumErrors
from wassprop.forecast.totals.model import TotalModel
from wassprop.model.columns import matrix
from wassprop.runs import Runs


@dataclass(frozen=True)
class PaymentForecasts:
    """One entry for each asked payment."""

    search: PaymentSearch
    levels: list[float]
    quantiles: FloatArray  # (payments, levels); NaN where a level was not asked for
    chance: FloatArray  # NaN where the amount is hidden
    mean: FloatArray
    deviation: FloatArray
    log_mean: FloatArray
    log_deviation: FloatArray

    def at(self, levels: Sequence[float]) -> FloatArray:
        return self.quantiles[:, [self.levels.index(level) for level in levels]]

    @property
    def familiar(self) -> BoolArray:
        """Whether the account has a history, or anyone has paid the counterparty."""
        pool = self.search.market.pools["market_counterparty"]
        return (self.search.history > 0) | (pool.summaries[0].take(pool.find(self.search.market_keys)[0]) > 0)


@dataclass(frozen=True)
class Forecaster:
    market: Market
    attributes: AttributeQuantiles | None
    network: PaymentNetwork
    sums: SumErrors
    shared_variance: float  # the part of a later payment's normal score that its account's other payments share
    measured: bool  # whether there were enough payments to train the network and to test it
    limits: LimitModel
    totals: TotalModel | None = None

    def attribute_values(self, accounts: Accounts) -> FloatArray:
        """What each account's attributes say. It has no columns if the model reads none."""
        return self.attributes.predict(accounts) if self.attributes else np.empty((len(accounts), 0), dtype=np.float32)

    def features(self, accounts: pa.Array, attribute_values: FloatArray) -> AccountFeatures | None:
        return AccountFeatures(accounts, attribute_features.NAMES, attribute_values) if self.attributes else None

    def features_of(self, profiles: Mapping[str, Any]) -> AccountFeatures | None:
        """From the columns of profiles with their workings."""
        return self.features(profiles["account"].combine_chunks(), matrix(profiles["_attributes"]))

    def account_limits(
        self, accounts: Accounts, profiles: Mapping[str, Any], hidden: FloatArray, lent: FloatArray
    ) -> Limits:
        """`hidden` has the `FORECAST_LEVELS` of the accounts' hidden rows, and `lent` their `Blend.lent_logs`."""
        features = self.features_of(profiles)
        if features and self.attributes and len(new := accounts[np.flatnonzero(accounts.n_rows == 0)]):
            # A new account's limits rest on its attributes alone, and would move with the seed that draws its fold.
            values, at = features.values.copy(), positions_in(new.table["account"].cast(pa.string()), features.accounts)
            values[at] = self.attributes.predict(new, pooled=True)
            features = self.features(features.accounts, values)
        return self.limits.limits(accounts.table, accounts.rows, self.market.prices, features, hidden, lent)

    def payments(
        self,
        asked: pa.Table,
        history: pa.Table,
        features: AccountFeatures | None,
        levels: Sequence[float],
        for_limits: BoolArray | None = None,
    ) -> PaymentForecasts:
        """Forecast rows from the kept history of their accounts. Their own amounts only meet the finished forecasts.

        The rows marked `for_limits` also get the `FORECAST_LEVELS`, which their accounts' limits need.
        """
        search, amounts = PaymentSearch.of(asked, history, self.market, features), as_numbers(asked["amount"])

        # Like rows follow each other in the order of their amounts, and rounding depends on a row's place in a batch.
        # So they share one forecast.
        keys = search.own_keys
        like = runs_of(keys.scope, keys.minute, keys.counterparty, keys.kind, search.facts["has_time"].astype(int))
        starts, wanted = np.flatnonzero(np.diff(like, prepend=-1)), sorted({*levels, *FORECAST_LEVELS})
        runs, chance = _LikeRows(np.diff(starts, append=len(like))), np.full(len(like), np.nan)

        def read(mixture: PaymentMixture, at: IntArray) -> FloatArray:
            if not np.isnan(amounts[rows := runs.entries_of(at)]).all():
                each = mixture if len(rows) == len(at) else mixture.take(np.repeat(np.arange(len(at)), runs.sizes[at]))
                chance[rows] = each.chance(amounts[rows])
            solved = wanted if for_limits is not None and for_limits[starts[at]].any() else list(levels)
            quantiles = np.full((len(wanted), len(at)), np.nan)
            quantiles[list(map(wanted.index, solved))] = mixture.quantiles(solved).T
            return np.vstack([*mixture.moments(), *mixture.log_moments(), quantiles])

        figures = self.network.read(search, starts, read)[:, like] if len(like) else np.empty((4 + len(wanted), 0))
        return PaymentForecasts(search, wanted, figures[4:].T, chance, *figures[:4])


@dataclass(frozen=True)
class _LikeRows(Runs):
    sizes: IntArray

    @property
    def lengths(self) -> IntArray:
        return self.sizes
