import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_pinball_loss

from wassprop.learning.scores import LEVELS, conformal_quantile, pinball


def test_pinball_losses_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    truth, forecasts = rng.integers(9, size=50), rng.integers(9, size=(50, len(LEVELS)))
    expected = [mean_pinball_loss(truth, forecasts[:, at], alpha=level) for at, level in enumerate(LEVELS)]
    np.testing.assert_allclose(pinball(truth[:, None] - forecasts, LEVELS).mean(axis=0), expected)


@given(st.lists(st.integers(0, 50), min_size=1, max_size=120), st.integers(1, 99))
def test_the_conformal_quantile_is_the_order_statistic_that_counts_one_further_case(scores, percent):
    rank = min(math.ceil(Fraction(percent, 100) * (len(scores) + 1)), len(scores))
    for weights in (None, np.full(len(scores), 0.3)):
        assert conformal_quantile(np.array(scores, dtype=float), percent / 100, weights) == sorted(scores)[rank - 1]


def test_a_further_case_stays_under_the_conformal_quantile_at_its_level():
    scores = np.random.default_rng(0).exponential(size=(5000, 20))
    assert (scores[:, 0] <= conformal_quantile(scores[:, 1:], 0.9)).mean() == pytest.approx(0.9, abs=0.015)


def test_weights_move_the_conformal_quantile_to_the_weighted_population():
    scores = np.linspace(0, 1, 10_000)
    assert conformal_quantile(scores, 0.64, weights=scores) == pytest.approx(0.8, abs=1e-3)
