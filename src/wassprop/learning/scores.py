"""How forecasts of percentiles are scored, and how a bound is calibrated on held-out scores."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95, 0.99])
"""A run scores its forecasts of payments and totals at these."""
FEWEST_OWN = 5
"""Common practice takes an account's own percentiles if it has so many values, and else everyone's."""


@dataclass(frozen=True)
class PercentileScore:
    """A figure is None where no account had enough payments to show its true percentile."""

    name: str
    expected_above: float
    above: float  # the share of an account's payments that exceeded it, on average
    typical_factor: float | None  # half of the accounts' true percentiles were within this factor of the forecast
    typical_amount: float | None  # the median forecast and the median miss, in the main currency
    typical_miss: float | None
    interval_held: float | None
    own_above: float  # `above` and `typical_factor` of the account's own percentile, or everyone's under FEWEST_OWN
    own_typical_factor: float | None


def pinball(excess: FloatArray, levels: FloatArray) -> FloatArray:
    """The loss of percentiles at these levels, given how far the truth was above each."""
    return excess * (levels - (excess < 0))


def conformal_quantile(scores: FloatArray, level: float, weights: FloatArray | None = None) -> FloatArray:
    """Along the last axis, the score that a further case stays under. That case is counted as the largest."""
    weights = np.ones(scores.shape[-1]) if weights is None else weights
    wanted = level * (1 + np.average(weights, weights=weights) / weights.sum()) * (1 - 1e-12)
    return np.quantile(scores, min(wanted, 1), axis=-1, weights=weights, method="inverted_cdf")
