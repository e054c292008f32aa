"""The noise floor: the error that comes from seeing only so many payments of each account."""

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.transport.distances import w1, w2
from wassprop.transport.quantiles import to_quantiles

# With this many resampled profiles in all, a mask's mean floor is accurate to about one percent.
_TOTAL_DRAWS = 30_000
_MOST_ROUNDS = 100


def noise_floor(shares: FloatArray, counts: IntArray, seed: int) -> dict[str, FloatArray]:
    """By metric, each account's mean distance from its profile to that of as many payments resampled from it."""
    rng = np.random.default_rng(seed)
    truth = to_quantiles(shares)
    rounds = min(_TOTAL_DRAWS // len(counts) + 1, _MOST_ROUNDS)
    floor: dict[str, FloatArray] = {"w1": np.zeros(len(counts)), "w2": np.zeros(len(counts))}
    for _ in range(rounds):
        resampled = to_quantiles(rng.multinomial(counts, shares))
        floor["w1"] += w1(resampled, truth) / rounds
        floor["w2"] += w2(resampled, truth) / rounds
    return floor
