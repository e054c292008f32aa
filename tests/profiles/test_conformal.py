import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wassprop.profiles.fitting.conformal import Residuals, needed_accounts


def errors_of(n, rng):
    """Covariates, and errors that grow with the first."""
    covariates = rng.normal(size=(n, 3))
    return covariates, rng.exponential(size=n) * np.exp(0.7 * covariates[:, 0])


def held(bounds, covariates, errors):
    return errors <= bounds(covariates)


@given(st.integers(0, 10**6), st.integers(40, 200), st.sampled_from([50, 80, 90, 95]))
def test_without_covariates_the_bounds_are_the_order_statistics_of_split_conformal(seed, n, percent):
    errors, constant = errors_of(n, np.random.default_rng(seed))[1], np.ones((n, 2))
    bound = Residuals.of(constant, errors, np.ones(n)).bounds(percent / 100)(constant[:1])
    np.testing.assert_allclose(bound, np.sort(errors)[math.ceil(Fraction(percent, 100) * (n + 1)) - 1])


@pytest.mark.parametrize("n", [needed_accounts(0.9), 300])
def test_bounds_hold_on_new_accounts_as_often_as_they_say(n):
    rng = np.random.default_rng(0)
    rates = [held(Residuals.of(*errors_of(n, rng), np.ones(n)).bounds(0.9), *errors_of(200, rng)) for _ in range(200)]
    np.testing.assert_allclose(np.mean(rates, axis=(0, 1)), 0.905, atol=0.015)


def test_bounds_are_wider_for_harder_accounts_and_never_extrapolated():
    covariates, errors = errors_of(1000, np.random.default_rng(0))
    bounds = Residuals.of(covariates, errors, np.ones(1000)).bounds(0.9)
    easy, hard, far, farther = bounds(np.outer([-1, 1, 10, 1e9], [1, 0, 0]))
    assert hard > 1.7 * easy
    assert far == farther


def test_weights_move_the_bound_to_the_accounts_that_count():
    rng, constant, rare = np.random.default_rng(0), np.ones((4000, 1)), np.arange(4000) < 800
    errors = rng.exponential(size=4000) * np.where(rare, 5, 1)
    even, weighted = (Residuals.of(constant, errors, w).bounds(0.9) for w in (np.ones(4000), np.where(rare, 10, 0.01)))
    assert held(even, constant, errors)[rare].mean() < 0.7
    assert held(weighted, constant, errors)[rare].mean() == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("confidence", [0.5, 0.9, 0.95, 0.99, 0.999])
def test_the_needed_accounts_leave_the_largest_error_above_the_bound(confidence):
    n = needed_accounts(confidence)
    assert confidence * (n + 1) <= n - 1
