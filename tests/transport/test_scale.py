import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.jobs.bank import plain_classes, plain_cuts, plain_profile
from tests.transport.plain import money, samples, scale_of
from wassprop.transport.amounts import Amounts
from wassprop.transport.scale import Scale

FIRST = np.zeros(1, dtype=np.intp)
SMOOTH = np.exp(np.random.default_rng(0).normal(4, 1, 20_000))


def one_account(amounts):
    return Amounts(np.sort(amounts), np.array([len(amounts)]))


def cuts_of(scale, currency=0):
    return scale.edges[currency, scale.cuts + 1].tolist()


@given(samples, st.integers(2, 64))
def test_classes_end_at_the_quantiles_with_ties_merged(amounts, classes):
    scale = scale_of({"": amounts}, classes)
    assert cuts_of(scale) == plain_cuts(np.array(amounts), classes)
    assert (np.diff(scale.edges) >= 0).all()
    assert scale.edges[0, [0, -1]] == pytest.approx([min(amounts), max(amounts)])


@given(samples, samples, st.lists(money, min_size=1, max_size=5, unique=True).map(sorted) | st.none())
def test_an_accounts_cdf_shares_and_profile_are_those_of_its_amounts(amounts, own, cuts):
    scale = scale_of({"": amounts}, len(cuts) + 1 if cuts else 4, cuts)
    cuts = cuts or plain_cuts(np.array(amounts))
    assert cuts_of(scale) == cuts
    assert (np.diff(scale.levels) >= 0).all()
    cdf, classes = scale.cdf(one_account(own), FIRST), plain_classes(own, cuts)
    np.testing.assert_allclose(cdf[0], [np.mean(np.array(own) <= knot) for knot in scale.edges[0, 1:-1]])
    np.testing.assert_allclose(scale.shares(cdf)[0], np.bincount(classes, minlength=len(cuts) + 2)[1:] / len(own))
    np.testing.assert_array_equal(scale.own_profile(one_account(own), scale.shares(cdf))[0], plain_profile(classes))


@given(samples, samples)
def test_each_currency_has_its_own_cuts_and_the_largest_comes_first(euros, yen):
    amounts = {"EUR": euros, "JPY": yen}
    scale = scale_of(amounts)
    assert scale.currencies[0] == ("JPY" if len(yen) > len(euros) else "EUR")
    for code, currency in enumerate(scale.currencies):
        assert sorted(set(cuts_of(scale, code))) == plain_cuts(np.array(amounts[currency]))


@given(samples, st.integers(2, 12), st.booleans())
def test_interpolation_spreads_a_change_at_the_anchors_over_every_knot(amounts, classes, log):
    scale = scale_of({"": amounts}, classes, log=log)
    np.testing.assert_allclose(scale.interpolation.sum(axis=0), 1)
    np.testing.assert_allclose(scale.anchors @ scale.interpolation[:, scale.anchors], scale.anchors)
    assert np.isfinite(scale.standard).all()


def test_a_very_common_amount_has_a_bin_to_itself():
    scale = scale_of({"": np.r_[SMOOTH[:900], [9.99] * 100]})
    below, common, above = scale.bins(np.array([9.98, 9.99, 10.0]), np.zeros(3, dtype=np.intp))
    assert below < common < above
    assert np.exp(scale.log_centers[0, common]) == pytest.approx(9.99)


def test_a_log_profile_is_exact_when_owned_and_close_when_lent():
    scale, own = scale_of({"": SMOOTH}, log=True), SMOOTH[:500]
    cdf, exact = scale.cdf(one_account(own), FIRST), plain_profile(np.log(own))
    np.testing.assert_array_equal(scale.own_profile(one_account(own), scale.shares(cdf))[0], exact)
    np.testing.assert_array_equal(scale.log_profile(cdf, FIRST), scale.profile(cdf))
    assert np.abs(scale.profile(cdf)[0] - exact).mean() < 0.05


def test_a_lent_log_profile_is_carried_to_each_currency():
    scale = scale_of({"EUR": SMOOTH, "JPY": 150 * SMOOTH}, log=True)
    lent = np.repeat(scale.profile(scale.cdf(one_account(SMOOTH[:50]), FIRST)), 2, axis=0)
    np.testing.assert_allclose(scale.in_currency(lent, np.array([0, 1])), lent + np.log([[1], [150]]))


def test_a_currency_is_thin_below_five_amounts_for_each_class():
    assert scale_of({"EUR": SMOOTH[:20], "CHF": SMOOTH[:19]}).thin.tolist() == [False, True, True]


def test_histograms_without_amounts_have_a_bin_for_each_class():
    scale, cdf = Scale.of_classes(3), np.array([[0.25, 0.5]])
    np.testing.assert_array_equal(scale.shares(cdf), [[0.25, 0.25, 0.5]])
    np.testing.assert_array_equal(scale.profile(cdf)[0], plain_profile([1, 2, 3, 3]))
    assert not scale.thin.any()


def test_quantiles_invert_a_cdf():
    scale, levels = scale_of({"": SMOOTH}, 4), (0.25, 0.5, 0.95)
    cdf = scale.cdf(one_account(SMOOTH), FIRST)
    plain = np.interp(levels, np.r_[0, cdf[0], 1], np.log(scale.edges[0]))
    np.testing.assert_allclose(scale.log_quantiles(cdf, FIRST, levels)[0], plain)
