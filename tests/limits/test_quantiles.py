import numpy as np
import pytest
from scipy.stats import binomtest, norm

from wassprop.limits.quantiles import SortedLogs, plausible_levels

LEVELS = np.array([[0.05], [0.5], [0.9], [0.99]])


def draw(seed):
    rng = np.random.default_rng(seed)
    owner = rng.permutation(np.repeat(np.arange(8), rng.integers(1, 60, 8)))
    return owner, rng.normal(0, 5, len(owner)).round(seed % 3), rng.integers(1, 9, len(owner)) / 8


@pytest.mark.parametrize("seed", range(6))
def test_quantiles_are_numpys_and_smooth_ones_their_mean_over_a_window(seed):
    owner, logs, weights = draw(seed)
    found = SortedLogs.of(owner, logs).weighted(weights)
    windows = LEVELS + 0.25 * LEVELS * (1 - LEVELS) * np.linspace(-1, 1, 4001)
    for account in range(8):
        own = {"a": logs[owner == account], "weights": weights[owner == account], "method": "inverted_cdf"}
        assert found.quantiles(LEVELS + 1e-4)[:, account] == pytest.approx(np.quantile(q=LEVELS[:, 0] + 1e-4, **own))
        expected = np.quantile(q=windows, **own).mean(axis=1)
        assert found.smooth_quantiles(LEVELS, 0.25)[:, account] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_smooth_quantiles_move_by_no_more_than_the_amounts(seed):
    owner, logs, weights = draw(seed)
    noisy = logs + np.random.default_rng(seed).uniform(-1e-6, 1e-6, len(logs))
    one, other = (SortedLogs.of(owner, x).weighted(weights).smooth_quantiles(LEVELS, 0.25) for x in (logs, noisy))
    assert np.abs(one - other).max() < 1.2e-6


def test_sums_that_wrap_around_leave_the_quantiles_right():
    logs = np.tile(np.linspace(600, 700, 1001), 100)
    found = SortedLogs.of(np.arange(len(logs)) // 1001, logs).weighted(np.ones(len(logs)))
    assert found.smooth_quantiles(np.array([[0.5]]), 0.25) == pytest.approx(650)


def test_plausible_levels_are_wilsons_interval():
    expected = binomtest(45, 50).proportion_ci(0.99, "wilson")
    assert plausible_levels(np.array(0.9), np.array(50), norm.ppf(0.995)) == pytest.approx(expected)
