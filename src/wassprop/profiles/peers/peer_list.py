"""The peers: the observed accounts that lend."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray, IntArray
from wassprop.columns import as_numbers
from wassprop.history.accounts import Accounts
from wassprop.history.clock import DAY, time_column
from wassprop.lazy import lazy
from wassprop.learning.cross_fitting import FOLDS, fold_of
from wassprop.profiles.features.traits import traits_of
from wassprop.transport.quantiles import step_places
from wassprop.transport.scale import Scale

ENOUGH_PEERS = 36
# A peer that has paid nothing for so long counts as half active.
_DORMANT_DAYS, _LEAST_ACTIVITY = 180, 0.1


@dataclass(frozen=True)
class PeerList:
    """`table` has each peer's `account`, `currency`, `n_amounts` and `traits`.

    Unless it was upgraded from format 1, it also has the `median` amount and when it was `last_seen`.
    """

    scale: Scale
    table: pa.Table
    key_hash: IntArray
    cdf: FloatArray

    @classmethod
    def of(cls, peers: Accounts, labels: dict[str, str]) -> "PeerList":
        columns = {
            "account": peers.table["account"],
            "currency": peers.table["currency"],
            "n_amounts": peers.amounts.counts,
            "traits": traits_of(peers, labels, numbers=True),
            "median": pa.array(peers.amounts.quantiles(np.array([0.5]))[:, 0], from_pandas=True),
            "last_seen": time_column(peers.payments.span[1]),
        }
        return cls(peers.scale, pa.table(columns), peers.key_hash, peers.cdf)

    def __len__(self) -> int:
        return len(self.key_hash)

    @lazy
    def profiles(self) -> FloatArray:
        return self.scale.profile(self.cdf)

    @lazy
    def steps(self) -> IntArray:
        """(steps, peers): where each profile steps up."""
        return step_places(self.cdf[:, self.scale.steps].T)

    @lazy
    def values(self) -> FloatArray:
        """Each peer's profile, CDF and mean squared quantile: the columns whose weighted mean makes an estimate."""
        return np.column_stack([self.profiles, self.cdf, (self.profiles**2).mean(axis=1)])

    @lazy
    def activity(self) -> FloatArray:
        """One for a peer that still pays, or has no times, and falling toward zero as it lies dormant."""
        last = as_numbers(self.table["last_seen"])
        if np.isnan(last).all():
            return np.ones(len(self))
        # A few stray dates must not make everyone else look dormant.
        idle = np.nan_to_num(np.nanquantile(last, 0.9) - last).clip(min=0) / DAY
        return np.maximum(1 / (1 + (idle / _DORMANT_DAYS) ** 2), _LEAST_ACTIVITY)

    @lazy
    def widest_bound(self) -> float:
        """A bound is of no use beyond the root mean square W2 between two peers drawn at random."""
        return float(np.sqrt(2 * self.profiles.var(axis=0).mean())) + 1e-9


def enough_peers(key_hash: IntArray, seed: int) -> bool:
    """Whether there are enough peers, in every fold, to learn from and to choose a graph with."""
    return len(key_hash) >= ENOUGH_PEERS and bool(np.bincount(fold_of(key_hash, seed), minlength=FOLDS).all())
