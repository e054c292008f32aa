"""Missingness mechanisms. Each gives an (n,) array that is true where an account is hidden."""

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray

# Hiding a group larger than this would leave too little to learn from.
_LARGEST_GROUP = 0.9
# A group under this share of the largest gets no mask of its own: in a mean, it would count as much as a large one.
_SMALLEST_LEADER = 0.02


def hidden_count(n: int, rate: float) -> int:
    """How many of n accounts a rate hides: at least one, and never all."""
    return min(max(round(rate * n), 1), n - 1)


def random_mask(n: int, rate: float, rng: np.random.Generator) -> BoolArray:
    """Uniform, without replacement."""
    return _marked(n, rng.choice(n, hidden_count(n, rate), replace=False))


def leading_mask(order: IntArray, rate: float) -> BoolArray:
    """The first accounts of an order. Masks cut from one order are nested."""
    return _marked(len(order), order[: hidden_count(len(order), rate)])


def activity_mask(n_transactions: IntArray, rate: float, rng: np.random.Generator) -> BoolArray:
    """The quietest accounts, ties at random."""
    return leading_mask(np.lexsort((rng.random(len(n_transactions)), n_transactions)), rate)


def amount_mask(mean_amounts: FloatArray, rate: float, rng: np.random.Generator) -> BoolArray:
    """Missing not at random: the chance of being drawn grows with the square of the mean payment's rank."""
    n = len(mean_amounts)
    weights = np.searchsorted(np.sort(mean_amounts), mean_amounts, side="right") ** 2.0
    return _marked(n, rng.choice(n, hidden_count(n, rate), replace=False, p=weights / weights.sum()))


def group_masks(groups: IntArray, rate: float, count: int, rng: np.random.Generator) -> list[BoolArray]:
    """Up to `count` masks of whole groups, and none where no group can be hidden.

    Each of the largest groups has a mask to itself, whatever its size. The other groups join it at random while they
    fit within the rate.
    """
    sizes = np.bincount(groups)
    ranked = np.argsort(-sizes, kind="stable")
    ranked = ranked[(sizes[ranked] > 0) & (sizes[ranked] <= _LARGEST_GROUP * len(groups))]
    leading = min(count, np.count_nonzero(sizes[ranked] >= _SMALLEST_LEADER * sizes[ranked].max(initial=0)))
    masks = []
    for leader in ranked[:leading]:
        chosen, room = [leader], hidden_count(len(groups), rate) - sizes[leader]
        for group in rng.permutation(ranked[leading:]):
            if sizes[group] <= room:
                chosen.append(group)
                room -= sizes[group]
        masks.append(np.isin(groups, chosen))
    return masks


def _marked(n: int, chosen: IntArray) -> BoolArray:
    hidden = np.zeros(n, dtype=bool)
    hidden[chosen] = True
    return hidden
