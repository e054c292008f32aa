"""Calibrating the intervals of the limits on held-out examples.

An example shows its true percentile only through a few payments. For an established account their sampling error would
swamp what its history tells, so it is taken out of the miss.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from wassprop.arrays import BoolArray, FloatArray
from wassprop.learning.scores import conformal_quantile
from wassprop.limits.fitting.examples import LimitExamples
from wassprop.limits.histories import LimitRules
from wassprop.limits.inputs import ESTABLISHED, LimitInputs
from wassprop.limits.model import LimitIntervals, standard_errors

_FEWEST_PAYMENTS = 8
_PRIOR_EXAMPLES = 20
_DRIFTS = (0.02, 0.1, 0.2, 0.35)
# Few later payments cannot show how small an error is, so each cohort has at least this share of a normal's.
_LEAST_MULTIPLES = (1, 0.5, 0.3, 0.3)


@dataclass(frozen=True)
class TruePercentiles:
    """Estimates from each example's payments, (levels, examples)."""

    logs: FloatArray
    counted: FloatArray  # the payment at each level, with nothing assumed of the tail
    noise: FloatArray  # their standard errors
    usable: BoolArray  # whether the example has enough payments

    @classmethod
    def of(cls, examples: LimitExamples, rules: LimitRules) -> "TruePercentiles":
        truth, sizes, levels = examples.truth, examples.sizes, np.array(rules.levels)[:, None]
        first = truth.starts[:-1]
        excess = truth.logs - np.repeat(truth.logs[first], sizes)
        mean, square = (np.add.reduceat(values, first) / sizes for values in (excess, excess**2))
        deviation = np.sqrt(np.maximum(square - mean**2, 0) * sizes / np.maximum(sizes - 1, 1))
        # Blom's plotting positions. Beyond the outermost payments, the tail is taken to be normal.
        place = (levels * (sizes + 0.25) - 0.625).clip(0, sizes - 1)
        reached = (place + 0.625) / (sizes + 0.25)
        logs = np.interp(first + place, np.arange(len(excess)), truth.logs) + deviation * (
            ndtri(levels) - ndtri(reached)
        )
        counted = truth.logs.take(first + np.ceil(levels * sizes - 1e-9).astype(np.int64) - 1)
        variance = reached * (1 - reached) * 2 * np.pi * np.exp(ndtri(reached) ** 2)
        return cls(logs, counted, deviation * np.sqrt(variance / (sizes + 2)), sizes >= _FEWEST_PAYMENTS)

    def misses(self, logs: FloatArray, inputs: LimitInputs, confidence: float) -> FloatArray:
        """(2, levels, examples): how far an interval must reach below and above these limits.

        A capped card or a recurring bill has no normal tail. Unless a long history says which estimate is right, an
        interval has to hold both.
        """
        established = inputs.amounts >= ESTABLISHED
        other = np.where(established, self.logs, self.counted)
        gap = np.stack([logs - np.minimum(self.logs, other), np.maximum(self.logs, other) - logs])
        noise = ndtri((1 + confidence) / 2) * self.noise * established
        return np.sign(gap) * np.sqrt(np.maximum(gap**2 - noise**2, 0))


def calibrate(
    examples: LimitExamples, misses: FloatArray, among: BoolArray, rules: LimitRules, confidence: float
) -> LimitIntervals:
    """For each cohort, the calibrated intervals of the drift with the best interval score."""
    intervals, tail = LimitIntervals.untrained(rules, confidence), (1 - confidence) / 2
    if among.sum() < _PRIOR_EXAMPLES:
        return intervals
    drifts, multiples = intervals.drifts.copy(), intervals.multiples.copy()
    for cohort in np.unique(examples.inputs.cohort[among]):
        at, default = np.flatnonzero(among & (examples.inputs.cohort == cohort)), intervals.multiples[..., cohort]
        inputs, missed, trust = examples.inputs.take(at), misses[..., at], min(len(at) * tail / 2, 1)
        candidates = []
        for drift in _DRIFTS:
            errors = standard_errors(inputs, rules, drift)
            found = conformal_quantile(missed / errors, 1 - tail)
            found = np.maximum(found, _LEAST_MULTIPLES[cohort] * default)
            found = np.maximum(found, trust * found + (1 - trust) * default)
            reach = found[..., None] * errors
            candidates.append((float((reach + np.maximum(missed - reach, 0) / tail).sum()), drift, found))
        _, drifts[cohort], multiples[..., cohort] = min(candidates, key=lambda candidate: candidate[0])
    return LimitIntervals(confidence, drifts, multiples)
