"""Weighted quantiles of many accounts at once.

Sums are of whole numbers, so an account's quantiles are the same whichever accounts come before it.
"""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray

_VALUE_UNIT, _WEIGHT_UNIT, _OWNER_SHIFT = 2**24, 2**16, 37


@dataclass(frozen=True)
class SortedLogs:
    """Log amounts by account and then by size. Every account has at least one."""

    order: IntArray
    logs: FloatArray
    whole: IntArray  # the logs in fixed point
    starts: IntArray  # of each account, and last the end

    @classmethod
    def of(cls, owner: IntArray, logs: FloatArray) -> "SortedLogs":
        whole = np.rint(logs * _VALUE_UNIT).astype(np.int64)
        order = np.argsort((owner.astype(np.int64) << _OWNER_SHIFT) + whole)
        return cls(order, logs.take(order), whole.take(order), np.append(0, np.cumsum(np.bincount(owner))))

    @classmethod
    def joined(cls, parts: list["SortedLogs"]) -> "SortedLogs":
        """As if they had been given in order."""
        logs, whole = (np.concatenate([getattr(part, name) for part in parts]) for name in ("logs", "whole"))
        sizes = np.concatenate([np.diff(part.starts) for part in parts])
        return cls(np.arange(len(logs)), logs, whole, np.append(0, np.cumsum(sizes)))

    def weighted(self, weights: FloatArray) -> "WeightedLogs":
        """The weights are at most 1, and in the order that the logs were given in."""
        whole = np.rint(weights * _WEIGHT_UNIT).astype(np.int64).take(self.order)
        mass, moment = np.zeros((2, len(whole) + 1), dtype=np.int64)
        np.cumsum(whole, out=mass[1:])
        # This sum may wrap around, which leaves its differences right.
        np.cumsum(whole * self.whole, out=moment[1:])
        ends = mass.take(self.starts)
        return WeightedLogs(self, mass, moment, ends[:-1], np.diff(ends))


@dataclass(frozen=True)
class WeightedLogs:
    """Levels are (levels, 1) or (levels, accounts), and answers are (levels, accounts)."""

    values: SortedLogs
    mass: IntArray  # of all that come before each log
    moment: IntArray
    base: IntArray  # the mass before each account
    total: IntArray

    def quantiles(self, levels: FloatArray) -> FloatArray:
        """The amounts at these levels, without interpolation."""
        return self.values.logs.take(self._find(levels)[1])

    def smooth_quantiles(self, levels: FloatArray, smoothing: float) -> FloatArray:
        """The mean of the quantile function around each level. It moves by no more than the amounts do."""
        half = half_window(levels, smoothing)
        (start, first), (end, last) = self._find(levels - half), self._find(levels + half)
        least = self.values.whole.take(first)
        excess = (
            self.moment.take(last) - self.moment.take(first) - least * (self.mass.take(last) - self.mass.take(first))
        )
        excess += (end - self.mass.take(last)) * (self.values.whole.take(last) - least)
        return self.values.logs.take(first) + excess / (np.maximum(end - start, 1) * float(_VALUE_UNIT))

    def _find(self, levels: FloatArray) -> tuple[IntArray, IntArray]:
        mass = self.base + np.minimum((levels * self.total).astype(np.int64), self.total - 1)
        return mass, np.searchsorted(self.mass, mass, side="right") - 1


def half_window(levels: FloatArray, smoothing: float) -> FloatArray:
    return smoothing * levels * (1 - levels)


def plausible_levels(levels: FloatArray, count: FloatArray, z: float) -> tuple[FloatArray, FloatArray]:
    """Wilson's interval: the levels among `count` amounts between which a true quantile lies."""
    pull = z * z / count
    middle, half = levels + pull / 2, np.sqrt(pull * (levels * (1 - levels) + pull / 4))
    return (middle - half) / (1 + pull), (middle + half) / (1 + pull)
