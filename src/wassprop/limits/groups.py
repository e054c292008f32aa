"""Limits for each account and group of its payments, such as a channel.

An account's payments in a group are answered as if they were an account of their own. A thin group is then drawn
toward what others pay in it, at the account's level. Last, all are adjusted so that their mixture nears the account's
own limits, as far as each group's order statistics allow.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from wassprop.arrays import FloatArray, IntArray
from wassprop.history.codes import numbered
from wassprop.history.market import Market
from wassprop.history.payments import Payments
from wassprop.history.price_lists import PriceList
from wassprop.limits.blend import LimitBlend
from wassprop.limits.histories import LimitRules
from wassprop.limits.inputs import LimitInputs, limit_inputs
from wassprop.limits.model import batches_of, to_money
from wassprop.limits.quantiles import half_window
from wassprop.runs import ascending, representatives
from wassprop.threads import in_parallel

_PRIOR_ROWS = 1.0  # what the market's mix of groups counts for
_LIKELY = 0.04  # a group that an account has not used is listed if it would have this share
_PRIOR_AMOUNTS = 3.0
_FEE_PAYERS, _SAME = 5, 1e-6
_ROUNDS, _MOST_STEP = 4, 0.3


@dataclass(frozen=True)
class GroupPrices:
    """What others pay in each of some `groups`. Arrays are (currencies, groups), the last currency being unknown."""

    market: Market
    groups: int
    prices: PriceList
    shares: FloatArray  # of each group in an account's payments, on average over its currency's accounts
    fees: FloatArray  # the log amount if several accounts pay it and no other; else NaN

    @classmethod
    def of(cls, market: Market, group: IntArray, groups: int) -> "GroupPrices":
        """`group` has a number from 0 for each of the market's payments."""
        timeline, payer, size = market.timeline, market.payer, (len(market.currencies) + 1) * groups
        cell, logs = timeline.scope[:-1] * groups + group.take(timeline.source[:-1]), np.log(timeline.amount[:-1])
        shares = np.bincount(cell, 1 / np.bincount(payer)[payer], size).reshape(-1, groups)
        fees = np.full(size, np.nan)
        fees[cell] = logs
        fees[cell[logs != fees[cell]]] = np.nan
        fees[np.bincount(cell[representatives(numbered(cell, payer))], minlength=size) < _FEE_PAYERS] = np.nan
        prices = PriceList.of(cell, size, payer, market.prices.bins.of_row)
        return cls(
            market, groups, prices, shares / shares.sum(axis=1, keepdims=True).clip(1e-9), fees.reshape(-1, groups)
        )

    def likely(self, currency: IntArray, rows: IntArray) -> tuple[IntArray, FloatArray]:
        """The groups that accounts with so many rows may yet use, as pairs of both, and each one's market share."""
        common = np.flatnonzero(self.shares.max(axis=0) >= _LIKELY)
        shares = self.shares[:, common].take(currency, axis=0)
        account, at = np.nonzero(_PRIOR_ROWS * shares >= _LIKELY * (rows[:, None] + _PRIOR_ROWS))
        return account * self.groups + common[at], shares[account, at]

    def quantiles(self, payments: Payments, group: IntArray, rules: LimitRules) -> FloatArray:
        """What others pay in each account's `group`, (levels, accounts)."""
        prices, levels, count = self.market.prices, np.array(rules.levels), payments.n_accounts
        currency, payer = self.market.currencies.find(payments.currency), prices.payers.find(payments.account)
        cell = np.where(currency < 0, -1, currency * self.groups + group)
        counts, _ = self.prices.of_others(cell, payer, np.ones(count), np.arange(count + 1))
        return prices.bins.summary(counts, currency, levels, half_window(levels, rules.smoothing))[2:]

    def fee(self, payments: Payments, group: IntArray) -> FloatArray:
        """The log amount that everyone pays in each account's `group`, if the account has paid no other; else NaN."""
        currency = self.market.currencies.find(payments.currency)
        least, most = self.market.prices.bins.knots.take(currency, axis=0)[:, [0, -1]].T
        fee = np.where(most - least < _SAME, least, self.fees[currency, group])
        return np.where(payments.total(np.abs(payments.logs - fee.take(payments.owner)) > _SAME) == 0, fee, np.nan)


@dataclass(frozen=True)
class GroupLimits:
    """One entry for each account and group, in order of both. An account's shares add up to 1."""

    account: IntArray  # a position among the accounts
    group: IntArray
    share: FloatArray
    percentiles: FloatArray  # (entries, levels), in money


def group_limits(
    rules: LimitRules,
    payments: Payments,
    group: IntArray,
    overall: FloatArray,
    prices: GroupPrices,
    outlines: FloatArray | None = None,
) -> GroupLimits:
    """`group` has a number for each row, as in `prices`, and `overall` is the accounts' `Limits.percentiles`."""

    def answer(part: slice) -> tuple[IntArray, FloatArray, FloatArray]:
        some, first = payments.of_accounts(part), payments.starts[part][:1].sum()
        pairs, share, logs = _answer(rules, some, group[first:][: len(some)], np.log(overall[part]).T, prices, outlines)
        return pairs + part.start * prices.groups, share, to_money(logs).T

    pairs, share, percentiles = map(np.concatenate, zip(*in_parallel(answer, batches_of(payments)), strict=True))
    return GroupLimits(*np.divmod(pairs, prices.groups), share, percentiles)


def _answer(
    rules: LimitRules,
    payments: Payments,
    groups: IntArray,
    overall: FloatArray,
    prices: GroupPrices,
    outlines: FloatArray | None,
) -> tuple[IntArray, FloatArray, FloatArray]:
    likely, prior = prices.likely(prices.market.currencies.find(payments.currency), payments.counts)
    pairs, entry = np.unique(np.append(payments.owner * prices.groups + groups, likely), return_inverse=True)
    account, group = np.divmod(pairs, prices.groups)
    mass = np.bincount(entry, np.append(np.ones(len(groups)), _PRIOR_ROWS * prior), len(pairs))
    share = mass / np.bincount(account, mass).take(account)

    entry, overall = entry[: len(groups)], overall.take(account, axis=1)
    apart = payments.regrouped(ascending(entry), account, np.bincount(entry, minlength=len(pairs)))
    # The learned blend expects whole accounts, which are wider than their groups. Its lessons enter through `overall`.
    inputs = limit_inputs(apart, rules, None, np.empty((len(pairs), 0)), outlines)
    logs = _drawn_toward(prices.quantiles(apart, group, rules), overall, account, inputs, rules)
    logs = _reconciled(logs, overall, account, share, inputs, rules)
    fee = prices.fee(apart, group)
    return pairs, share, np.select([share == 1, np.isfinite(fee)], [overall, fee], logs)


def _drawn_toward(
    others: FloatArray, overall: FloatArray, account: IntArray, inputs: LimitInputs, rules: LimitRules
) -> FloatArray:
    """How far the account is above others in the groups that it uses is taken to hold in its thin ones too."""
    own, evidence = (
        LimitBlend.untrained(rules).terms(inputs).logs,
        inputs.amounts + rules.prior_amounts * inputs.forecast,
    )
    known = np.isfinite(others[0]) * evidence
    excess = np.array([np.bincount(account, known * gap) for gap in np.nan_to_num(own - others)])
    level = excess / (np.bincount(account, known) + 1)
    borrowed = np.where(np.isnan(others), overall, others + level.take(account, axis=1))
    return borrowed + evidence / (evidence + _PRIOR_AMOUNTS) * np.nan_to_num(own - borrowed)


def _reconciled(
    logs: FloatArray, overall: FloatArray, account: IntArray, share: FloatArray, inputs: LimitInputs, rules: LimitRules
) -> FloatArray:
    """Move each account's groups until their mixture nears its `overall` limits."""
    scores = ndtri(rules.levels)[:, None]
    logs = np.maximum.accumulate(logs.clip(*inputs.bounds), axis=0)
    for _ in range(_ROUNDS):
        below = share * ndtr(_along(overall, logs, scores, 1 / inputs.spread))
        mixed = np.array([np.bincount(account, values) for values in below]).take(account, axis=1)
        error = (ndtri(mixed.clip(1e-9, 1 - 1e-9)) - scores).clip(-_MOST_STEP, _MOST_STEP)
        logs = _along(scores + _along(logs, overall, error, 0), scores, logs, inputs.spread)
        logs = np.maximum.accumulate(logs.clip(*inputs.bounds), axis=0)
    return logs


def _along(at: FloatArray, knots: FloatArray, values: FloatArray, slope: FloatArray | float) -> FloatArray:
    """For each column, straight lines through ascending knots, which go on beyond them at this slope."""
    found = values[0] + slope * (np.minimum(at - knots[0], 0) + np.maximum(at - knots[-1], 0))
    for start, run, rise in zip(knots, np.diff(knots, axis=0), np.diff(values, axis=0), strict=False):
        found = found + rise * ((at - start) / (run + 1e-3)).clip(0, 1)
    return found
