"""The forecasts of some payments, from their accounts' kept history and the market."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.market import Market
from wassprop.history.payments import Payments
from wassprop.history.pools import COUNTERPARTY
from wassprop.learning.distribution import Distribution
from wassprop.payments.network import PaymentNetwork
from wassprop.payments.search import PaymentSearch
from wassprop.payments.sums import SumErrors
from wassprop.runs import changes, spans

OUTLINE = (0.1, 0.5, 0.9, 0.99)
"""The levels at which a hidden payment's forecast stands in for its amount, in its account's limits."""


@dataclass(frozen=True)
class PaymentForecasts:
    """One entry for each of the `asked` payments."""

    asked: Payments
    search: PaymentSearch
    has_evidence: BoolArray  # whether the network was tested, and the account or the counterparty has been seen
    quantiles: FloatArray  # (payments, levels)
    outline: FloatArray  # (payments, OUTLINE); NaN where it was not asked for
    chance: FloatArray  # NaN where the amount is hidden
    mean: FloatArray
    deviation: FloatArray
    log_mean: FloatArray
    log_deviation: FloatArray

    @property
    def n_earlier(self) -> IntArray:
        """How many earlier amounts each account has, if any of its payments was asked for."""
        counts = np.zeros(self.asked.n_accounts, dtype=np.int64)
        counts[self.asked.owner] = self.search.n_earlier
        return counts

    @property
    def outlines(self) -> FloatArray:
        return self.by_table_row(self.outline)

    def by_table_row(self, values: FloatArray) -> FloatArray:
        """Values of the asked payments at their rows of the table that they came from, and NaN elsewhere."""
        spread = np.full((len(self.asked.table), *values.shape[1:]), np.nan)
        spread[self.asked.row] = values
        return spread


@dataclass(frozen=True)
class PaymentModel:
    network: PaymentNetwork
    sums: SumErrors
    shared_variance: float  # the mean of an account's n later normal scores has the variance shared + (1 - shared) / n
    measured: bool  # whether there were enough payments to train the network and to test it

    def forecasts(
        self,
        asked: Payments,
        history: Payments,
        market: Market,
        attributes: FloatArray,
        levels: Sequence[float],
        outlined: BoolArray | bool = False,
    ) -> PaymentForecasts:
        """The asked amounts only meet the finished forecasts. The accounts marked `outlined` get an `outline`."""
        search, chance = PaymentSearch.of(asked, history, market.whole, attributes), np.full(len(asked), np.nan)
        # Like rows follow each other in the order of their amounts, and rounding depends on a row's place in a batch.
        # So they share one forecast.
        firsts = np.flatnonzero(changes(asked.owner, asked.timed, search.keys.minute, asked.counterparty, asked.kind))
        sizes, outlined = np.diff(firsts, append=len(asked)), np.broadcast_to(outlined, asked.n_accounts)

        def read(forecast: Distribution, at: IntArray) -> FloatArray:
            if asked.visible[rows := spans(firsts[at], sizes[at])].any():
                each = forecast if len(rows) == len(at) else forecast.take(np.repeat(np.arange(len(at)), sizes[at]))
                chance[rows] = each.chance(asked.amount[rows])
            outline, some = np.full((len(at), len(OUTLINE)), np.nan), np.flatnonzero(outlined[asked.owner[firsts[at]]])
            outline[some] = forecast.take(some).quantiles(OUTLINE)
            return np.vstack([*forecast.moments(), *forecast.log_moments(), outline.T, forecast.quantiles(levels).T])

        ends = np.cumsum([4, len(OUTLINE), len(levels)])
        found = self.network.read(search, firsts, read) if len(asked) else np.empty((ends[-1], 0))
        moments, outline, quantiles = np.split(np.repeat(found, sizes, axis=1), ends[:-1])
        has_evidence = self.measured & ((search.n_earlier > 0) | (search.market.groups[COUNTERPARTY] >= 0))
        return PaymentForecasts(asked, search, has_evidence, quantiles.T, outline.T, chance, *moments)
