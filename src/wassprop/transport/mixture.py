"""Percentiles in money of a mixture: an account's own amounts, exactly, and a CDF that its peers lend."""

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.transport.amounts import Amounts, six_digits
from wassprop.transport.scale import Scale

Ends = tuple[FloatArray, FloatArray]


class Mixture:
    """`weight * own + (1 - weight) * lent`, where the lent CDF is linear in log amounts within each bin."""

    def __init__(self, scale: Scale, currency: IntArray, lent: FloatArray, own: Amounts) -> None:
        self._own = own
        self._logs, self._currency = np.log(scale.edges), currency % len(scale.edges)
        self._lent = np.hstack([np.zeros((len(lent), 1)), lent, np.ones((len(lent), 1))])
        owner = own.owner
        bins = scale.bins(own.values, currency[owner])
        self._lent_at_own = _interpolate(np.log(own.values), *self._bins(owner, bins))
        self._own_at_own = (np.arange(len(owner)) - own.starts[owner] + 1) / own.counts[owner]

    def percentiles(self, levels: FloatArray, weight: FloatArray) -> FloatArray:
        """(n, levels): the least amount at which the mixture reaches each level, with a weight under one for each."""
        own = self._own
        reached = self._lent_at_own[:, None] + weight[own.owner] * (self._own_at_own - self._lent_at_own)[:, None]
        passed = own.total(reached < levels).astype(np.intp)
        # Between two own amounts only the lent part grows, and the next own amount certainly reaches the level.
        needed = (levels - weight * passed / np.maximum(own.counts, 1)[:, None]) / (1 - weight)
        between = np.where(needed <= 1, six_digits(self._lent_quantiles(needed)), np.inf)
        return np.fmax(np.fmin(between, own.at(passed)), own.at(passed - 1))

    def width(self) -> FloatArray:
        """How far the lent payments spread, in log amounts."""
        low, high = self._lent_quantiles(np.tile([0.25, 0.95], (len(self._lent), 1))).T
        return np.log(high / low)

    def _lent_quantiles(self, levels: FloatArray) -> FloatArray:
        accounts, width = np.arange(len(levels))[:, None], self._lent.shape[1]
        # A binary search in every account's CDF at once, for the last inner knot below the level.
        bins = np.zeros(levels.shape, dtype=np.intp)
        for power in reversed(range((width - 2).bit_length())):
            farther = np.minimum(bins + 2**power, width - 2)
            bins = np.where(self._lent.take(accounts * width + farther) < levels, farther, bins)
        logs, cdf = self._bins(accounts, bins)
        return np.exp(_interpolate(levels, cdf, logs))

    def _bins(self, accounts: IntArray, bins: IntArray) -> tuple[Ends, Ends]:
        """The log amounts at both ends of some accounts' bins, and the lent CDF there."""
        width = self._lent.shape[1]
        logs, cdf = self._currency[accounts] * width + bins, accounts * width + bins
        return (self._logs.take(logs), self._logs.take(logs + 1)), (self._lent.take(cdf), self._lent.take(cdf + 1))


def _interpolate(x: FloatArray, xs: Ends, ys: Ends) -> FloatArray:
    width = xs[1] - xs[0]
    share = np.clip(np.divide(x - xs[0], width, out=np.ones(x.shape), where=width > 0), 0, 1)
    return ys[0] + share * (ys[1] - ys[0])
