"""Which accounts have no counterpart among the observed ones."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.learning.cross_fitting import NO_FOLD
from wassprop.learning.fold_networks import Network
from wassprop.profiles.peers.inputs import Inputs


@dataclass(frozen=True)
class Novelty:
    """An account is unlike the peers if a feature lies far outside their range, or a classifier is sure of it.

    An attribute that amounts follow has narrower `limits`, since estimates stop following it at the last peer.
    """

    inputs: tuple[str, ...]
    low: FloatArray
    high: FloatArray
    spread: FloatArray
    farthest: float  # in spreads beyond the range
    longest: int  # a history with more amounts than any masked example has nothing to be compared with
    limited: tuple[str, ...]
    limits: FloatArray  # (2, limited)
    classifier: Network | None = None  # only under covariate shift
    surest: float = 1.0

    def unlike(self, inputs: Inputs) -> BoolArray:
        x = inputs.features.named(self.inputs)
        sure = (self.chance(x, np.full(len(x), NO_FOLD)) > self.surest) & (inputs.own.counts <= self.longest)
        sizes = inputs.features.named(self.limited)
        beyond = ((sizes < self.limits[0]) | (sizes > self.limits[1])).any(axis=1)
        return sure | beyond | (self.excess(x) > self.farthest)

    def excess(self, x: FloatArray) -> FloatArray:
        return (np.maximum(x - self.high, self.low - x) / self.spread).max(axis=1, initial=0)

    def chance(self, x: FloatArray, fold: IntArray) -> FloatArray:
        """The classifier's probability that features are those of a hidden account."""
        if self.classifier is None:
            return np.full(len(x), 0.5)
        return self.classifier.predict([x], np.zeros((len(x), 1), dtype=np.float32), fold)[:, 0].astype(float)
