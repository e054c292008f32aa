from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.payments.cards import START, cards, coded, forecast, sample_of, search_in
from wassprop.history.pools import SLOTS
from wassprop.learning.layers import Layers
from wassprop.learning.loss import mixture_loss, thresholds
from wassprop.learning.masks import scattered
from wassprop.payments.fitting.errors import shared_variance
from wassprop.payments.fitting.fit import fit_payments
from wassprop.payments.fitting.training import train_payments
from wassprop.payments.inputs import MARKET, OWN, Nearest, PaymentInputs, payment_inputs
from wassprop.payments.network import ForwardPass, untrained_layers
from wassprop.payments.sums import SumErrors, SumMoments

FRAME = cards(200)
LATER = FRAME["time"] > START + pd.Timedelta(days=320)
SAMPLE = sample_of(FRAME[~LATER])
NOW = START + pd.Timedelta(days=330)


@pytest.fixture(scope="module")
def fit():
    return fit_payments(SAMPLE, seed=0)


def fitted_forecast(frame, asked, seed=0):
    sample = sample_of(frame)
    return forecast(fit_payments(sample, seed).network, asked, sample)


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    examples = SAMPLE.examples(scattered(SAMPLE.payments, 0.2, 0.2, rng), 24, rng)
    inputs = payment_inputs(examples.search, examples.rows, Nearest.of(examples.search, examples.rows, own=True))[0]
    inputs = PaymentInputs(*(a.astype(float) if a.dtype.kind == "f" else a for a in vars(inputs).values()))
    truth = examples.truth[examples.rows].astype(float)
    at, span = thresholds(truth, inputs.spread, rng)
    layers, gradients = (
        [Layers(*(tuple(rng.normal(0, 0.1, a.shape) for a in part) for part in vars(one).values())) for one in shapes]
        for shapes in [untrained_layers(len(inputs.columns), (6, 4), rng, 1)] * 2
    )

    def loss():
        forward = ForwardPass.of(layers, inputs.columns, inputs)
        return forward, *mixture_loss(forward.components, truth, at, span)

    forward, before, slopes = loss()
    forward.backward(slopes, gradients)
    for one, gradient in zip(layers, gradients, strict=True):
        for array, slope in zip(one.weights + one.biases, gradient.weights + gradient.biases, strict=True):
            for _ in range(5):
                array += (step := rng.normal(0, 1e-8, array.shape))
                assert loss()[1] - before == pytest.approx((slope * step).sum(), rel=1e-3, abs=1e-12)
                array -= step


def test_later_purchases_are_forecast_nearly_as_well_as_the_truth_allows(fit):
    asked = FRAME[LATER & (FRAME["counterparty"] != "films")]
    excess = np.log(coded(asked).amount[:, None] / forecast(fit.network, asked, SAMPLE).quantiles([0.5, 0.95]))
    assert excess[:, 0].std() < 0.33
    assert 0.025 < (excess[:, 1] > 0).mean() < 0.075
    _, later, hidden = fit.measured()
    assert later.loss < later.own_history_loss / 3
    assert hidden.loss < hidden.own_history_loss / 2


def test_a_subscription_repeats_to_the_cent_and_only_a_large_rise_is_rare(fit):
    asked = {"account": ["card 000"] * 3, "counterparty": "films", "channel": "debit", "time": NOW}
    found = forecast(fit.network, asked, SAMPLE)
    assert found.quantiles([0.5])[0, 0] == 9.99
    same, raised, huge = found.chance(np.array([9.99, 10.99, 240 * 9.99]))
    assert same > 0.9
    assert raised > 0.005
    assert 0 < huge < 1e-4


def test_what_training_hardly_saw_vary_moves_no_forecast(fit):
    """These cards hardly ever pay twice in a minute."""
    payment = {"counterparty": "shop 10", "channel": "web", "time": NOW}
    alone, twice = (
        forecast(fit.network, {"account": ["card 000"] * n, **payment}, SAMPLE).quantiles([0.5, 0.99]) for n in (1, 2)
    )
    np.testing.assert_allclose(twice, alone[[0, 0]], rtol=1e-4)


def test_comparables_name_their_rows(fit):
    search = search_in(SAMPLE, FRAME[LATER][:50])
    found, nearest = fit.network.forecast(search)
    history = SAMPLE.payments.aligned((asked := coded(FRAME[LATER][:50])).account, asked.currency)
    exact, rough = (
        values.reshape(-1, SLOTS, 50) for values in (found.amounts, np.exp(found.components.logs + found.unit))
    )
    for part, side, payments in ((OWN, search.own, history), (MARKET, search.market, SAMPLE.market.payments)):
        source = side.comparables.timeline.source[nearest.found[part]]
        amounts = rough[part][source >= 0]
        np.testing.assert_allclose(exact[part][source >= 0], amounts, rtol=1e-5)
        np.testing.assert_allclose(amounts, payments.column("amount").to_numpy()[source[source >= 0]], rtol=1e-5)
    np.testing.assert_allclose(found.components.weight.sum(axis=0) + found.components.repeat.sum(axis=0), 1, rtol=1e-5)


def test_held_out_amounts_teach_nothing():
    frame = cards(30).sort_values(["account", "time"])
    held, networks = np.arange(len(frame)) % 5 == 0, []
    for factor in (1, 3):
        sample = sample_of(frame.assign(amount=frame["amount"] * np.where(held, factor, 1)))
        networks.append(train_payments(sample, held, np.random.default_rng(0)))
    assert networks[0].payment.weights[-1].any()
    np.testing.assert_array_equal(*(network.payment.weights[0] for network in networks))


@pytest.mark.parametrize("amounts", [[20.0], [10.0, 20.0, 45.0], [20.0] * 3, [20.0, None]])
def test_a_few_payments_give_a_wide_forecast(amounts):
    found = fitted_forecast({"account": "a", "amount": amounts}, {"account": ["a", "unknown"]})
    median, top = found.quantiles([0.5, 0.99]).T
    np.testing.assert_allclose(median, 20, rtol=0.1)
    assert ((top > 40) & (top < 1000)).all()
    assert ((found.moments()[0] > 18) & (found.moments()[0] < 60)).all()


def test_equal_amounts_are_forecast_as_themselves():
    found = fitted_forecast(cards(40).assign(amount=7.5), {"account": ["card 001", "unknown"]})
    np.testing.assert_array_equal(found.quantiles([0.25, 0.5, 0.75]), 7.5)


@pytest.mark.parametrize("amounts", [[5.0, None], [None, None]])
def test_a_currency_without_amounts_has_no_forecast(amounts):
    frame = {"account": ["a", "b"], "currency": ["EUR", "JPY"], "amount": amounts}
    found = fitted_forecast(frame, frame)
    for values in (
        found.quantiles([0.5])[:, 0],
        found.chance(np.ones(2)),
        found.normal_scores(np.ones(2)),
        *found.moments(),
    ):
        assert np.isnan(values).tolist() == [amount is None for amount in amounts]


def test_one_huge_account_lifts_nobody(fit):
    huge = cards(1, 2000, seed=1).assign(account="huge", amount=lambda frame: frame["amount"] * 1e5)
    plain, both = forecast(fit.network, FRAME[LATER], SAMPLE), pd.concat([FRAME[~LATER], huge])
    same_weights = forecast(fit.network, FRAME[LATER], sample_of(both))
    np.testing.assert_allclose(same_weights.quantiles([0.99]), plain.quantiles([0.99]), rtol=0.01)

    # Any two fits differ by chance, whereas a lift would show with every seed.
    refits = [fitted_forecast(both, FRAME[LATER], seed) for seed in range(3)]
    assert (np.median([one.quantiles([0.99]) for one in refits], axis=0) / plain.quantiles([0.99])).max() < 2
    assert (np.median([one.moments()[0] for one in refits], axis=0) / plain.moments()[0]).max() < 1.5


def test_accounts_of_which_nothing_is_known_get_the_markets_distribution():
    """With one kind of payment, the size of every pool differs only from mask to mask."""
    rng, owner = np.random.default_rng(4), np.repeat(np.arange(800), 30)
    amounts = rng.lognormal(rng.normal(4, 1.5, 800)[owner], 0.3).round(2)
    frame = {"account": owner.astype(str), "amount": np.where(owner < 400, amounts, np.nan)}
    found = fitted_forecast(frame, {"account": ["400"]}).quantiles([0.5, 0.95])[0]
    assert np.abs(np.log(found / np.quantile(amounts, [0.5, 0.95]))).max() < np.log(2)


def test_account_features_inform_unknown_accounts():
    frame, size = cards(300, 20), np.arange(300) % 2
    frame["amount"] *= 5.0 ** size[frame["account"].str[-3:].astype(int)]
    sample = sample_of(frame, size[:, None].astype(float))
    asked = {"account": ["card 300", "card 301", "unlisted"], "counterparty": "shop 10", "channel": "web", "time": NOW}
    found = forecast(fit_payments(sample, 0).network, asked, sample, np.array([[0], [1], [np.nan]]))
    small, large, unlisted = found.quantiles([0.5])[:, 0]
    assert small < unlisted < large
    assert large > 2.5 * small


def test_intervals_of_blank_accounts_hold(fit):
    blank = cards(300, seed=2)
    blank = blank.assign(account="new " + blank["account"])
    account = coded(blank).owner
    moments = fit.measured()[0].sums.moments(
        account, *forecast(fit.network, blank, SAMPLE).moments(), np.zeros(300, int)
    )
    (low, high), truth = moments.interval(), np.bincount(account, coded(blank).amount)
    assert 0.82 < ((low < truth) & (truth < high)).mean() < 0.97
    low, high = SumMoments(*(values.sum() for values in vars(moments).values())).interval()
    assert low < truth.sum() < high < 1.7 * low


def test_the_variance_of_a_total_is_that_of_its_covariance_matrix():
    deviation, errors = np.array([1.0, 2.0, 4.0]), replace(SumErrors(), stretch=(1, 1), correlation=(0.4, 0))
    moments = errors.moments(np.zeros(3, int), 10 * deviation, deviation, np.array([0, 5]))
    assert moments.variance == pytest.approx([deviation @ (0.4 + 0.6 * np.eye(3)) @ deviation, 0])
    assert [bound[1] for bound in moments.interval()] == [0, 0]


def test_a_total_of_many_accounts_allows_for_the_few_that_are_far_off():
    """One account in 25 pays eight times as much, which its own 90% interval may ignore."""
    rng, errors = np.random.default_rng(0), SumErrors(correlation=(0.3, 0), stretch=(0.4, 1), shared=(0, 0))
    truth = 200 * np.where(rng.random((2000, 100)) < 0.04, 8, 1).sum(axis=1)
    mean, held = np.full(100 * 200, 1.28), []
    for each in (errors, errors.pooled()):
        moments = each.moments(np.repeat(np.arange(100), 200), mean, 1.4 * mean, np.zeros(100, int))
        low, high = SumMoments(*(values.sum() for values in vars(moments).values())).interval()
        held.append(((low < truth) & (truth < high)).mean())
    assert held[0] < 0.6
    assert 0.85 < held[1] < 0.97


def test_shared_variance_is_recovered():
    rng, account = np.random.default_rng(0), np.repeat(np.arange(4000), np.arange(4000) % 20 + 1)
    scores = 0.3**0.5 * rng.normal(size=4000)[account] + 0.7**0.5 * rng.normal(size=len(account))
    assert shared_variance(account, scores, prior=0.1) == pytest.approx(0.3, abs=0.03)


def test_the_markets_drift_widens_only_forecasts_after_its_last_payment(fit):
    asked = FRAME[~LATER].head(50)
    for time, widened in ((START + pd.Timedelta(days=100), False), (NOW, True)):
        steady, drifting = (
            forecast(replace(fit.network, drift=drift), asked.assign(time=time), SAMPLE).components.width
            for drift in (0, 0.3)
        )
        # A logistic bump of width w has the variance (pi w)^2 / 3. The last is the fixed far tail.
        np.testing.assert_allclose((drifting**2 - steady**2)[:-1] * np.pi**2 / 3, 0.09 * widened, atol=1e-5)
