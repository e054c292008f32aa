"""The distribution of a period's total, or of its number of payments: nothing, or else a mixture like a payment's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wassprop.arrays import BoolArray, FloatArray
from wassprop.forecast.mixture import Components, PaymentMixture
from wassprop.lazy import lazy

RETURN_CHANCE = 0.02
"""Any account may pay again. Percentiles and chances allow this much for it, so a dormant account's p99 is its usual
total and not zero, and an ordinary payment after a pause is no alert."""

_TAIL_WIDTHS = 7
_NO_CEILING = 1000  # in logs
_HIGH_TOTAL = 0.2
_SLIGHT = 0.1  # the lowest share of a rare payer's totals
_CAP_LEVEL = 0.995
# The standard logistic distribution, as points with weights.
_POINTS = np.linspace(-9, 9, 13, dtype=np.float32)
_MASSES = np.cosh(_POINTS / 2) ** -2 / (np.cosh(_POINTS / 2) ** -2).sum()


@dataclass(frozen=True)
class TotalMixture:
    """Forecasts of n totals. Every figure is NaN for a currency without a unit."""

    active: FloatArray  # the chance of any payment
    given: PaymentMixture  # of the total, if there is a payment
    correction: float = 1.0  # of the mean

    @classmethod
    def of(
        cls, active: FloatArray, weight: FloatArray, location: FloatArray, width: FloatArray, unit: FloatArray
    ) -> "TotalMixture":
        """From bumps of (bumps, n) on the scale of logs relative to the log amount `unit`."""
        below = (location - _TAIL_WIDTHS * width).min(axis=0, keepdims=True)
        parts = Components(weight, location, width, np.zeros_like(below), below)
        source, ceiling = np.full(below.shape, -1), np.full(len(unit), _NO_CEILING, dtype=np.float32)
        return cls(active, PaymentMixture(parts, unit, source, np.zeros(below.shape), ceiling))

    def under(self, ceiling: FloatArray) -> "TotalMixture":
        """The same, with its tail squeezed past these logs."""
        return replace(self, given=replace(self.given, ceiling=ceiling))

    def quantiles(self, levels: Sequence[float] | FloatArray) -> FloatArray:
        """Money, (n, levels). One that only just clears the chance of no payment is 0, and not a few cents."""
        parts, active = self.given.components, self._allowed
        nothing = (1 - active) * (1 + _SLIGHT * active)
        # No payment counts as a repeat of an amount below all bumps.
        parts = replace(parts, weight=parts.weight * active, repeat=1 - active[None])
        return replace(self.given, components=parts).quantiles(levels) * (np.asarray(levels) > nothing[:, None])

    def chance(self, totals: FloatArray) -> FloatArray:
        """The probability of a total at least this large. It is never 0."""
        none = totals <= 0
        return np.where(none, 1, self._allowed * self.given.chance(np.where(none, 1, totals)))

    def mean(self) -> FloatArray:
        """A logistic tail on the log scale may have no mean, so totals count up to a high percentile."""
        parts, unit = self.given.components, self.given.median
        cap = self.given.quantiles([_CAP_LEVEL])[:, 0]
        logs = parts.location - (np.log(cap) - unit).astype(np.float32) + _POINTS[:, None, None] * parts.width
        share = np.einsum("p,pkn,kn->n", _MASSES, np.exp(np.minimum(logs, 0)), parts.weight)
        return self.correction * self.active * share * cap

    @property
    def _allowed(self) -> FloatArray:
        return np.maximum(self.active, RETURN_CHANCE)


@dataclass(frozen=True)
class CountMixture:
    """Forecasts of n numbers of payments: those of a smooth quantity, rounded to a whole number from 1."""

    smooth: TotalMixture

    def quantiles(self, levels: Sequence[float] | FloatArray) -> FloatArray:
        counts = self.smooth.quantiles(levels)
        return np.maximum(np.round(counts), counts > 0)

    def chance(self, counts: FloatArray) -> FloatArray:
        """The probability of at least this many payments."""
        return self.smooth.chance(np.where(counts == 1, np.finfo(float).tiny, counts - 0.5))

    def mean(self) -> FloatArray:
        return np.maximum(self.smooth.mean(), self.smooth.active)


@dataclass(frozen=True)
class TotalForecast:
    """Forecasts for n pairs of an account and a period."""

    total: TotalMixture
    count: CountMixture
    reliable: BoolArray

    def chance(self, totals: FloatArray, counts: FloatArray) -> FloatArray:
        """The chance of a total at least this large or, if the total is high and this is smaller, of so many payments.

        A purchase that is split to stay under a limit may add up to what one rare payment would, but the number
        of its parts gives it away. Many small payments alone are no breach.
        """
        chance = self.total.chance(totals)
        return np.where(totals > self._high, np.minimum(chance, self.count.chance(counts)), chance)

    def limit(self, counts: FloatArray, rate: float) -> FloatArray:
        """The total above which the `chance` of so many payments is under a rate."""
        limit = self.total.quantiles([1 - rate])[:, 0]
        return np.where(self.count.chance(counts) < rate, np.minimum(limit, self._high), limit)

    @lazy
    def usual(self) -> FloatArray:
        """The median total of a period with any payment."""
        return self.total.given.quantiles([0.5])[:, 0]

    @lazy
    def _high(self) -> FloatArray:
        return np.maximum(self.total.quantiles([1 - _HIGH_TOTAL])[:, 0], self.usual)
