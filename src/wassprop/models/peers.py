"""The peers, what they lend, and the simplest way to borrow it: from all of them alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.features.codes import names_of, positions_in
from wassprop.models.cases import Cases
from wassprop.transport.quantiles import GRID, monotone
from wassprop.transport.scale import Scale


@dataclass(frozen=True)
class Roster:
    """The accounts that lend. `table` has their `account`, `currency`, `n_amounts` and `traits`."""

    scale: Scale
    table: pa.Table
    draw: IntArray
    cdf: FloatArray

    def __len__(self) -> int:
        return len(self.draw)

    @cached_property
    def names(self) -> pa.Array:
        return names_of(self.table)

    @cached_property
    def profiles(self) -> FloatArray:
        return self.scale.profile(self.cdf)

    @cached_property
    def values(self) -> FloatArray:
        """Columns whose weighted mean makes a whole `Loan`."""
        return np.column_stack([self.profiles, self.cdf, (self.profiles**2).mean(axis=1)])

    @cached_property
    def dispersion(self) -> float:
        """The root mean square W2 from the peers to their barycenter."""
        return float(np.sqrt(self.profiles.var(axis=0).mean()))

    def loan(self, points: FloatArray, means: FloatArray, reached: BoolArray) -> "Loan":
        profile = monotone(means[:, : GRID.size], *self.scale.positions[[0, -1]])
        spread = np.sqrt(np.maximum(means[:, -1] - (profile**2).mean(axis=1), 0))
        return Loan(points, profile, monotone(means[:, GRID.size : -1], 0, 1), spread, reached)


@dataclass(frozen=True)
class Loan:
    points: FloatArray  # where the graph located the accounts
    profile: FloatArray  # the peers' barycenter
    cdf: FloatArray  # their mixture
    spread: FloatArray  # how far they lie from the barycenter
    reached: BoolArray  # false where no peer is in reach, and the account gets the mean of all


@dataclass(frozen=True)
class Terms:
    """Who lent what to one account. The weights are over the whole roster."""

    weights: FloatArray
    mixture_weights: FloatArray
    odds: FloatArray | None = None  # the factor by which the odds of the mixture's CDF were moved at each knot


class Peers(Protocol):
    """A graph between accounts and peers. No profile borrows from itself."""

    @property
    def label(self) -> str:
        """The value of `--graph` that stands for it, then any settings after a comma."""

    def locate(self, cases: Cases) -> FloatArray:
        """All that `lend` needs to know of the features, which is stored so that an answer can be explained."""

    def lend(self, cases: Cases, points: FloatArray) -> Loan: ...

    def terms(self, case: Cases, point: FloatArray) -> Terms: ...


@dataclass(frozen=True)
class NoGraph:
    """Every lender weighs the same."""

    roster: Roster
    lends: BoolArray

    label = "none"

    def locate(self, cases: Cases) -> FloatArray:
        return np.empty((len(cases), 0), dtype=np.float32)

    def lend(self, cases: Cases, points: FloatArray) -> Loan:
        itself, count = positions_in(cases.names, self.roster.names), self.lends.sum()
        inside = (itself >= 0) & self.lends[itself]
        means = np.tile(self._mean, (len(cases), 1))
        if count > 1:
            means[inside] += (self._mean - self.roster.values[itself[inside]]) / (count - 1)
        return self.roster.loan(points, means, count > inside)

    def terms(self, case: Cases, point: FloatArray) -> Terms:
        lends = self.lends & (np.arange(len(self.lends)) != positions_in(case.names, self.roster.names))
        weights = lends / lends.sum() if lends.any() else 1.0 * self.lends
        return Terms(weights, weights)

    @cached_property
    def _mean(self) -> FloatArray:
        return self.roster.values[self.lends].mean(axis=0)
