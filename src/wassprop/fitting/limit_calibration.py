"""Calibrating the intervals of the limits on held-out examples.

An example shows its true percentile only through a few payments. For an established account their sampling error would
swamp what its history tells, so it is taken out of the miss.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from wassprop.arrays import BoolArray, FloatArray
from wassprop.fitting.limit_examples import LimitExamples
from wassprop.forecast.limit_histories import LimitRules
from wassprop.forecast.limit_inputs import ESTABLISHED, LimitInputs
from wassprop.forecast.limits import LimitIntervals, standard_errors

_FEWEST_PAYMENTS = 8
_PRIOR_EXAMPLES = 20
_DRIFTS = (0.02, 0.1, 0.2, 0.35)
# Few later payments cannot show how small an error is, so each kind of account has at least this share of a normal's.
_LEAST_MULTIPLES = (1, 0.5, 0.3, 0.3)


@dataclass(frozen=True)
class TruePercentiles:
    """Estimates from each example's payments, (levels, examples)."""

    logs: FloatArray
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
        variance = reached * (1 - reached) * 2 * np.pi * np.exp(ndtri(reached) ** 2)
        return cls(logs, deviation * np.sqrt(variance / (sizes + 2)), sizes >= _FEWEST_PAYMENTS)

    def misses(self, logs: FloatArray, inputs: LimitInputs, confidence: float) -> FloatArray:
        """How far above these limits the true percentiles are, at the edge of an interval."""
        gap, noise = self.logs - logs, self.noise * (inputs.amounts >= ESTABLISHED)
        return np.sign(gap) * np.sqrt(np.maximum(gap**2 - (ndtri((1 + confidence) / 2) * noise) ** 2, 0))


def calibrate(
    examples: LimitExamples, misses: FloatArray, among: BoolArray, rules: LimitRules, confidence: float
) -> LimitIntervals:
    """The calibrated intervals of the drift with the best interval score."""
    inputs, misses = examples.inputs.take(np.flatnonzero(among)), misses[:, among]
    default, tail = LimitIntervals.untrained(rules, confidence), (1 - confidence) / 2
    if among.sum() < _PRIOR_EXAMPLES:
        return default
    candidates = []
    for drift in _DRIFTS:
        errors, multiples = standard_errors(inputs, rules, drift), default.multiples.copy()
        sides = np.stack([-misses, misses])
        for kind in np.unique(inputs.kind):
            ratios = (sides / errors)[..., inputs.kind == kind]
            count = ratios.shape[-1]
            found = np.quantile(ratios, min((1 - tail) * (1 + 1 / count), 1), axis=-1)
            trust = min(count * tail / 2, 1)
            found = np.maximum(found, _LEAST_MULTIPLES[kind] * multiples[..., kind])
            multiples[..., kind] = np.maximum(found, trust * found + (1 - trust) * multiples[..., kind])
        reach = multiples[..., inputs.kind] * errors
        score = float((reach + np.maximum(sides - reach, 0) / tail).sum())
        candidates.append((score, LimitIntervals(confidence, drift, multiples)))
    return min(candidates, key=lambda candidate: candidate[0])[1]
