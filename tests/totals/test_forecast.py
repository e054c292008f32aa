import numpy as np
import pytest

from wassprop.learning.distribution import Components, Distribution
from wassprop.totals.forecast import TotalForecast

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95, 0.99]
WEIGHT, LOCATION, WIDTH = np.array([[0.7, 0.3], [1.0, 2.0], [0.15, 0.25]], dtype=np.float32)


def mixture(active, unit=0.0):
    none = np.empty((0, 1), dtype=np.float32)
    parts = Components(WEIGHT[:, None], LOCATION[:, None], WIDTH[:, None], none, none)
    total, count = (Distribution(parts, np.array([each]), np.array([1e3]), none) for each in (unit, 0.0))
    return TotalForecast(np.float32([active]), total, count, np.array([True]))


def draws(active, n=400_000):
    rng = np.random.default_rng(0)
    bump = (rng.random(n) > WEIGHT[0]).astype(int)
    return np.exp(rng.logistic(LOCATION[bump], WIDTH[bump])) * (rng.random(n) < active)


@pytest.mark.parametrize("active", [0.1, 0.6, 1.0])
def test_totals_and_counts_agree_with_simulation(active):
    forecast, sample = mixture(active, np.log(100)), draws(active)
    assert forecast.total_quantiles(LEVELS)[0] == pytest.approx(100 * np.quantile(sample, LEVELS), rel=0.02)
    assert forecast.means()[0, 0] == pytest.approx(100 * sample.mean(), rel=0.02)
    counts = np.maximum(sample.round(), sample > 0)
    assert forecast.count_quantiles(LEVELS)[0] == pytest.approx(np.quantile(counts, LEVELS), abs=1)
    for at in (0.0, 1.0, 3.0, 9.0):
        assert forecast.total_chance(np.array([100 * at]))[0] == pytest.approx((sample >= at).mean(), abs=0.003)
        assert forecast.count_chance(np.array([at]))[0] == pytest.approx((counts >= at).mean(), abs=0.003)


def test_a_dormant_account_has_a_median_of_zero_and_its_usual_total_as_p99():
    dormant = mixture(1e-5)
    assert dormant.total_quantiles([0.5, 0.99])[0] == pytest.approx([0, np.median(draws(1))], rel=0.02)
    assert dormant.means()[0, 0] < 1e-4


def test_a_percentile_is_zero_or_a_plausible_total_however_near_its_level_is_to_the_chance_of_none():
    limits = np.array([mixture(active).total_quantiles([0.95])[0, 0] for active in np.linspace(0.0501, 0.07, 50)])
    assert (np.diff(limits) >= 0).all()
    assert limits[limits > 0].min() == pytest.approx(np.quantile(draws(1), 0.09), rel=0.03)


def test_larger_totals_stay_rarer_far_into_the_tail():
    chances = [mixture(0.5).total_chance(np.array([10.0**power]))[0] for power in range(1, 12)]
    assert (np.diff(chances) < 0).all()
    assert chances[-1] > 0
