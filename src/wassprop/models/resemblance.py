"""Whether the hidden accounts resemble the observed ones, and which of them have no counterpart."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.features.columns import Columns, Group
from wassprop.features.folds import NO_FOLD, fold_of
from wassprop.models.cases import Cases
from wassprop.networks.network import MEMBERS, Network, Recipe, train

# Dates are left out: a new account is always newer than the rest, and that alone is no reason to doubt it.
_COMPARED = (Group.ACTIVITY, Group.CATEGORIES, Group.COUNTERPARTIES, Group.ATTRIBUTES)
_FEWEST = 20
# Hidden accounts differ when a classifier that never saw them tells them apart with an AUC clearly above this.
_APART = 0.6
# More extreme weights would leave the validation resting on a handful of accounts.
_WEIGHTS = (0.1, 4.0)


@dataclass(frozen=True)
class Resemblance:
    """An account is unlike the peers if a feature lies far outside their range, or a classifier is sure of it."""

    low: FloatArray
    high: FloatArray
    spread: FloatArray
    farthest: float
    auc: float | None
    classifier: Network | None  # only where the hidden accounts differ
    surest: float
    longest: int  # a history with more amounts than were rehearsed has nothing to be compared with

    @classmethod
    def of(
        cls, rehearsed: Cases, typical: BoolArray, hidden: Cases, seed: int, rng: np.random.Generator
    ) -> "Resemblance":
        """The range is that of all `rehearsed` cases; the classifier sets the `typical` ones against the `hidden`."""
        x, peers = _compared(rehearsed.features), rehearsed[typical]
        low, high = np.quantile(x[:: max(len(x) // 4000, 1)], [0.002, 0.998], axis=0).astype(np.float32)
        spread = np.maximum(x.std(axis=0), 0.1)
        farthest = max(3.0, float(np.quantile(_excess(x, low, high, spread), 0.995)))
        longest = int(np.quantile(peers.own.counts, 0.95))
        hidden = hidden[hidden.own.counts <= longest]
        if min(len(peers), len(hidden)) < _FEWEST or not x.shape[1]:
            return cls(low, high, spread, farthest, None, None, 1.0, longest)
        x = np.vstack([x[typical], _compared(hidden.features)])
        is_hidden = np.arange(len(x)) >= len(peers)
        fold = _member(np.r_[peers.draw, hidden.draw], seed)
        weight = np.where(is_hidden, 1 / len(hidden), 1 / len(peers))
        offset, target = np.zeros((len(x), 1), dtype=np.float32), is_hidden[:, None].astype(np.float32)
        recipe = Recipe((16,), steps=120, batch=96, decay=2.0, noise=0.3)
        network = train(x, offset, target, fold, weight, binary=1, recipe=recipe, rng=rng)
        chance = network.predict([x], offset, fold)[:, 0]
        # The AUC by ranks, which the threshold below needs too, and which spares loading scikit-learn.
        ranked = np.sort(chance[~is_hidden])
        beaten = sum(np.searchsorted(ranked, chance[is_hidden], side=side) for side in ("left", "right"))
        auc = float(np.mean(beaten) / 2 / len(peers))
        apart = auc - 2 / np.sqrt(12 * min(len(peers), len(hidden))) > _APART
        surest = max(0.9, float(np.quantile(ranked, 0.995)))
        return cls(low, high, spread, farthest, auc, network if apart else None, surest, longest)

    def weights(self, peers: Cases, seed: int) -> FloatArray:
        """How much more common each peer's like is among the hidden accounts than among the observed."""
        chance = self._chance(_compared(peers.features), _member(peers.draw, seed))
        return np.clip(chance / np.maximum(1 - chance, 1e-6), *_WEIGHTS)

    def unlike(self, cases: Cases) -> BoolArray:
        x = _compared(cases.features)
        sure = self._chance(x, np.full(len(x), NO_FOLD)) > self.surest
        sure &= cases.own.counts <= self.longest
        return sure | (_excess(x, self.low, self.high, self.spread) > self.farthest)

    def _chance(self, x: FloatArray, fold: IntArray) -> FloatArray:
        if self.classifier is None:
            return np.full(len(x), 0.5)
        return self.classifier.predict([x], np.zeros((len(x), 1), dtype=np.float32), fold)[:, 0].astype(float)


def _compared(features: Columns) -> FloatArray:
    return features.values.compress(features.among(*_COMPARED), axis=1)


def _excess(x: FloatArray, low: FloatArray, high: FloatArray, spread: FloatArray) -> FloatArray:
    return (np.maximum(x - high, low - x) / spread).max(axis=1, initial=0)


def _member(draw: IntArray, seed: int) -> IntArray:
    """No amount is read here, so the held-out accounts can take part like the others."""
    return np.where(fold_of(draw, seed) < MEMBERS, fold_of(draw, seed), draw % MEMBERS)
