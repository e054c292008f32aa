from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from wassprop.learning.distribution import Components, Distribution

LEVELS = np.array([0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99])


def mixture(weight, location, width, repeat, amounts, unit=3.0):
    arrays = (np.array(a, dtype="f4") for a in (weight, location, width, repeat, np.log(amounts) - unit))
    n = np.shape(weight)[1]
    return Distribution(Components(*arrays), np.full(n, unit), np.full(n, 1e3), np.array(amounts))


def random(seed, n=40):
    rng = np.random.default_rng(seed)
    shares, amounts = rng.dirichlet(np.ones(10), n).T, np.exp(rng.normal(3, 1, (4, n))).round(2)
    return mixture(shares[:6], rng.normal(size=(6, n)), rng.uniform(0.05, 0.5, (6, n)), shares[6:], amounts), amounts


def at_least(found, amounts, money):
    parts = found.components
    bumps = parts.weight * stats.logistic.sf(np.log(money) - found.unit, parts.location, parts.width)
    return bumps.sum(axis=0) + (parts.repeat * (amounts >= money)).sum(axis=0)


@pytest.mark.parametrize("seed", range(5))
def test_quantiles_invert_the_distribution(seed):
    found, amounts = random(seed)
    for level, money in zip(LEVELS, found.quantiles(LEVELS).T, strict=True):
        assert (at_least(found, amounts, money * 0.998) >= 1 - level - 1e-4).all()
        assert (at_least(found, amounts, money * 1.002) <= 1 - level + 1e-4).all()


@pytest.mark.parametrize("factor", [0.5, 1, 1e3, 1e9])
def test_chance_includes_ties_and_is_accurate_far_into_the_tail(factor):
    found, amounts = random(0)
    money = amounts[0] * factor
    expected = np.maximum(at_least(found, amounts, money), 0.01 * at_least(found, amounts, money / 1.25))
    np.testing.assert_allclose(found.chance(money), expected, rtol=1e-4)


def test_chance_is_never_zero_and_unknown_for_a_hidden_amount():
    chance = random(0, n=2)[0].chance(np.array([1e300, np.nan]))
    assert chance[0] > 0
    assert np.isnan(chance[1])


@pytest.mark.parametrize("amount", [0.07, 9.99, 1234.56, 98765.43, 12345678.91, 1.234])
def test_a_recurring_amount_is_exact_and_a_small_rise_is_not_rare(amount):
    found = mixture([[1e-4]], [[np.log(amount) - 3]], [[0.002]], [[1 - 1e-4]], [[amount]])
    assert found.quantiles([0.5, 0.999])[0] == pytest.approx([amount, 1.25 * amount], rel=1e-15)
    assert found.chance(np.array([amount])) > 0.999
    assert found.chance(np.array([1.1 * amount])) == pytest.approx(0.01, rel=0.01)


def test_moments_and_normal_scores_match_a_simulation():
    found = mixture([[0.5], [0.2]], [[0], [1]], [[0.1], [0.15]], [[0.3]], [[30.0]])
    rng, n = np.random.default_rng(0), 400_000
    draws = np.stack([np.exp(rng.logistic(3, 0.1, n)), np.exp(rng.logistic(4, 0.15, n)), np.full(n, 30.0)])
    draws = draws[rng.choice(3, n, p=[0.5, 0.2, 0.3]), np.arange(n)]
    np.testing.assert_allclose(np.ravel(found.moments()), [draws.mean(), draws.std()], rtol=0.03)
    np.testing.assert_allclose(np.ravel(found.log_moments()), [np.log(draws).mean(), np.log(draws).std()], rtol=0.01)
    middle = stats.percentileofscore(draws, 30, kind="mean") / 100
    assert found.normal_scores(np.array([30.0])) == pytest.approx(stats.norm.ppf(middle), abs=0.01)


def test_the_tail_is_short_above_the_ceiling_and_chance_still_inverts_quantiles():
    plain = mixture([[1.0]], [[0]], [[1]], [[0.0]], [[1.0]])
    found = replace(plain, ceiling=np.array([2.0]))
    median, top = found.quantiles([0.5, 0.99])[0]
    assert median == plain.quantiles([0.5])[0, 0]
    assert np.log(top) - 3 == pytest.approx(2 + (stats.logistic.ppf(0.99) - 2) / 5, abs=1e-3)
    assert found.chance(np.array([top])) == pytest.approx(0.01, rel=0.01)


def test_a_remote_component_does_not_rule_the_mean():
    found = mixture([[0.9995], [0.0005]], [[0], [20]], [[0.1], [1]], [[0.0]], [[1.0]])
    assert found.moments()[0] == pytest.approx(np.exp(3), rel=0.05)


def test_each_forecast_may_have_its_own_levels_and_is_the_same_alone():
    found, levels = random(0)[0], np.random.default_rng(0).uniform(0.5, 0.9999, 40)
    alone = [found.take(np.array([at])).quantiles([level])[0, 0] for at, level in enumerate(levels)]
    np.testing.assert_allclose(found.quantiles(levels[None])[:, 0], alone, rtol=1e-4)


def test_widening_adds_its_variance_and_a_tail_keeps_the_total_weight():
    found = mixture([[0.6], [0.4]], [[0], [1]], [[0.1], [0.3]], [[0.0]], [[1.0]])
    wider = replace(found, components=found.components.widened(np.array([0.5])))
    assert wider.log_moments()[1] ** 2 == pytest.approx(found.log_moments()[1] ** 2 + 0.5, rel=1e-5)
    parts = random(0)[0].components.with_tail(0.01, np.zeros(40), 2.0)
    np.testing.assert_allclose(parts.weight.sum(axis=0) + parts.repeat.sum(axis=0), 1, rtol=1e-6)


def test_without_a_unit_every_figure_is_unknown():
    found, amounts = random(0)
    found = replace(found, unit=np.full(40, np.nan))
    figures = found.quantiles(LEVELS), found.chance(amounts[0]), found.moments(), found.log_moments()
    assert all(np.isnan(figure).all() for figure in figures)
