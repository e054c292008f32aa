"""Each account's percentiles in money, and the intervals that hold its true ones."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from wassprop.arrays import FloatArray, IntArray
from wassprop.history.market import Market
from wassprop.history.payments import Payments
from wassprop.limits.blend import LimitBlend
from wassprop.limits.histories import LimitRules
from wassprop.limits.inputs import COHORTS, LimitInputs, limit_inputs
from wassprop.threads import in_parallel, slices
from wassprop.transport.amounts import as_money

ACCOUNTS_AT_ONCE = 4096

_DRIFT = 0.1
_DIGITS = 12


@dataclass(frozen=True)
class LimitIntervals:
    """An interval reaches a multiple of the limit's `standard_errors` to either side."""

    confidence: float
    drifts: FloatArray  # (COHORTS,): the error, in spreads, that no length of history removes
    multiples: FloatArray  # (2, levels, COHORTS): below and above

    @classmethod
    def untrained(cls, rules: LimitRules, confidence: float) -> "LimitIntervals":
        multiples = np.full((2, len(rules.levels), len(COHORTS)), ndtri((1 + confidence) / 2))
        return cls(confidence, np.full(len(COHORTS), _DRIFT), multiples)

    def around(self, logs: FloatArray, inputs: LimitInputs, rules: LimitRules) -> FloatArray:
        """(2, levels, accounts). The ends ascend with the level, and pass no bound by more than drift explains."""
        drift = self.drifts[inputs.cohort]
        reach = self.multiples[..., inputs.cohort] * standard_errors(inputs, rules, drift)
        slack = 2 * ndtri((1 + self.confidence) / 2) * drift * inputs.spread
        # The more amounts lie beyond a level, the less can drift carry it past them all.
        levels, (least, greatest) = np.array(rules.levels)[:, None], inputs.bounds
        below, above = (slack / np.sqrt(1 + inputs.amounts * tail) for tail in (levels, 1 - levels))
        least = np.maximum(least - slack, np.fmin(least, inputs.extremes[0]) - below)
        greatest = np.minimum(greatest + slack, np.fmax(greatest, inputs.extremes[1]) + above)
        low, high = (
            np.minimum(np.maximum(logs - reach[0], least), logs),
            np.maximum(np.minimum(logs + reach[1], greatest), logs),
        )
        return np.stack([np.maximum.accumulate(low, axis=0), np.minimum.accumulate(high[::-1], axis=0)[::-1]])


def standard_errors(inputs: LimitInputs, rules: LimitRules, drift: FloatArray | float) -> FloatArray:
    """(levels, accounts): that of a normal's quantile, from the account's amounts and what it borrows."""
    # Hidden payments take away from what the visible ones say of them all.
    amounts = (inputs.amounts + rules.prior_amounts * (inputs.forecast > 0)) / (
        1 + inputs.forecast * inputs.amounts / 20
    )
    return inputs.spread * np.sqrt((1 + ndtri(rules.levels)[:, None] ** 2 / 2) / (amounts + 2) + drift**2)


@dataclass(frozen=True)
class Limits:
    """Money, (accounts, levels). NaN for an account of whose currency nothing is known."""

    percentiles: FloatArray
    low: FloatArray
    high: FloatArray
    cohort: IntArray  # a position in COHORTS
    terms: FloatArray  # as `LimitTerms.compact` has them


@dataclass(frozen=True)
class LimitModel:
    blend: LimitBlend
    intervals: LimitIntervals

    @classmethod
    def untrained(cls, levels: tuple[float, ...], confidence: float) -> "LimitModel":
        rules = LimitRules(levels)
        return cls(LimitBlend.untrained(rules), LimitIntervals.untrained(rules, confidence))

    def limits(
        self,
        payments: Payments,
        market: Market | None,
        attributes: FloatArray,
        outlines: FloatArray | None = None,
        peers: FloatArray | None = None,
    ) -> Limits:
        """Of each account. Without `outlines` of their forecasts, hidden rows count only for their counterparties.

        `peers` has the log quantiles of each account's peers in the graph, (accounts, levels), or NaN.
        """

        def answer(part: slice) -> tuple[FloatArray, IntArray, FloatArray]:
            inputs = limit_inputs(payments.of_accounts(part), self.blend.rules, market, attributes[part], outlines)
            terms = self.blend.terms(inputs, peers=None if peers is None else peers[part].T)
            ends = self.intervals.around(terms.logs, inputs, self.blend.rules)
            return to_money(np.stack([terms.logs, *ends])), inputs.cohort, terms.compact()

        answers = in_parallel(answer, batches_of(payments))
        figures, cohort, terms = (np.concatenate(arrays, axis=-1) for arrays in zip(*answers, strict=True))
        return Limits(figures[0].T, figures[1].T, figures[2].T, cohort, terms.T)


def batches_of(payments: Payments) -> list[slice]:
    """Few enough accounts at a time to stay in the processor's cache, and at least one batch."""
    return slices(payments.n_accounts, ACCOUNTS_AT_ONCE) or [slice(0, 0)]


def to_money(logs: FloatArray) -> FloatArray:
    """Six digits, or the cents of a recurring amount, a payment of which must not break that limit."""
    unit = 10.0 ** (_DIGITS - np.ceil(logs / np.log(10))).clip(-280, 280)
    return as_money(np.rint(np.exp(logs) * unit) / unit)
