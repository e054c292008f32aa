"""Totals of hidden amounts, with intervals that allow for errors shared within an account and within a segment."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from wassprop.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class SumMoments:
    """Each field adds up over the accounts of one currency, and so gives the total of a segment or a file."""

    expected: FloatArray
    variance: FloatArray  # of the errors that are an account's own
    shared: FloatArray  # the standard deviation of the error that accounts have in common

    def interval(self, coverage: float = 0.9) -> tuple[FloatArray, FloatArray]:
        """The central interval of the lognormal distribution with this mean and variance. A total of 0 stays 0."""
        variance = np.log1p((self.variance + self.shared**2) / np.where(self.expected > 0, self.expected, 1) ** 2)
        median, reach = self.expected * np.exp(-variance / 2), np.exp(ndtri((1 + coverage) / 2) * np.sqrt(variance))
        return median / reach, median * reach


@dataclass(frozen=True)
class SumErrors:
    """How forecasts err together. Each pair is for a blank account, and for one with a long history."""

    correlation: tuple[float, float] = (0.3, 0.05)  # between two payments of one account
    stretch: tuple[float, float] = (1.2, 1.2)  # of an account's standard deviation, so that its interval holds
    shared: tuple[float, float] = (0.1, 0.03)  # the relative error that a segment's accounts have in common
    shared_if_unseen: float = 0.4  # the same, where no account of the segment shows an amount

    def pooled(self) -> "SumErrors":
        """The errors for a total of many accounts, which is ruled by the few that are far off.

        A stretch under 1 suits one account's interval only because it leaves those out. And the correlation is that
        of normal scores, which understates how their amounts err together.
        """
        blank, long = (min(2 * correlation, 1) for correlation in self.correlation)
        return replace(self, correlation=(blank, long), stretch=(max(self.stretch[0], 1), max(self.stretch[1], 1)))

    def moments(
        self,
        account: IntArray,
        mean: FloatArray,
        deviation: FloatArray,
        history: IntArray,
        unseen: BoolArray | bool = False,
    ) -> SumMoments:
        """The total of each account, from the `Distribution.moments` of payments and their `account` from 0.

        `history` is each account's number of visible amounts, and `unseen` whether its whole segment is hidden.
        """
        expected, apart, together = (
            np.bincount(account, values, len(history)) for values in (mean, deviation**2, deviation)
        )
        pairs = self.correlation, self.stretch, self.shared
        correlation, stretch, shared = (long + (blank - long) / (1.0 + history) for blank, long in pairs)
        variance = stretch**2 * ((1 - correlation) * apart + correlation * together**2)
        return SumMoments(expected.astype(float), variance, np.where(unseen, self.shared_if_unseen, shared) * expected)
