import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.jobs.bank import plain_percentile
from tests.transport.plain import money, samples, scale_of
from wassprop.transport.amounts import Amounts
from wassprop.transport.mixture import Mixture, six_digits

# No share of a short list equals one of these, so rounding never decides which side of a step is meant.
LEVELS = np.array([0.0103, 0.5003, 0.8503, 0.9903])
SMOOTH = np.exp(np.random.default_rng(0).normal(4, 1, 20_000))


def amounts_of(*accounts):
    return Amounts(np.concatenate([np.sort(own) for own in accounts]), np.array([len(own) for own in accounts]))


@given(samples, samples, st.lists(st.lists(money, max_size=12), min_size=2, max_size=2), st.integers(1, 99))
def test_percentiles_are_where_the_mixture_first_reaches_each_level(euros, yen, owns, percent):
    amounts, currency = {"EUR": euros, "JPY": yen}, np.arange(2)
    scale = scale_of(amounts)
    lent = scale.cdf(amounts_of(*(amounts[name][::2] for name in scale.currencies)), currency)
    weight = np.array([[percent / 100 if own else 0] * len(LEVELS) for own in owns])
    found = Mixture(scale, currency, lent, amounts_of(*owns)).percentiles(LEVELS, weight)
    for n, own in enumerate(owns):
        expected = [plain_percentile(level, scale.edges[n], lent[n], own, weight[n, 0]) for level in LEVELS]
        np.testing.assert_allclose(found[n], expected, rtol=1e-5)


def test_without_own_amounts_percentiles_are_those_of_the_lenders_payments():
    scale, currency, lenders = scale_of({"": SMOOTH}), np.zeros(1, dtype=np.intp), SMOOTH[SMOOTH > 40]
    mixture = Mixture(scale, currency, scale.cdf(amounts_of(lenders), currency), Amounts.none(1))
    np.testing.assert_allclose(
        mixture.percentiles(LEVELS, np.zeros((1, 4)))[0], np.quantile(lenders, LEVELS), rtol=0.02
    )


def test_a_recurring_amount_comes_back_to_the_cent():
    scale, currency = scale_of({"": SMOOTH}), np.zeros(1, dtype=np.intp)
    mixture = Mixture(scale, currency, scale.cdf(amounts_of(SMOOTH), currency), amounts_of([1234567.89] * 30))
    assert mixture.percentiles(np.array([0.5]), np.array([[0.9]]))[0, 0] == 1234567.89


@given(st.floats(1e-250, 1e300))
def test_six_digits_are_kept(amount):
    rounded = six_digits(np.array([amount]))[0]
    assert rounded == pytest.approx(amount, rel=5.1e-6, abs=0)
    assert rounded == pytest.approx(float(f"{rounded:.5e}"), rel=1e-14, abs=0)
