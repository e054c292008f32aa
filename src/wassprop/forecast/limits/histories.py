"""Accounts and their payments as arrays, and what each account's own payments say of its percentiles."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy.special import ndtr, ndtri

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.features.codes import names_of, positions_in, representatives
from wassprop.forecast.columns import DAY, accounts_of, log_amounts, minutes_of, runs_of
from wassprop.forecast.limits.prices import Prices
from wassprop.forecast.limits.quantiles import SortedLogs, plausible_levels
from wassprop.forecast.winsorizing import winsorized
from wassprop.lazy import lazy

FORECAST_LEVELS = (0.1, 0.5, 0.9, 0.99)
"""The quantiles that are needed of each hidden payment's forecast."""

# A hidden payment counts as this many weighted amounts, at these normal scores of its forecast.
_SCORES = np.array([-2.6, -1.7, -1.05, -0.5, 0, 0.5, 1, 1.45, 1.9, 2.35, 2.8, 3.4])
_MASSES = np.diff(ndtr((_SCORES[1:] + _SCORES[:-1]) / 2), prepend=0, append=1)


@dataclass(frozen=True)
class LimitRules:
    """The constants that limits depend on."""

    levels: tuple[float, ...]  # ascending
    half_lives: tuple[float, float] = (8, 50)  # of a payment's weight in the two recent windows, in later amounts
    smoothing: float = 0.25  # a quantile is the mean over the levels within this times level (1 - level)
    plausible: float = 2.6  # how many standard errors a limit may be from the account's order statistics
    room: float = 1.5  # how far it may pass them, in logs, where the history is too short to bound it
    prior_spread: float = 0.8  # the standard deviation of log amounts, where no market gives one
    prior_amounts: float = 3  # how many amounts that counts for
    graph_amounts: float = 5  # so many amounts of its own halve the weight of an account's peers in the graph
    graph_tail: float = 0.025  # and so does a level with only this share beyond it
    graph_reach: float = 1.0  # the most, in logs, that those peers can move a limit


@dataclass(frozen=True)
class LimitHistories:
    """Rows are in order of `owner`, which is a position among the accounts, and then of time."""

    currency: IntArray  # of each account, in the market's codes
    payer: IntArray  # each account's number in the market, or -1
    owner: IntArray
    minute: IntArray
    logs: FloatArray  # NaN where hidden
    cells: IntArray  # (lists, rows), in the price lists
    forecasts: FloatArray  # (hidden rows, FORECAST_LEVELS): log amounts, or NaN

    @classmethod
    def of(
        cls, accounts: pa.Table, rows: pa.Table, prices: Prices | None, forecasts: FloatArray | None = None
    ) -> "LimitHistories":
        """`rows` are in a block's order, and `accounts`, with their currencies, in the same. Some may have no row."""
        names, runs, logs = names_of(accounts), accounts_of(rows), log_amounts(rows)
        firsts = rows.select(["account", "currency"]).take(representatives(runs))
        owner = positions_in(names_of(firsts), names).astype(np.int64).take(runs)
        if (np.diff(owner, prepend=0) < 0).any():
            raise ValueError("Every row's account must be listed, in the order of the rows.")
        currency: IntArray = np.zeros(len(accounts), dtype=np.int64)
        payer = currency
        cells: IntArray = np.zeros((0, len(rows)), dtype=np.int64)
        if prices is not None:
            currency, payer = prices.codes(accounts, "currency"), positions_in(names, prices.payers).astype(np.int64)
            cells = prices.cells(rows, currency.take(owner))
        if forecasts is None:
            forecasts = np.full((np.isnan(logs).sum(), len(FORECAST_LEVELS)), np.nan)
        return cls(currency, payer, owner, minutes_of(rows), logs, cells, np.log(forecasts, dtype=float))

    def keep(self, rows: BoolArray) -> "LimitHistories":
        """The same accounts, with some of their rows."""
        at, forecasts = np.flatnonzero(rows), self.forecasts[rows[np.isnan(self.logs)]]
        taken = self.owner.take(at), self.minute.take(at), self.logs.take(at), self.cells.take(at, axis=1)
        return LimitHistories(self.currency, self.payer, *taken, forecasts)

    def split(self, parts: list[slice]) -> list["LimitHistories"]:
        """The histories of consecutive ranges of accounts."""
        hidden, found = np.flatnonzero(np.isnan(self.logs)), []
        for part in parts:
            ends = np.searchsorted(self.owner, [part.start, part.stop])
            rows, forecasts = slice(*ends), self.forecasts[slice(*np.searchsorted(hidden, ends))]
            columns = self.owner[rows] - part.start, self.minute[rows], self.logs[rows], self.cells[:, rows]
            found.append(LimitHistories(self.currency[part], self.payer[part], *columns, forecasts))
        return found

    def among(self, accounts: BoolArray) -> "LimitHistories":
        kept = self.keep(accounts.take(self.owner))
        owner = (np.cumsum(accounts) - 1).take(kept.owner)
        return replace(kept, currency=self.currency[accounts], payer=self.payer[accounts], owner=owner)

    def regrouped(self, entry: IntArray, account: IntArray) -> "LimitHistories":
        """Histories in which each row belongs to its `entry`, and each entry is a part of an `account`."""
        order, hidden = np.argsort(entry, kind="stable"), np.isnan(self.logs)
        forecasts = self.forecasts[np.argsort(entry[hidden], kind="stable")]
        taken = entry.take(order), self.minute.take(order), self.logs.take(order), self.cells.take(order, axis=1)
        return LimitHistories(self.currency.take(account), self.payer.take(account), *taken, forecasts)

    def count(self, weights: np.ndarray | None = None) -> FloatArray:
        return np.bincount(self.owner, weights, len(self.payer)).astype(float)

    @lazy
    def later(self) -> IntArray:
        """How many of its account's amounts come after each row. Rows of one time, or of none, are equally recent.

        Only a newer amount outdates a payment, so all rows of a blank account count alike.
        """
        moment, visible = runs_of(self.owner, self.minute), ~np.isnan(self.logs)
        account, at_once = (np.cumsum(np.bincount(codes, visible)).take(codes) for codes in (self.owner, moment))
        return (account - at_once).astype(np.int64)


@dataclass(frozen=True)
class OwnAmounts:
    """Winsorized log amounts, in which a hidden payment counts as its forecast. Accounts are last, and NaN without any.

    The windows are the two recent ones, and all payments.
    """

    visible: FloatArray  # the number of amounts
    forecast: FloatArray  # the share of them all that are forecasts
    quantiles: FloatArray  # (windows, levels, accounts)
    means: FloatArray  # (windows, accounts)
    deviations: FloatArray
    extremes: FloatArray  # (2, accounts)
    bounds: FloatArray  # (2, levels, accounts): the order statistics between which each true quantile lies

    @classmethod
    def of(cls, histories: LimitHistories, rules: LimitRules) -> "OwnAmounts":
        hidden, known = np.isnan(histories.logs), np.isfinite(histories.forecasts).all(axis=1)
        seen, forecast = np.flatnonzero(~hidden), np.flatnonzero(hidden)[known]
        visible, forecasts = (
            np.bincount(histories.owner[at], minlength=len(histories.payer)) for at in (seen, forecast)
        )
        some = visible + forecasts > 0

        rows = np.concatenate([seen, np.repeat(forecast, len(_SCORES))])
        days = np.where(histories.minute > 0, histories.minute // DAY, np.nan)
        amounts = winsorized(histories.owner, histories.logs, days)
        logs = np.concatenate([amounts[seen], _at_scores(histories.forecasts[known]).ravel()])
        mass = np.concatenate([np.ones(len(seen)), np.tile(_MASSES, len(forecast))])
        owner, later = (np.cumsum(some) - 1).take(histories.owner.take(rows)), histories.later.take(rows)
        ordered, levels = SortedLogs.of(owner, logs), np.array(rules.levels)[:, None]
        extremes = ordered.logs.take([ordered.starts[:-1], ordered.starts[1:] - 1])
        excess = logs - extremes[0].take(owner)

        quantiles, means, deviations = [], [], []
        for half_life in (*rules.half_lives, np.inf):
            weights = mass * np.exp2(later * (-1 / half_life))
            window = ordered.weighted(weights)
            total, first, second = (np.bincount(owner, w) for w in (weights, weights * excess, weights * excess**2))
            quantiles.append(window.smooth_quantiles(levels, rules.smoothing))
            means.append(extremes[0] + first / total)
            deviations.append(np.sqrt(np.maximum(second / total - (first / total) ** 2, 0)))
        # What the whole history rules out is still allowed where recent payments show it.
        low, high = map(window.quantiles, plausible_levels(levels, np.maximum(visible[some], 1e-6), rules.plausible))
        widest = [np.min([low, *quantiles[1:]], axis=0), np.max([high, *quantiles], axis=0)]
        found = (_among(some, np.array(values)) for values in (quantiles, means, deviations, extremes, widest))
        return cls(visible.astype(float), forecasts / np.maximum(visible + forecasts, 1), *found)


def _at_scores(forecasts: FloatArray) -> FloatArray:
    """Forecasts at `_SCORES`, as straight lines between their quantiles and beyond them."""
    known = ndtri(FORECAST_LEVELS)
    left = (np.searchsorted(known, _SCORES) - 1).clip(0, len(known) - 2)
    return forecasts[:, left] + np.diff(forecasts)[:, left] * ((_SCORES - known[left]) / np.diff(known)[left])


def _among(some: BoolArray, values: FloatArray) -> FloatArray:
    if some.all():
        return values
    spread = np.full((*values.shape[:-1], len(some)), np.nan)
    spread[..., some] = values
    return spread
