from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from tests.limits.spenders import LEVELS, SPREAD, fitted, limits_of, listed, payments, spenders
from tests.payments.cards import forecast, sample_of
from wassprop.limits.inputs import COHORTS
from wassprop.limits.model import LimitModel
from wassprop.payments.fitting.fit import fit_payments
from wassprop.payments.model import OUTLINE

FRAME, _ = spenders(np.tile([10, 25, 40, 60, 120], 60))


@pytest.fixture(scope="module")
def network():
    return fit_payments(sample_of(FRAME[FRAME["account"] < "card 0100"]), 0).network


@pytest.fixture(scope="module")
def learned(network):
    return fitted(FRAME, network=network)


@pytest.mark.parametrize(("size", "hidden"), [(3, False), (12, False), (30, False), (150, False), (20, True)])
def test_intervals_hold_the_true_percentiles_of_other_accounts(learned, network, size, hidden):
    (fit, market), (frame, truth), outlines = learned, spenders(np.full(300, size), 1, "other"), None
    if hidden:
        frame = frame.assign(amount=np.nan)
        outlines = forecast(network, frame, replace(sample_of(frame), market=market)).quantiles(OUTLINE)
    found = limits_of(fit.model, frame, market, outlines=outlines)
    held = ((np.log(found.low) <= truth) & (truth <= np.log(found.high))).mean(axis=0)
    assert (held > 0.83).all()
    assert held.mean() < 0.99
    above = norm.sf((np.log(found.percentiles) - truth[:, :1]) / SPREAD).mean(axis=0)
    assert norm.isf(above) == pytest.approx(norm.ppf(LEVELS), abs=0.25)


def test_held_out_scores_are_calibrated_and_beat_the_accounts_own_history(learned):
    scores = learned[0].scores
    assert tuple(scores) == COHORTS
    for cohort, score in scores.items():
        assert [each.above for each in score.percentiles] == pytest.approx(1 - np.array(LEVELS), abs=0.01, rel=0.15)
        assert [each.interval_held for each in score.percentiles] == pytest.approx([0.9] * 4, abs=0.1)
        assert score.loss < (1.02 if cohort == "new" else 1) * score.own_history_loss


def test_the_same_seed_gives_the_same_limits_and_another_nearly_so(learned, network):
    first = limits_of(learned[0].model, FRAME, learned[1]).percentiles
    again, other = (fitted(FRAME.sample(frac=1, random_state=0), seed, network) for seed in (0, 1))
    assert np.array_equal(first, limits_of(again[0].model, FRAME, again[1]).percentiles)
    assert 0 < np.abs(np.log(limits_of(other[0].model, FRAME, other[1]).percentiles / first)).max() < np.log(1.25)


def test_a_trend_is_learned_forward_in_time():
    growth = np.exp((FRAME["time"] - FRAME["time"].min()).dt.days / 360)
    frame = FRAME.assign(amount=FRAME["amount"] * growth)
    past = frame["time"] < frame["time"].quantile(0.9)
    fit, market = fitted(frame[past])
    above = []
    for model in (fit.model, LimitModel.untrained(LEVELS, 0.9)):
        limits = pd.Series(limits_of(model, frame[past], market).percentiles[:, 0], frame["account"].unique())
        above.append((frame["amount"] > frame["account"].map(limits))[~past].mean())
    assert abs(above[0] - 0.5) < (above[1] - 0.5) / 2


def test_payments_without_times_are_not_taken_in_order_of_amount():
    frame, truth = spenders(np.full(200, 25))
    fit, market = fitted(frame.drop(columns="time"))
    found = limits_of(fit.model, frame.drop(columns="time"), market)
    assert np.median(np.log(found.percentiles) - truth, axis=0) == pytest.approx(0, abs=0.12)
    assert fit.scores["short"].percentiles[0].above == pytest.approx(0.5, abs=0.05)


def test_limits_of_new_accounts_scale_with_an_attribute_beyond_its_range():
    rng = np.random.default_rng(0)
    size, names = np.append(rng.normal(0, 1, 200).clip(-2, 2), 4), [f"{number:03}" for number in range(201)]
    frame = pd.concat(payments(names[at], rng.lognormal(4 + size[at], 0.4, 25)) for at in range(200))
    fit, market = fitted(frame, attributes=size[:200, None])
    found = fit.model.limits(listed(frame[:0], ("200", "")), market, size[200:, None])
    assert np.log(found.percentiles[0]) == pytest.approx(8 + 0.4 * norm.ppf(LEVELS), abs=0.5)


@pytest.mark.parametrize("amounts", [[np.nan], [5.0], [5.0, 5.0], [1e-9, np.nan, 1e15, 3]])
def test_tiny_data_leaves_the_default(amounts, network):
    fit, market = fitted(payments("only", amounts), network=network)
    found = limits_of(fit.model, payments("only", amounts), market)
    assert not fit.model.blend.scaler.names
    assert np.isfinite(found.high).all() == np.isfinite(amounts).any()
