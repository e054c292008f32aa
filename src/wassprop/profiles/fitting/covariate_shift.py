"""Covariate shift: whether hidden accounts differ from observed ones, and the weights that correct for it."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.learning.cross_fitting import fold_of
from wassprop.learning.fold_networks import MEMBERS, Network, train_network
from wassprop.learning.training import Recipe
from wassprop.profiles.features.columns import Columns, Group
from wassprop.profiles.novelty import Novelty
from wassprop.profiles.peers.inputs import Inputs

# Dates are left out: a new account is always newer than the rest, and that alone is no reason to doubt it.
_COMPARED = (Group.ACTIVITY, Group.CATEGORIES, Group.COUNTERPARTIES, Group.ATTRIBUTES)
_FEWEST = 20
# Hidden accounts differ when a classifier that never saw them tells them apart with an AUC clearly above this.
_APART = 0.6
# More extreme weights would leave the validation resting on a handful of accounts.
_WEIGHTS = (0.1, 4.0)
# Amounts follow an attribute if the two correlate by this much, and by so many standard errors.
_FOLLOWS, _BEYOND_CHANCE = 0.2, 3.0
# How far such an attribute may lie beyond the observed range, in standard deviations.
_LEEWAY = 0.1


@dataclass(frozen=True)
class CovariateShift:
    novelty: Novelty
    auc: float | None
    weights: FloatArray  # how much more common each example's like is among the hidden accounts than the observed

    @classmethod
    def of(
        cls,
        examples: Inputs,
        typical: BoolArray,
        level: FloatArray,
        hidden: Inputs,
        seed: int,
        rng: np.random.Generator,
    ) -> "CovariateShift":
        """The range is that of all masked `examples`; the classifier sets the `typical` ones against the `hidden`.

        `level` is the mean of each example's true profile.
        """
        names, peers = examples.features.names_in(*_COMPARED), examples[typical]
        x = examples.features.named(names)
        low, high = np.quantile(x[:: max(len(x) // 4000, 1)], [0.002, 0.998], axis=0).astype(np.float32)
        longest = int(np.quantile(peers.own.counts, 0.95))
        limits = _limits(peers.features, level[typical])
        novelty = Novelty(names, low, high, np.maximum(x.std(axis=0), 0.1), 3.0, longest, *limits)
        novelty = replace(novelty, farthest=max(novelty.farthest, float(np.quantile(novelty.excess(x), 0.995))))
        hidden, auc = hidden[hidden.own.counts <= longest], None
        if (fewer := min(len(peers), len(hidden))) >= _FEWEST and names:
            classifier, auc, surest = _classifier(peers, hidden, names, seed, rng)
            if auc - 2 / np.sqrt(12 * fewer) > _APART:
                novelty = replace(novelty, classifier=classifier, surest=surest)
        chance = novelty.chance(x, _member(examples.key_hash, seed))
        return cls(novelty, auc, np.clip(chance / np.maximum(1 - chance, 1e-6), *_WEIGHTS))


def _limits(features: Columns, level: FloatArray) -> tuple[tuple[str, ...], FloatArray]:
    """The numeric attributes that the accounts' level follows, and the range of each."""
    names = tuple(name for name in features.names_in(Group.ATTRIBUTES) if name.endswith("_size"))
    ranks = features.named(tuple(name.removesuffix("size") + "rank" for name in names))
    correlations = (ranks - ranks.mean(axis=0)).T @ (level - level.mean()) / len(level)
    correlations /= ranks.std(axis=0) * level.std() + 1e-12
    follows = np.abs(correlations) > max(_FOLLOWS, _BEYOND_CHANCE / np.sqrt(len(level)))
    sizes = features.named(names)[:, follows]
    leeway = _LEEWAY * sizes.std(axis=0)
    return tuple(compress(names, follows)), np.array([sizes.min(axis=0) - leeway, sizes.max(axis=0) + leeway])


def _classifier(
    peers: Inputs, hidden: Inputs, names: tuple[str, ...], seed: int, rng: np.random.Generator
) -> tuple[Network, float, float]:
    """A cross-fitted classifier, its AUC, and the probability that hardly any peer exceeds."""
    x = np.vstack([peers.features.named(names), hidden.features.named(names)])
    is_hidden = np.arange(len(x)) >= len(peers)
    fold = _member(np.r_[peers.key_hash, hidden.key_hash], seed)
    weight = np.where(is_hidden, 1 / len(hidden), 1 / len(peers))
    offset, target = np.zeros((len(x), 1), dtype=np.float32), is_hidden[:, None].astype(np.float32)
    recipe = Recipe((16,), steps=120, batch=96, decay=2.0, noise=0.3)
    network = train_network(x, offset, target, fold, weight, binary=1, recipe=recipe, rng=rng)
    chance = network.predict([x], offset, fold)[:, 0]
    # The AUC by ranks, which the threshold needs too, and which spares loading scikit-learn.
    ranked = np.sort(chance[~is_hidden])
    beaten = sum(np.searchsorted(ranked, chance[is_hidden], side=side) for side in ("left", "right"))
    return network, float(np.mean(beaten) / 2 / len(peers)), max(0.9, float(np.quantile(ranked, 0.995)))


def _member(key_hash: IntArray, seed: int) -> IntArray:
    """No amount is read here, so the held-out accounts can take part like the others."""
    return np.where(fold_of(key_hash, seed) < MEMBERS, fold_of(key_hash, seed), key_hash % MEMBERS)
