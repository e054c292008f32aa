"""How one cohort is estimated: from its peers, and as far as they go, from its own amounts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.profiles.peers.inputs import Inputs
from wassprop.profiles.peers.nearest import NearestPeers
from wassprop.profiles.peers.weights import Borrowers, PeerEstimate, PeerMethod
from wassprop.threads import slices
from wassprop.transport.scale import Scale

_PROFILES_AT_ONCE = 1024


@dataclass(frozen=True)
class Estimate:
    borrowers: Borrowers
    reached: BoolArray
    profile: FloatArray
    shares: FloatArray
    cdf: FloatArray  # the mixture of the peers
    difficulty: FloatArray  # what an error bound depends on


@dataclass(frozen=True)
class Blend:
    """With `m` amounts of its own, an account's history has the weight `trust m / (1 + trust m)`.

    That weight is drawn up to reach one at `min_amounts`, so that there is no jump where the account becomes observed.
    """

    peers: PeerMethod
    min_amounts: int
    trust: float = 0.3  # stays where there are too few peers to choose it

    @property
    def scale(self) -> Scale:
        return self.peers.peer_list.scale

    def own_weight(self, counts: IntArray) -> FloatArray:
        ramp = np.minimum(counts / self.min_amounts, 1) ** 2
        return 1 - (1 - ramp) / (1 + self.trust * counts)

    def borrow(self, inputs: Inputs) -> PeerEstimate:
        return self.peers.estimate(self.peers.borrowers(inputs))

    def peer_logs(self, cdf: FloatArray, currency: IntArray, levels: Sequence[float]) -> FloatArray:
        """(accounts, levels): the log quantiles that peers lend to the limits, or NaN.

        Only the learned graph lends, since no other reads all that is known of an account.
        """
        lends = isinstance(self.peers, NearestPeers) & self.scale.money & ~self.scale.thin[currency]
        logs = np.full((len(cdf), len(levels)), np.nan, dtype=np.float32)
        if lends.any():
            logs[lends] = self.scale.log_quantiles(cdf[lends], currency[lends], levels)
        return logs

    def profiles(self, inputs: Inputs, borrowed: PeerEstimate) -> tuple[FloatArray, FloatArray]:
        """The profile and the class shares."""
        scale, some = self.scale, np.flatnonzero(inputs.own.counts)
        own, weight = inputs.own[some], self.own_weight(inputs.own.counts)[:, None]
        profile = scale.in_currency(borrowed.profile, inputs.currency) * (1 - weight)
        shares, own_shares = scale.shares(borrowed.cdf) * (1 - weight), scale.own_shares(own, inputs.currency[some])
        shares[some] += weight[some] * own_shares
        # So few profiles at a time stay in the processor's cache.
        for part in slices(len(some), _PROFILES_AT_ONCE):
            chosen = np.arange(part.start, part.stop)
            profile[some[part]] += weight[some[part]] * scale.own_profile(own[chosen], own_shares[part])
        return profile if scale.log else profile.clip(1, scale.n_classes, out=profile), shares

    def estimate(self, inputs: Inputs) -> Estimate:
        borrowers, counts = self.peers.borrowers(inputs), inputs.own.counts
        borrowed = self.peers.estimate(borrowers)
        width: FloatArray = np.zeros(len(inputs))
        if self.scale.money:
            width = np.diff(self.scale.log_quantiles(borrowed.cdf, inputs.currency, (0.25, 0.95)))[:, 0]
        floor = 0.01 * self.scale.span
        sizes = np.log1p([inputs.n_rows, counts])
        difficulty = np.column_stack(
            [np.log(borrowed.spread + floor), np.log(width + 0.1), *sizes, self.own_weight(counts)]
        )
        return Estimate(borrowers, borrowed.reached, *self.profiles(inputs, borrowed), borrowed.cdf, difficulty)
