"""The supports of all currencies: one grid of bins, cut within each currency, so that one model serves them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.lazy import lazy
from wassprop.transport.amounts import Amounts
from wassprop.transport.quantiles import GRID, to_quantiles
from wassprop.transport.support import classify, histograms

# Bins end at these quantiles of a currency's amounts. They narrow toward the top, where the money is.
_BODY = np.r_[0.002, 0.01, np.arange(1, 36) / 40]
_TAIL = 1 - 0.1 * 0.75 ** np.arange(22)
# The learner fits the CDF near these levels, the middle three first. Other bins follow by interpolation.
ANCHORS = (0.25, 0.5, 0.75, 0.1, 0.9, 0.97)
N_ANCHORS, N_MIDDLE = len(ANCHORS), 3
# A currency with fewer visible amounts for each class has cuts that say little.
_AMOUNTS_PER_CLASS = 5


def grid_levels(classes: int) -> FloatArray:
    """The levels of the quantiles that `Scale.cut` needs, from 0 to 1."""
    levels = np.r_[0, _BODY, _TAIL, 1]
    cuts = np.arange(1, classes) / classes
    return np.sort(np.r_[levels[~np.isclose(levels[:, None], cuts, rtol=0, atol=1e-9).any(axis=1)], cuts])


@dataclass(frozen=True)
class Scale:
    """Bin `b` of a currency holds the amounts in `(edges[b], edges[b + 1]]`; the inner edges are the knots.

    A CDF has one value for each knot. An account's currency is its index in `currencies`, or -1 for one without
    visible amounts. Peers lend profiles on the support of the first currency, which has the most amounts.
    """

    log: bool
    money: bool
    currencies: tuple[str, ...]
    sizes: tuple[int, ...]
    edges: FloatArray  # (currencies, bins + 1)
    levels: FloatArray  # (knots,) the share of all amounts up to each knot
    cuts: IntArray  # the knots at which classes end

    @classmethod
    def cut(
        cls, quantiles: dict[str, tuple[int, FloatArray]], classes: int, cuts: Sequence[float] | None, *, log: bool
    ) -> "Scale":
        """From each currency's count and its quantiles at `grid_levels(classes)`. Given `cuts` serve all of them."""
        currencies = sorted(quantiles, key=lambda currency: (-quantiles[currency][0], currency))
        edges = np.array([quantiles[currency][1] for currency in currencies])
        levels = grid_levels(classes)
        if cuts is None:
            ends = np.abs(levels - np.arange(1, classes)[:, None] / classes).argmin(axis=1)
            ends = ends[np.r_[(np.diff(edges[:, ends]) > 0).any(axis=0), True]]
        else:
            places = np.searchsorted(edges[0, 1:-1], cuts, side="right") + 1
            levels = np.insert(levels, places, np.interp(np.log(cuts), np.log(edges[0]), levels))
            edges = np.insert(edges, places, cuts, axis=1)
            edges[:, 0], edges[:, -1] = edges.min(axis=1), edges.max(axis=1)
            ends = places + np.arange(len(places))
        # A very common amount repeats as a knot. Moving its first copy down gives that amount a bin to itself.
        repeats = np.diff(edges, prepend=0, append=np.inf) == 0
        first = repeats[:, 1:] & ~repeats[:, :-1]
        first[:, ends] = False
        edges = np.maximum.accumulate(np.where(first, edges * (1 - 1e-10), edges), axis=1)
        sizes = tuple(quantiles[currency][0] for currency in currencies)
        return cls(log, True, tuple(currencies), sizes, edges, levels[1:-1], ends - 1)

    @classmethod
    def of_classes(cls, classes: int) -> "Scale":
        """For histograms that come without amounts: a bin is a class."""
        edges = np.arange(classes + 1)[None] + 0.5
        return cls(False, False, ("",), (0,), edges, np.arange(1, classes) / classes, np.arange(classes - 1))

    @property
    def n_classes(self) -> int:
        return len(self.cuts) + 1

    @property
    def thin(self) -> BoolArray:
        """For each currency, and last for -1, whether it has too few amounts to cut."""
        return self.money & (np.r_[self.sizes, 0] < _AMOUNTS_PER_CLASS * self.n_classes)

    @lazy
    def anchors(self) -> IntArray:
        """The knots at which the learner fits the CDF. A cut takes the place of an anchor that is near it."""
        penalty = np.full(len(self.levels), 0.1)
        penalty[self.cuts] = 0
        middle = [np.argmin(np.abs(self.levels - level) + penalty) for level in ANCHORS[:N_MIDDLE]]
        if len(self.cuts) == len(middle) and not self.log:
            middle = list(self.cuts)
        return np.array(middle + [np.argmin(np.abs(self.levels - level)) for level in ANCHORS[N_MIDDLE:]])

    @lazy
    def interpolation(self) -> FloatArray:
        """The (anchors, knots) matrix that carries a change at the anchors to every knot."""
        knots, first = np.unique(self.anchors, return_index=True)
        return np.array([np.interp(np.arange(len(self.levels)), knots, row[first]) for row in np.eye(N_ANCHORS)])

    @lazy
    def log_centers(self) -> FloatArray:
        """(currencies, bins): the middle of each bin in log amounts."""
        logs = np.log(self.edges)
        return (logs[:, 1:] + logs[:, :-1]) / 2

    @lazy
    def standard(self) -> tuple[FloatArray, FloatArray]:
        """Each currency's median log amount and a robust spread, which turn amounts into comparable scores."""
        low, middle, high = np.log(self.edges[:, np.searchsorted(self.levels, [0.1, 0.5, 0.9]) + 1]).T
        return middle, np.maximum((high - low) / 2.56, 0.05)

    @property
    def steps(self) -> IntArray:
        """The knots at which a profile can step up."""
        return np.arange(len(self.levels)) if self.log else self.cuts

    @property
    def positions(self) -> FloatArray:
        """The values that a peer's profile takes between its steps."""
        return self.log_centers[0] if self.log else np.arange(1.0, self.n_classes + 1)

    @property
    def span(self) -> float:
        """The length of the support, which is never quite zero."""
        return float(np.ptp(self.positions)) + 1e-9

    def bins(self, amounts: FloatArray, currency: IntArray) -> IntArray:
        return self._classify(amounts, currency, np.arange(len(self.levels)))

    def classes(self, amounts: FloatArray, currency: IntArray) -> IntArray:
        return self._classify(amounts, currency, self.cuts)

    def cdf(self, amounts: Amounts, currency: IntArray) -> FloatArray:
        """Each account's own CDF; zero for one without amounts."""
        bins = self.bins(amounts.values, currency[amounts.owner])
        counts = histograms(amounts.owner, bins, len(currency), len(self.levels) + 1)
        return np.cumsum(counts[:, :-1], axis=1) / np.maximum(amounts.counts, 1)[:, None]

    def shares(self, cdf: FloatArray) -> FloatArray:
        return _masses(cdf[:, self.cuts])

    def profile(self, cdf: FloatArray) -> FloatArray:
        """Quantile functions on the support that peers lend on."""
        return to_quantiles(_masses(cdf[:, self.steps]), self.positions)

    def own_shares(self, amounts: Amounts, currency: IntArray) -> FloatArray:
        """The share of each account's amounts in each class; zero for one without amounts."""
        classes = self.classes(amounts.values, currency[amounts.owner])
        counts = histograms(amounts.owner, classes, len(currency), self.n_classes)
        return counts / np.maximum(amounts.counts, 1)[:, None]

    def own_profile(self, amounts: Amounts, shares: FloatArray) -> FloatArray:
        """An account's exact profile, for accounts that have one."""
        return np.log(amounts.quantiles(GRID)) if self.log else to_quantiles(shares)

    def in_currency(self, profiles: FloatArray, currency: IntArray) -> FloatArray:
        """Carry peers' profiles to each account's own currency, bin for bin. Classes are the same in all."""
        if not self.log:
            return profiles
        carried = profiles.copy()
        for code, among in self._each(np.where(currency == 0, -1, currency)):
            carried[among] = np.interp(profiles[among], self.log_centers[0], self.log_centers[code])
        return carried

    def log_profile(self, cdf: FloatArray, currency: IntArray) -> FloatArray:
        """Quantile functions of log amounts, whatever the support."""
        bins = to_quantiles(_masses(cdf)).astype(np.intp) - 1
        return self.log_centers[currency[:, None], bins]

    def log_quantiles(self, cdf: FloatArray, currency: IntArray, levels: Sequence[float]) -> FloatArray:
        """(n, levels), of CDFs that are linear in log amounts within each bin."""
        whole, account = np.pad(cdf, ((0, 0), (1, 1)), constant_values=(0, 1)), np.arange(len(cdf))[:, None]
        bins, logs = np.column_stack([(cdf < level).sum(axis=1) for level in levels]), np.log(self.edges)
        (low, high), (start, end) = (
            (values[at, bins], values[at, bins + 1]) for values, at in ((whole, account), (logs, currency[:, None]))
        )
        return start + (end - start) * (levels - low) / (high - low)

    def _classify(self, amounts: FloatArray, currency: IntArray, knots: IntArray) -> IntArray:
        found = np.zeros(len(amounts), dtype=np.intp)
        for code, among in self._each(currency):
            found[among] = classify(amounts[among], self.edges[code, knots + 1])
        return found

    def _each(self, currency: IntArray) -> Iterator[tuple[int, IntArray]]:
        """Each currency and its entries. Small integers are sorted by counting."""
        codes = (currency + 1).astype(np.min_scalar_type(len(self.currencies)))
        return enumerate(np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))[1:-1])


def _masses(cdf: FloatArray) -> FloatArray:
    return np.maximum(np.diff(cdf, axis=1, prepend=0.0, append=1.0), 0)
