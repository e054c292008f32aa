"""The forecast of a period: the chance of any payment and, given one, distributions of the total and of the count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray
from wassprop.lazy import lazy
from wassprop.learning.distribution import Distribution

RETURN_CHANCE = 0.02
"""Any account may pay again. Percentiles and chances allow this much for it, so a dormant account's p99 is its usual
total and not zero, and an ordinary payment after a pause is no alert."""

_HIGH_TOTAL = 0.2
_SLIGHT = 0.1  # the lowest share of a rare payer's totals
_CAP_LEVEL = 0.995
# The standard logistic distribution, as points with weights.
_POINTS = np.linspace(-9, 9, 13, dtype=np.float32)
_MASSES = np.cosh(_POINTS / 2) ** -2 / (np.cosh(_POINTS / 2) ** -2).sum()


def capped_mean(given: Distribution) -> FloatArray:
    """Totals count up to a high percentile. Their bumps are wide, and the lognormals of `moments` would overshoot."""
    bumps, cap = given.components, given.quantiles([_CAP_LEVEL])[:, 0]
    logs = bumps.location - (np.log(cap) - given.unit).astype(np.float32) + _POINTS[:, None, None] * bumps.width
    return cap * np.einsum("p,pkn,kn->n", _MASSES, np.exp(np.minimum(logs, 0)), bumps.weight)


@dataclass(frozen=True)
class TotalForecast:
    """Forecasts for n pairs of an account and a period. Money is NaN in a currency without a unit."""

    active: FloatArray  # the chance of any payment
    total: Distribution
    count: Distribution  # of a smooth quantity, which is rounded to a whole number from 1
    reliable: BoolArray
    corrections: tuple[float, ...] = (1.0, 1.0)  # of the mean total and the mean count

    def total_quantiles(self, levels: Sequence[float] | FloatArray) -> FloatArray:
        return self._quantiles(self.total, levels)

    def count_quantiles(self, levels: Sequence[float] | FloatArray) -> FloatArray:
        counts = self._quantiles(self.count, levels)
        return np.maximum(np.round(counts), counts > 0)

    def total_chance(self, totals: FloatArray) -> FloatArray:
        """The probability of a total at least this large. It is never 0."""
        none = totals <= 0
        return np.where(none, 1, self._allowed * self.total.chance(np.where(none, 1, totals)))

    def count_chance(self, counts: FloatArray) -> FloatArray:
        """The probability of at least this many payments."""
        given = np.where(counts > 1, self.count.chance(np.maximum(counts, 1) - 0.5), 1)
        return np.where(counts > 0, self._allowed * given, 1)

    def means(self) -> FloatArray:
        """Of the total and of the count."""
        total, count = (
            correction * self.active * capped_mean(each)
            for each, correction in zip((self.total, self.count), self.corrections, strict=True)
        )
        return np.stack([total, np.maximum(count, self.active)])

    def chance(self, totals: FloatArray, counts: FloatArray) -> FloatArray:
        """The chance of a total at least this large or, if the total is high and this is smaller, of so many payments.

        A purchase that is split to stay under a limit may add up to what one rare payment would, but the number
        of its parts gives it away. Many small payments alone are no breach.
        """
        chance = self.total_chance(totals)
        return np.where(totals > self._high, np.minimum(chance, self.count_chance(counts)), chance)

    def limit(self, counts: FloatArray, rate: float) -> FloatArray:
        """The total above which the `chance` of so many payments is under a rate."""
        limit = self.total_quantiles([1 - rate])[:, 0]
        return np.where(self.count_chance(counts) < rate, np.minimum(limit, self._high), limit)

    @lazy
    def usual(self) -> FloatArray:
        """The median total of a period with any payment."""
        return self.total.quantiles([0.5])[:, 0]

    @lazy
    def _high(self) -> FloatArray:
        return np.maximum(self.total_quantiles([1 - _HIGH_TOTAL])[:, 0], self.usual)

    @property
    def _allowed(self) -> FloatArray:
        return np.maximum(self.active, RETURN_CHANCE)

    def _quantiles(self, given: Distribution, levels: Sequence[float] | FloatArray) -> FloatArray:
        """(n, levels). One that only just clears the chance of no payment is 0, and not a few cents."""
        active = self._allowed.astype(float)
        among_active, least = 1 - (1 - np.asarray(levels)[:, None]) / active, _SLIGHT * (1 - active)
        return given.quantiles(np.maximum(among_active, least + 1e-9)) * (among_active > least).T
