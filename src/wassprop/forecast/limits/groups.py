"""Limits for each account and group of its payments, such as a channel.

An account's payments in a group are answered as if they were an account of their own. A thin group is then drawn
toward what others pay in it, at the account's level. Last, all are adjusted so that their mixture nears the account's
own limits, as far as each group's order statistics allow.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import ndtr, ndtri

from wassprop.arrays import FloatArray, IntArray
from wassprop.forecast.limits.blend import LimitBlend
from wassprop.forecast.limits.histories import LimitHistories, LimitRules
from wassprop.forecast.limits.inputs import limit_inputs
from wassprop.forecast.limits.model import batches_of, money
from wassprop.forecast.limits.price_lists import PriceList
from wassprop.forecast.limits.prices import Prices
from wassprop.threads import in_parallel

MOST_GROUPS = 2**20

_PRIOR_ROWS = 1.0  # what the market's mix of groups counts for
_LIKELY = 0.04  # a group that an account has not used is listed if it would have this share
_PRIOR_AMOUNTS = 3.0
_FEE_PAYERS, _SAME = 5, 1e-6
_ROUNDS, _MOST_STEP = 4, 0.3


@dataclass(frozen=True)
class GroupPrices:
    """What others pay in each group. Made for each block, whose own groups take part in the numbering."""

    prices: Prices
    groups: PriceList
    shares: FloatArray  # of each group in an account's payments, on average over its currency's accounts
    fees: FloatArray  # for each cell of `groups`, the log amount if several accounts pay it and no other; else NaN

    @classmethod
    def of(cls, prices: Prices, groups: IntArray) -> "GroupPrices":
        """`groups` has a code from 0 to under `MOST_GROUPS` for each row of the market."""
        currency, payer, bins = prices.payments
        key = currency * MOST_GROUPS + groups
        found = PriceList.of(key, payer, bins)
        cell, theirs, payments = found.cells(key), found.keys[:-1] // MOST_GROUPS, prices.market.payments
        payers = np.bincount(cell, 1 / np.bincount(payer)[payer])
        fees, paid, logs = np.full(len(found.keys), np.nan), cell[payments.source[:-1]], np.log(payments.amounts[:-1])
        fees[paid] = logs
        fees[paid[logs != fees[paid]]] = np.nan
        fees[np.bincount(found.pairs[:-1] % len(fees), minlength=len(fees)) < _FEE_PAYERS] = np.nan
        return cls(prices, found, payers / np.bincount(theirs, payers)[theirs], fees)

    def likely(self, currency: IntArray, rows: FloatArray) -> tuple[IntArray, FloatArray]:
        """The groups that accounts with so many rows may yet use, as pairs of both, and each one's market share."""
        theirs, group = np.divmod(self.groups.keys[:-1], MOST_GROUPS)
        common = np.flatnonzero(self.shares >= _LIKELY)
        account, at = np.nonzero(
            (currency[:, None] == theirs[common])
            & (_PRIOR_ROWS * self.shares[common] >= _LIKELY * (rows[:, None] + _PRIOR_ROWS))
        )
        return account * MOST_GROUPS + group[common][at], self.shares[common][at]


@dataclass(frozen=True)
class GroupLimits:
    """One entry for each account and group, in order of both. An account's shares add up to 1."""

    account: IntArray  # a position among the accounts
    group: IntArray
    share: FloatArray
    percentiles: FloatArray  # (entries, levels), in money


def group_limits(
    rules: LimitRules,
    accounts: pa.Table,
    rows: pa.Table,
    groups: IntArray,
    overall: FloatArray,
    prices: GroupPrices,
    forecasts: FloatArray | None = None,
) -> GroupLimits:
    """`groups` has a code for each row, as in `prices`, and `overall` is the accounts' `Limits.percentiles`."""
    histories, parts = LimitHistories.of(accounts, rows, prices.prices, forecasts), batches_of(accounts)

    def answer(job: tuple[slice, LimitHistories]) -> tuple[IntArray, FloatArray, FloatArray]:
        part, some = job
        codes = groups[slice(*np.searchsorted(histories.owner, [part.start, part.stop]))]
        pairs, share, logs = _answer(rules, some, codes, np.log(overall[part]).T, prices)
        return pairs + part.start * MOST_GROUPS, share, money(logs).T

    answers = in_parallel(answer, list(zip(parts, histories.split(parts), strict=True)))
    pairs, share, percentiles = map(np.concatenate, zip(*answers, strict=True))
    return GroupLimits(pairs // MOST_GROUPS, pairs % MOST_GROUPS, share, percentiles)


def _answer(
    rules: LimitRules, histories: LimitHistories, groups: IntArray, overall: FloatArray, prices: GroupPrices
) -> tuple[IntArray, FloatArray, FloatArray]:
    count = len(histories.payer)
    likely, prior = prices.likely(histories.currency, histories.count())
    pairs, entry = np.unique(np.append(histories.owner * MOST_GROUPS + groups, likely), return_inverse=True)
    account, group = np.divmod(pairs, MOST_GROUPS)
    mass = np.bincount(entry, np.append(np.ones(len(groups)), _PRIOR_ROWS * prior), len(pairs))
    share = mass / np.bincount(account, mass, count).take(account)

    apart = histories.regrouped(entry[: len(groups)], account)
    cells, entries = prices.groups.cells(apart.currency * MOST_GROUPS + group), np.arange(len(pairs) + 1)
    counts, _ = prices.groups.lend(cells, apart.payer, np.ones(len(pairs)), entries)
    others = prices.prices.summary(counts, apart.currency, np.array(rules.levels), rules.smoothing)[2:]
    # The learned blend expects whole accounts, which are wider than their groups. Its lessons enter through `overall`.
    inputs, overall = limit_inputs(apart, rules, None, {}), overall.take(account, axis=1)
    own = LimitBlend.untrained(rules).terms(inputs).logs

    # How far the account is above others in the groups that it uses is taken to hold in its thin ones too.
    evidence = inputs.amounts + rules.prior_amounts * inputs.forecast
    known = np.isfinite(others[0]) * evidence
    excess = [np.bincount(account, known * gap, count) for gap in np.nan_to_num(own - others)]
    level = np.array(excess) / (np.bincount(account, known, count) + 1)
    borrowed = np.where(np.isnan(others), overall, others + level.take(account, axis=1))
    logs: FloatArray = borrowed + evidence / (evidence + _PRIOR_AMOUNTS) * np.nan_to_num(own - borrowed)

    scores = ndtri(rules.levels)[:, None]
    logs = np.maximum.accumulate(logs.clip(*inputs.bounds), axis=0)
    for _ in range(_ROUNDS):
        below = share * ndtr(_along(overall, logs, scores, 1 / inputs.spread))
        mixed = np.array([np.bincount(account, values, count) for values in below]).take(account, axis=1)
        error = (ndtri(mixed.clip(1e-9, 1 - 1e-9)) - scores).clip(-_MOST_STEP, _MOST_STEP)
        logs = _along(scores + _along(logs, overall, error, 0), scores, logs, inputs.spread)
        logs = np.maximum.accumulate(logs.clip(*inputs.bounds), axis=0)

    # A fee is the same for everyone, whatever else they pay. So is any group in a currency with only one amount.
    least, most = prices.prices.knots.take(apart.currency, axis=0)[:, [0, -1]].T
    fee = np.where(most - least < _SAME, least, prices.fees.take(cells))
    fixed = np.isfinite(fee) & (apart.count(np.abs(apart.logs - fee.take(apart.owner)) > _SAME) == 0)
    return pairs, share, np.select([share == 1, fixed], [overall, fee], logs)


def _along(at: FloatArray, knots: FloatArray, values: FloatArray, slope: FloatArray | float) -> FloatArray:
    """For each column, straight lines through ascending knots, which go on beyond them at this slope."""
    found = values[0] + slope * (np.minimum(at - knots[0], 0) + np.maximum(at - knots[-1], 0))
    for start, run, rise in zip(knots, np.diff(knots, axis=0), np.diff(values, axis=0), strict=False):
        found = found + rise * ((at - start) / (run + 1e-3)).clip(0, 1)
    return found
