"""What other accounts pay, as histograms: to an account's counterparties, in its currency, and over time."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr

from wassprop.arrays import FloatArray, IntArray
from wassprop.history.codes import GAP, Index, numbered
from wassprop.history.payments import Payments
from wassprop.history.pools import BOTH, COUNTERPARTY, EVERYONE, KIND
from wassprop.history.price_lists import BINS, PriceList
from wassprop.runs import inverse, representatives
from wassprop.threads import in_parallel

if TYPE_CHECKING:
    from wassprop.history.market import Groups, Market, MarketView

_KNOTS = ndtr(np.linspace(-3, 3.5, BINS + 1))
_FENCE, _LEAST_FENCE = 3, 0.5
_PERIODS, _PRIOR_PAYMENTS = 24, 200
# Each list's pool, and whether it holds the payers' whole histograms.
_LISTS = ((COUNTERPARTY, False), (KIND, False), (BOTH, True), (KIND, True), (EVERYONE, False))


@dataclass(frozen=True)
class Bins:
    """Bins of log amounts in each of the market's currencies. The last currency has no amounts, and is all NaN."""

    knots: FloatArray  # (currencies, BINS + 1)
    spreads: FloatArray  # the standard deviation of a typical account's log amounts
    of_row: IntArray  # of the market's timeline

    @classmethod
    def of(cls, view: "MarketView") -> "Bins":
        scope, payer = view.market.timeline.scope[:-1], view.market.payer
        logs, level = view.comparables.logs[:-1] + view.medians.take(scope), view.comparables.level[:-1]
        knots, spreads = np.full((len(view.medians), BINS + 1), np.nan), np.full(len(view.medians), np.nan)
        of_row = np.zeros(len(scope), dtype=np.intp)
        for currency in range(len(view.medians) - 1):
            part = slice(*np.searchsorted(scope, [currency, currency + 1]))
            owner = numbered(payer[part])
            # A payer far above the others at the same counterparties lends the shape of its amounts, not their size.
            low, high = np.quantile(level[part][representatives(owner)], [0.25, 0.75], method="lower")
            tamed = logs[part] - np.maximum(level[part] - high - max(_FENCE * (high - low), _LEAST_FENCE), 0)
            knots[currency], spreads[currency] = np.quantile(tamed, _KNOTS), _typical_spread(owner, tamed)
            of_row[part] = np.searchsorted(knots[currency, 1:-1], tamed)
        return cls(knots, spreads, of_row)

    def summary(self, counts: FloatArray, currency: IntArray, levels: FloatArray, windows: FloatArray) -> FloatArray:
        """The mean, the standard deviation and the quantiles of histograms. NaN for an empty one.

        Each quantile is the mean over a window of levels on either side, so a flat stretch is crossed gradually.
        """
        knots, total = self.knots.take(currency, axis=0), counts.sum(axis=1, keepdims=True)
        shares, steps = counts / np.where(total > 1e-9, total, np.nan), np.diff(knots)
        middles = knots[:, :-1] + steps / 2
        mean = np.einsum("nb,nb->n", shares, middles)
        variance = np.einsum("nb,nb->n", shares, (middles - mean[:, None]) ** 2)
        below, found = np.cumsum(shares, axis=1) - shares / 2, [mean, np.sqrt(np.maximum(variance, 0))]
        rank, mass, width = (values.astype(np.float32) for values in (below, shares, steps))
        for level, window in zip(levels.tolist(), windows.tolist(), strict=True):
            part = (level - rank) / (mass + 2 * window)
            found.append(knots[:, 0] + np.einsum("nb,nb->n", part.clip(-0.5, 0.5, out=part) + 0.5, width))
        return np.array(found)


@dataclass(frozen=True)
class PriceIndex:
    """How far above the usual log amounts payments were, in some periods with equally many payments."""

    ends: IntArray  # the last time of each period
    values: FloatArray  # (currencies, 1 + periods), the first 0

    @classmethod
    def of(cls, view: "MarketView") -> "PriceIndex":
        market, compared = view.market, view.comparables
        dated = np.flatnonzero(market.payments.timed.take(market.timeline.source[:-1]))
        time = market.payments.time.take(market.timeline.source[dated])
        excess = (compared.logs - compared.usual - compared.level)[dated].clip(-1, 1)
        ends = np.quantile(time if len(dated) else view.latest, np.linspace(0, 1, _PERIODS + 1)[1:], method="lower")
        cell = market.timeline.scope[dated] * (_PERIODS + 1) + np.searchsorted(ends, time) + 1
        size = len(view.medians) * (_PERIODS + 1)
        values = np.bincount(cell, excess, size) / (np.bincount(cell, minlength=size) + _PRIOR_PAYMENTS)
        return cls(ends.astype(np.int64), values.reshape(len(view.medians), -1))

    def at(self, currency: IntArray, time: IntArray) -> FloatArray:
        """That of the last period that was over by then."""
        return self.values[currency, np.searchsorted(self.ends, time, side="right")]


@dataclass(frozen=True)
class Histograms:
    """(accounts, BINS), each without the account's own payments."""

    counterparties: FloatArray  # what others pay its counterparties
    peers: FloatArray  # what those others pay anyone
    others: FloatArray  # what all others pay in its currency
    known: FloatArray  # the share of the first that needed no filling


@dataclass(frozen=True)
class Prices:
    market: "Market"
    bins: Bins
    index: PriceIndex
    lists: dict[tuple[str, bool], PriceList]
    payers: Index

    @classmethod
    def of(cls, market: "Market") -> "Prices":
        bins, unnamed = Bins.of(market.whole), market.timeline.keys.counterparty[:-1] == GAP

        def listed(pool: str, whole: bool) -> PriceList:
            # Payments without a counterparty have only their kind in common.
            group = np.where(unnamed & (pool in (COUNTERPARTY, BOTH)), -1, market.groups[pool])
            return PriceList.of(group, market.size(pool), market.payer, bins.of_row, whole=whole)

        lists = dict(zip(_LISTS, in_parallel(lambda key: listed(*key), _LISTS), strict=True))
        return cls(market, bins, PriceIndex.of(market.whole), lists, Index(market.payments.account))

    @property
    def kind_ranks(self) -> IntArray:
        """How many kinds of payment are commoner than each. Last come those that nobody has made."""
        return inverse(np.argsort(-self.lists[KIND, False].totals, kind="stable"))

    def histograms(self, payments: Payments, groups: "Groups", weight: FloatArray) -> Histograms:
        """From the `groups` of the payments' cells, and the `weight` of each row.

        A counterparty that few others pay is filled up from the kind of payment, and that from the currency.
        """
        accounts, owner = payments.n_accounts, payments.owner.take(payments.cells.row)
        payer, currency = self.payers.find(payments.account), self.market.currencies.find(payments.currency)
        others, _ = self.lists[EVERYONE, False].of_others(currency, payer, np.ones(accounts), np.arange(accounts + 1))
        payer, starts = payer.take(owner), np.searchsorted(owner, np.arange(accounts + 1))
        weight = np.bincount(payments.cells.of_row, weight, len(owner)).astype(float)

        def filled(pool: str, *, whole: bool) -> tuple[FloatArray, FloatArray]:
            narrow, rest = self.lists[pool, whole].of_others(groups[pool], payer, weight, starts)
            wide, rest = self.lists[KIND, whole].of_others(groups[KIND], payer, rest, starts)
            return narrow, narrow + wide + np.bincount(owner, rest, accounts)[:, None] * others

        narrow, counterparties = filled(COUNTERPARTY, whole=False)
        known = narrow.sum(axis=1) / (counterparties.sum(axis=1) + 1e-9)
        return Histograms(counterparties, filled(BOTH, whole=True)[1], others, known)


def _typical_spread(owner: IntArray, logs: FloatArray) -> float:
    counts = np.bincount(owner)
    squares = np.bincount(owner, (logs - (np.bincount(owner, logs) / counts)[owner]) ** 2)
    several = counts > 2
    return float(np.sqrt(np.median(squares[several] / (counts[several] - 1)) if several.any() else logs.var()))
