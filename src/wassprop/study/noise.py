"""The noise floor: the error that comes from seeing only so many payments of each account."""

from collections.abc import Callable

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.transport.amounts import Amounts
from wassprop.transport.distances import w1, w2
from wassprop.transport.quantiles import GRID, to_quantiles

# With this many resampled profiles in all, a mask's mean floor is accurate to about one percent.
_TOTAL_DRAWS = 30_000
_MOST_ROUNDS = 100


def noise_floor(shares: FloatArray, counts: IntArray, seed: int) -> dict[str, FloatArray]:
    """By metric, each account's mean distance from its profile to that of as many payments resampled from it."""
    rng = np.random.default_rng(seed)
    return _mean_distances(to_quantiles(shares), lambda: to_quantiles(rng.multinomial(counts, shares)))


def log_noise_floor(amounts: Amounts, seed: int) -> dict[str, FloatArray]:
    """The same on the log scale, where the amounts themselves are resampled."""
    rng, first, counts = np.random.default_rng(seed), amounts.starts[amounts.owner], amounts.counts[amounts.owner]

    def resample() -> FloatArray:
        # Amounts ascend within each account, so sorting the drawn positions sorts the drawn amounts.
        drawn = amounts.values[np.sort(first + rng.integers(counts))]
        return np.log(Amounts(drawn, amounts.counts).quantiles(GRID))

    return _mean_distances(np.log(amounts.quantiles(GRID)), resample)


def _mean_distances(truth: FloatArray, resample: Callable[[], FloatArray]) -> dict[str, FloatArray]:
    rounds = min(_TOTAL_DRAWS // len(truth) + 1, _MOST_ROUNDS)
    floor: dict[str, FloatArray] = {"w1": np.zeros(len(truth)), "w2": np.zeros(len(truth))}
    for _ in range(rounds):
        resampled = resample()
        floor["w1"] += w1(resampled, truth) / rounds
        floor["w2"] += w2(resampled, truth) / rounds
    return floor
