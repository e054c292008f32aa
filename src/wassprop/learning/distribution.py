"""The distribution of an amount of money: exact repeats of known amounts, and logistic bumps on the log scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from wassprop.arrays import FloatArray, IntArray
from wassprop.lazy import lazy

RISE, RISE_CHANCE = 1.25, 0.01
"""Prices go up, even if none has yet: an amount a quarter larger than another is at most 100 times as rare."""

_BISECTIONS, _ROUGH_BISECTIONS = 10, 6
_MARGIN = 1e-4
_SQUEEZE = 5
_CAP_LEVEL = 0.998
_LOGISTIC_VARIANCE = np.pi**2 / 3


@dataclass(frozen=True)
class Components:
    """Arrays of (components, n), on the log scale. The weights and the repeats of a forecast add up to 1."""

    weight: FloatArray
    location: FloatArray
    width: FloatArray
    repeat: FloatArray  # the chance of exactly the amount `logs`
    logs: FloatArray

    def widened(self, variance: FloatArray) -> "Components":
        """With a further variance in every bump."""
        width = np.sqrt(self.width**2 + (variance / _LOGISTIC_VARIANCE).astype(np.float32))
        return Components(self.weight, self.location, width, self.repeat, self.logs)

    def with_tail(self, weight: float, location: FloatArray, width: float) -> "Components":
        """With a faint and wide bump, which keeps the far tail from resting on what training never saw."""
        ones = np.ones((1, len(location)), dtype=np.float32)
        bumps = (self.weight * (1 - weight), weight), (self.location, location), (self.width, width)
        stacked = (np.concatenate([others, last * ones], dtype=np.float32) for others, last in bumps)
        return Components(next(stacked), next(stacked), next(stacked), self.repeat * (1 - weight), self.logs)


@dataclass(frozen=True)
class Distribution:
    """Forecasts of n amounts. Every figure is NaN where the `unit` is."""

    components: Components
    unit: FloatArray  # the log amount that the components are relative to
    ceiling: FloatArray  # a relative log amount above all that were seen, past which the tail is squeezed
    amounts: FloatArray  # of the repeats, to the cent; NaN for one that is absent

    def take(self, rows: IntArray) -> "Distribution":
        parts = Components(*(values.take(rows, axis=1) for values in vars(self.components).values()))
        return Distribution(parts, self.unit.take(rows), self.ceiling.take(rows), self.amounts.take(rows, axis=1))

    def quantiles(self, levels: Sequence[float] | FloatArray) -> FloatArray:
        """Money, (n, levels), at the same levels for all or at (levels, n). A repeat comes out to the cent."""
        levels = np.asarray(levels, dtype=float).reshape(len(levels), -1)
        far = 1 - levels < RISE_CHANCE - 1e-12
        risen = np.flatnonzero(far.any(axis=1))
        before_rise = np.where(far, 1 - (1 - levels) / RISE_CHANCE, levels)[risen]
        money, before = np.split(self._money(np.vstack([levels, before_rise])), [len(levels)])
        money[risen] = np.maximum(money[risen], RISE * before * far[risen])
        order = np.argsort(levels.sum(axis=1), kind="stable")
        money[order] = np.maximum.accumulate(money[order], axis=0)
        return money.T

    def chance(self, amounts: FloatArray) -> FloatArray:
        """The probability of an amount at least this large. It is never 0, and NaN for a hidden amount."""
        logs = np.log(amounts) - self.unit
        above, tied = self._above(logs)
        chance = above + tied
        if len(rare := np.flatnonzero(chance < RISE_CHANCE)):
            before = np.add(*self._above(logs[rare] - np.log(RISE), rare))
            chance[rare] = np.maximum(chance[rare], RISE_CHANCE * before)
        return chance.clip(np.finfo(float).tiny, 1)

    def normal_scores(self, amounts: FloatArray) -> FloatArray:
        """Where amounts fall in their forecasts, as standard normal numbers within 4. A tie counts half."""
        above, tied = self._above(np.log(amounts) - self.unit)
        return -ndtri((above + tied / 2).clip(0, 1)).clip(-4, 4)

    def moments(self) -> tuple[FloatArray, FloatArray]:
        """The mean and the standard deviation in money.

        A logistic tail on the log scale may have neither, and a remote component would rule both. So each bump
        counts as the lognormal of its variance, and no component counts for more than the 99.8th percentile.
        """
        parts, cap = self.components, self._solve(np.array([[_CAP_LEVEL]]), _ROUGH_BISECTIONS)[0][0]
        variance, top = _LOGISTIC_VARIANCE * parts.width**2, cap.astype(np.float32)
        bumps, repeats = np.minimum(parts.location + variance / 2 - top, 0), np.exp(np.minimum(parts.logs - top, 0))
        mean = _total(parts.weight, np.exp(bumps)) + _total(parts.repeat, repeats)
        square = _total(parts.weight, np.exp(bumps + np.minimum(bumps + variance, 0))) + _total(
            parts.repeat, repeats**2
        )
        size = np.exp(cap + self.unit)
        return mean * size, np.sqrt(np.maximum(square - mean * mean, 1e-6 * square)) * size

    def log_moments(self) -> tuple[FloatArray, FloatArray]:
        """The mean and the standard deviation of the log amount."""
        mean, deviation = self._log_moments
        return mean + self.unit, deviation + 0 * self.unit

    @lazy
    def _log_moments(self) -> tuple[FloatArray, FloatArray]:
        parts = self.components
        mean = _total(parts.weight, parts.location) + _total(parts.repeat, parts.logs)
        variance = _total(parts.weight, (parts.location - mean) ** 2 + _LOGISTIC_VARIANCE * parts.width**2)
        return mean, np.sqrt(variance + _total(parts.repeat, (parts.logs - mean) ** 2))

    def _above(self, logs: FloatArray, rows: IntArray | slice = slice(None)) -> tuple[FloatArray, FloatArray]:
        """The chance of more than this, and of exactly this. Double precision keeps the far tail."""
        weight, location, width, repeat, repeated = (values[:, rows] for values in vars(self.components).values())
        single = logs.astype(np.float32)
        logs = logs + (_SQUEEZE - 1) * np.maximum(logs - self.ceiling[rows], 0)
        above = _total(weight, expit((location - logs) / width)) + _total(repeat, repeated > single)
        return above, _total(repeat, repeated == single)

    def _money(self, levels: FloatArray) -> FloatArray:
        logs, repeated = self._solve(levels)
        money, (level, row) = np.exp(logs + self.unit), np.nonzero(repeated >= 0)
        exact = self.amounts[repeated[level, row], row]
        money[level, row] = np.where(np.isfinite(exact + self.unit[row]), exact, money[level, row])
        return money

    def _solve(self, levels: FloatArray, bisections: int = _BISECTIONS) -> tuple[FloatArray, IntArray]:
        """Relative log quantiles, (levels, n), by bisection, and the repeat that each is, or -1."""
        parts, (mean, deviation) = self.components, self._log_moments
        level = levels.astype(np.float32)
        # Cantelli's inequality brackets a quantile of any distribution.
        odds = np.sqrt(level / (1 - level))
        low, high = mean - deviation / odds - _MARGIN, mean + deviation * odds + _MARGIN
        slope, half = 0.5 / parts.width, 0.5 * parts.weight
        base, work = half.sum(axis=0), np.empty((len(levels), *slope.shape), dtype=np.float32)

        def cdf(at: FloatArray) -> FloatArray:
            np.tanh(np.multiply(np.subtract(at[:, None], parts.location, out=work), slope, out=work), out=work)
            below = base + np.einsum("lkn,kn->ln", work, half)
            reached = np.less_equal(parts.logs, at[:, None], out=work[:, : len(parts.logs)])
            return below + np.einsum("lkn,kn->ln", reached, parts.repeat)

        under, over = np.zeros_like(low), np.ones_like(low)
        for _ in range(bisections):
            value = cdf(middle := 0.5 * (low + high))
            short = value < level
            low, under = np.where(short, middle, low), np.where(short, value, under)
            high, over = np.where(short, high, middle), np.where(short, over, value)

        # What is left is taken as a straight line, with one jump for the repeats that lie within it.
        inside = parts.repeat * ((parts.logs > low[:, None]) & (parts.logs <= high[:, None]))
        jump, heaviest = inside.sum(axis=1), _heaviest(inside)
        repeat = np.take_along_axis(parts.logs, heaviest, axis=0) if len(parts.logs) else low
        run = (high - low) / np.maximum(over - under - jump, 1e-9)
        early, late = low + (level - under) * run, low + (level - under - jump) * run
        logs = np.where(jump > 0, np.clip(repeat, late, early), early).clip(low, high)
        squeezed = np.minimum(logs, self.ceiling + (logs - self.ceiling) / _SQUEEZE)
        return squeezed.astype(float), np.where((jump > 0) & (logs == repeat), heaviest, -1)


def _heaviest(weights: FloatArray) -> IntArray:
    """`argmax(axis=1)`, but quicker. Weights ascend with their bits, of which the last give way to the place."""
    places = np.arange(weights.shape[1], dtype=np.int32)[:, None]
    return (weights.astype(np.float32, copy=False).view(np.int32) & ~0xFF | places).max(axis=1, initial=0) & 0xFF


def _total(weight: FloatArray, values: np.ndarray) -> FloatArray:
    return np.einsum("kn,kn->n", weight, values)
