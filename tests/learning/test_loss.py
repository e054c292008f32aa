from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from wassprop.learning.distribution import Components
from wassprop.learning.loss import bump_widths, mixture_loss, thresholds, width_slopes

STEP = 1e-6


@pytest.mark.parametrize("repeats", [0, 2])
@pytest.mark.parametrize("name", ["weight", "location", "width", "repeat"])
def test_slopes_are_the_finite_differences_of_the_loss(name, repeats):
    rng, n = np.random.default_rng(0), 8
    shares, logs, truth = rng.dirichlet(np.ones(3 + repeats), n).T, rng.normal(size=(repeats, n)), rng.normal(size=n)
    logs[:1, ::2] = truth[::2]
    parts = Components(shares[:3], rng.normal(size=(3, n)), rng.uniform(0.1, 0.8, (3, n)), shares[3:], logs)
    points, values = thresholds(truth, np.ones(n), rng), getattr(parts, name)

    def loss(change):
        return mixture_loss(replace(parts, **{name: values + change.reshape(values.shape)}), truth, *points)[0]

    expected = [(loss(step) - loss(-step)) / (2 * STEP) for step in STEP * np.eye(values.size)]
    slopes = getattr(mixture_loss(parts, truth, *points)[1], name)
    np.testing.assert_allclose(slopes.ravel(), expected, rtol=1e-5, atol=1e-6)


def test_the_true_distribution_has_the_least_loss():
    rng, ones = np.random.default_rng(0), np.ones((1, 50_000))
    truth = np.where(rng.random(ones.size) < 0.3, 0.5, rng.logistic(0, 0.3, ones.size))
    points = thresholds(truth, ones[0], rng)

    def loss(location=0.0, width=0.3, repeat=0.3):
        parts = Components(*(value * ones for value in (1 - repeat, location, width, repeat, 0.5)))
        return mixture_loss(parts, truth, *points)[0]

    for name, values in {"location": (-0.05, 0.05), "width": (0.26, 0.34), "repeat": (0.25, 0.35)}.items():
        assert loss() < min(loss(**{name: value}) for value in values)


def test_thresholds_integrate_over_each_side_of_the_truth():
    truth = np.full(20_000, 2.0)
    at, span = thresholds(truth, np.ones(len(truth)), np.random.default_rng(0))
    for side, sign in zip(np.split(np.arange(len(at)), 2), (-1, 1), strict=True):
        assert (sign * (at[side] - truth) >= 0).all()
        assert (span * stats.norm.pdf(at, 2, 0.7))[side].sum(axis=0).mean() == pytest.approx(0.5, abs=0.005)


def test_width_slopes_are_the_finite_differences_of_the_widths():
    outputs = np.linspace(-5, 2.5, 30)
    below, widths, above = (bump_widths(outputs + step, np.array(0.4), 0.01) for step in (-STEP, 0, STEP))
    np.testing.assert_allclose(width_slopes(widths, 0.01), (above - below) / (2 * STEP), rtol=1e-5)
