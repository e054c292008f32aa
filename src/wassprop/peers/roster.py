"""The peers: the observed accounts that lend."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray, IntArray
from wassprop.features.cross_fitting import FOLDS, fold_of
from wassprop.transport.quantiles import step_places
from wassprop.transport.scale import Scale

ENOUGH_PEERS = 36


@dataclass(frozen=True)
class Roster:
    """`table` has each peer's `account`, `currency`, `n_amounts` and `traits`."""

    scale: Scale
    table: pa.Table
    key_hash: IntArray
    cdf: FloatArray

    def __len__(self) -> int:
        return len(self.key_hash)

    @cached_property
    def profiles(self) -> FloatArray:
        return self.scale.profile(self.cdf)

    @cached_property
    def steps(self) -> IntArray:
        """(steps, peers): where each profile steps up."""
        return step_places(self.cdf[:, self.scale.steps].T)

    @cached_property
    def values(self) -> FloatArray:
        """Each peer's profile, CDF and mean squared quantile: the columns whose weighted mean makes an estimate."""
        return np.column_stack([self.profiles, self.cdf, (self.profiles**2).mean(axis=1)])

    @cached_property
    def widest_bound(self) -> float:
        """A bound is of no use beyond the root mean square W2 between two peers drawn at random."""
        return float(np.sqrt(2 * self.profiles.var(axis=0).mean())) + 1e-9


def enough_peers(key_hash: IntArray, seed: int) -> bool:
    """Whether there are enough peers, in every fold, to learn from and to choose a graph with."""
    return len(key_hash) >= ENOUGH_PEERS and bool(np.bincount(fold_of(key_hash, seed), minlength=FOLDS).all())
