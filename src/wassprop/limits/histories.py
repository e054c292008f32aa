"""What each account's own payments say of its percentiles."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.clock import DAY
from wassprop.history.payments import Payments
from wassprop.history.winsorizing import winsorized
from wassprop.limits.quantiles import SortedLogs, plausible_levels
from wassprop.payments.model import OUTLINE
from wassprop.runs import runs_of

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


def later_amounts(payments: Payments) -> IntArray:
    """How many of its account's amounts come after each row. Rows of one time, or of none, are equally recent.

    Only a newer amount outdates a payment, so all rows of a blank account count alike.
    """
    account, moment = (
        np.cumsum(np.bincount(run, payments.visible)).take(run)
        for run in (payments.owner, runs_of(payments.owner, payments.time))
    )
    return (account - moment).astype(np.int64)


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
    def of(cls, payments: Payments, later: IntArray, outlines: FloatArray | None, rules: LimitRules) -> "OwnAmounts":
        """`outlines` has the `OUTLINE` of the hidden rows' forecasts in money, or NaN, by row of their table."""
        rows, logs, mass = _weighted_logs(payments, outlines)
        visible, everything = (
            payments.total(payments.visible),
            np.bincount(payments.owner[rows], mass, payments.n_accounts),
        )
        some = everything > 0
        owner, later = (np.cumsum(some) - 1).take(payments.owner.take(rows)), later.take(rows)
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
        return cls(visible, np.round(everything - visible) / np.maximum(np.round(everything), 1), *found)


def _weighted_logs(payments: Payments, outlines: FloatArray | None) -> tuple[IntArray, FloatArray, FloatArray]:
    """The row, the log and the mass of each amount, and of each point that stands for a part of a forecast."""
    seen, hidden = np.flatnonzero(payments.visible), np.flatnonzero(~payments.visible)
    amounts = winsorized(payments.owner, payments.logs, np.where(payments.timed, payments.time // DAY, np.nan))[seen]
    forecasts = np.full((len(hidden), len(OUTLINE)), np.nan) if outlines is None else outlines[payments.row[hidden]]
    known = np.isfinite(forecasts).all(axis=1)
    rows = np.concatenate([seen, np.repeat(hidden[known], len(_SCORES))])
    logs = np.concatenate([amounts, _at_scores(np.log(forecasts[known])).ravel()])
    return rows, logs, np.concatenate([np.ones(len(seen)), np.tile(_MASSES, known.sum())])


def _at_scores(forecasts: FloatArray) -> FloatArray:
    """Forecasts at `_SCORES`, as straight lines between their quantiles and beyond them."""
    known = ndtri(OUTLINE)
    left = (np.searchsorted(known, _SCORES) - 1).clip(0, len(known) - 2)
    return forecasts[:, left] + np.diff(forecasts)[:, left] * ((_SCORES - known[left]) / np.diff(known)[left])


def _among(some: BoolArray, values: FloatArray) -> FloatArray:
    if some.all():
        return values
    spread = np.full((*values.shape[:-1], len(some)), np.nan)
    spread[..., some] = values
    return spread
