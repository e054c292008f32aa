"""How one kind of account is estimated: from its peers' loan, and as far as they go, from its own amounts."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.models.cases import Cases
from wassprop.models.peers import Loan, Peers
from wassprop.threads import slices
from wassprop.transport.mixture import Mixture
from wassprop.transport.scale import Scale

_PROFILES_AT_ONCE = 1024


@dataclass(frozen=True)
class Estimate:
    loan: Loan
    profile: FloatArray
    shares: FloatArray
    percentiles: FloatArray  # NaN without money
    difficulty: FloatArray  # what an error bound depends on


@dataclass(frozen=True)
class Method:
    """With `m` amounts of its own, an account's history has the weight `t m / (1 + t m)`.

    `t` is `trust` for the profile, and one of `tail_trust` for each percentile. The profile's weight is also drawn up
    to reach one at `min_amounts`, so that there is no jump where the account becomes observed.
    """

    scale: Scale
    peers: Peers
    min_amounts: int
    levels: FloatArray
    trust: float
    tail_trust: FloatArray

    @classmethod
    def untuned(cls, scale: Scale, peers: Peers, min_amounts: int, levels: FloatArray) -> "Method":
        """With middling trust, which stays where there are too few peers to choose it."""
        return cls(scale, peers, min_amounts, levels, 0.3, np.full(len(levels), 0.15))

    def own_weight(self, counts: IntArray) -> FloatArray:
        ramp = np.minimum(counts / self.min_amounts, 1) ** 2
        return 1 - (1 - ramp) / (1 + self.trust * counts)

    def tail_weights(self, counts: IntArray) -> FloatArray:
        return 1 - 1 / (1 + counts[:, None] * self.tail_trust)

    def borrow(self, cases: Cases) -> Loan:
        return self.peers.lend(cases, self.peers.locate(cases))

    def blend(self, cases: Cases, loan: Loan) -> tuple[FloatArray, FloatArray]:
        """The profile and the class shares."""
        scale, some = self.scale, np.flatnonzero(cases.own.counts)
        own, weight = cases.own[some], self.own_weight(cases.own.counts)[:, None]
        profile = scale.in_currency(loan.profile, cases.currency) * (1 - weight)
        shares, own_shares = scale.shares(loan.cdf) * (1 - weight), scale.own_shares(own, cases.currency[some])
        shares[some] += weight[some] * own_shares
        # So few profiles at a time stay in the processor's cache.
        for part in slices(len(some), _PROFILES_AT_ONCE):
            chosen = np.arange(part.start, part.stop)
            profile[some[part]] += weight[some[part]] * scale.own_profile(own[chosen], own_shares[part])
        return profile if scale.log else profile.clip(1, scale.n_classes, out=profile), shares

    def estimate(self, cases: Cases) -> Estimate:
        loan, counts = self.borrow(cases), cases.own.counts
        percentiles = np.full((len(cases), len(self.levels)), np.nan)
        width: FloatArray = np.zeros(len(cases))
        if self.scale.money:
            mixture = Mixture(self.scale, cases.currency, loan.cdf, cases.own)
            mixed = mixture.percentiles(self.levels, self.tail_weights(counts))
            # Peers can widen what an account's own amounts show, but not contradict it.
            low, high = cases.own.plausible(self.levels)
            percentiles = np.maximum.accumulate(np.fmax(np.fmin(mixed, high), low), axis=1)
            width = mixture.width()
            percentiles[cases.currency < 0] = np.nan
        floor = 0.01 * self.scale.span
        sizes = np.log1p([cases.n_rows, counts])
        difficulty = np.column_stack(
            [np.log(loan.spread + floor), np.log(width + 0.1), *sizes, self.own_weight(counts)]
        )
        return Estimate(loan, *self.blend(cases, loan), percentiles, difficulty)
