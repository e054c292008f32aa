import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from tests.limits.spenders import LEVELS, fitted, limits_of, outlines_of, payments, spenders
from tests.payments.cards import market_of
from wassprop.limits import model as module
from wassprop.limits.blend import TERMS, LimitTerms
from wassprop.limits.inputs import COHORTS, PARTS
from wassprop.limits.model import LimitModel
from wassprop.payments.model import OUTLINE

DEFAULT = LimitModel.untrained(LEVELS, 0.9)
FRAME, _ = spenders(np.tile([2, 9, 30, 45, 70], 32))


@pytest.fixture(scope="module")
def trained():
    fit, market = fitted(FRAME)
    return fit.model, market


@pytest.fixture(params=["trained", "default", "alone"])
def setting(request, trained):
    return {"trained": trained, "default": (DEFAULT, trained[1]), "alone": (DEFAULT, None)}[request.param]


def terms_of(limits):
    return LimitTerms.of_compact(limits.terms.T, np.log(limits.percentiles).T)


def test_the_terms_add_up_to_ascending_limits_within_their_intervals(setting):
    model, market = setting
    terms = terms_of(found := limits_of(model, FRAME, market))
    total = np.nansum(terms.weights * terms.parts, axis=0) + terms.shift + terms.cap
    assert pytest.approx(found.percentiles, rel=2e-3) == np.exp(total).T
    assert terms.weights.sum(axis=0) == pytest.approx(1)
    assert ((found.low <= found.percentiles) & (found.percentiles <= found.high)).all()
    assert (np.diff([found.low, found.percentiles, found.high]) >= 0).all()


def test_limits_do_not_depend_on_the_order_of_rows_or_on_other_accounts_in_the_block(setting, monkeypatch):
    model, market = setting
    whole = limits_of(model, FRAME, market)
    monkeypatch.setattr(module, "ACCOUNTS_AT_ONCE", 7)
    part = limits_of(model, FRAME[FRAME["account"] >= "card 0100"].sample(frac=1, random_state=0), market)
    assert part.percentiles == pytest.approx(whole.percentiles[100:], rel=2e-5)
    assert part.high == pytest.approx(whole.high[100:], rel=2e-5)


@pytest.mark.parametrize("amount", [9.99, 100.0, 1234567.89])
def test_an_account_that_always_pays_one_amount_gets_limits_at_or_just_above_it(setting, amount):
    found = limits_of(setting[0], payments("rent", np.full(48, amount)), setting[1]).percentiles[0]
    assert found[:2].tolist() == [amount, amount]
    assert amount <= found[-1] < 1.1 * amount


def test_limits_follow_recent_payments(setting):
    amounts = np.random.default_rng(0).lognormal(np.linspace(4, 6, 200), 0.3)
    frame = pd.concat([payments("falling", amounts[::-1]), payments("rising", amounts)])
    falling, rising = limits_of(setting[0], frame, setting[1]).percentiles
    assert rising[0] > 1.3 * falling[0]


def test_a_long_history_bounds_the_limit_and_narrows_its_interval(setting):
    amounts = np.random.default_rng(0).lognormal(6, 0.6, 2000).clip(max=1000)
    frame = pd.concat([payments(f"{n:04}", amounts[:n]) for n in (3, 30, 300, 2000)])
    found = limits_of(setting[0], frame, setting[1])
    assert (np.diff(np.log(found.high / found.low)[:, 0]) < 0).all()
    assert found.percentiles[2:, -1].tolist() == [1000, 1000]
    assert (found.high[2:, -1] < 1500).all()
    assert (found.high[2:, 0] < 1000).all()


def test_one_huge_account_lifts_nobodys_limit():
    rng = np.random.default_rng(0)
    capped = payments("capped", rng.lognormal(6.3, 0.6, 250).clip(max=1000))
    whale = payments("whale", rng.uniform(20_000, 95_000, 125))
    asked = pd.concat([payments("blank", np.full(9, np.nan)), capped, payments("short", [200.0, 300])])
    answers = []
    for frame in (pd.concat([FRAME, capped]), pd.concat([FRAME, capped, whale])):
        fit, market = fitted(frame)
        answers.append(limits_of(fit.model, asked, market).percentiles)
    assert answers[1][1, -1] < 1500
    assert (answers[1] < 1.3 * answers[0]).all()


def test_what_others_pay_leaves_out_the_accounts_own_payments():
    parts = []
    for own in (30.0, 400.0):
        frame = pd.concat([FRAME, payments("own", np.full(30, own), "private", channel="private")])
        parts.append(terms_of(limits_of(DEFAULT, frame[frame["account"] == "own"], market_of(frame))).parts[:, :, 0])
    for name in ("counterparties", "peers"):
        assert parts[0][PARTS.index(name)] == pytest.approx(parts[1][PARTS.index("others")], abs=0.05)


def test_hidden_payments_count_as_their_forecasts():
    rng = np.random.default_rng(0)
    amounts = np.where(np.arange(300) % 6, np.nan, rng.lognormal(4, 0.5, 300))
    forecasts = np.tile(np.exp(8 + 0.5 * norm.ppf(OUTLINE)), (250, 1))
    frame = payments("partly", amounts)
    found, noisy = (
        limits_of(DEFAULT, frame, outlines=outlines_of(frame, values)).percentiles[0]
        for values in (forecasts, forecasts * (1 + rng.uniform(-1e-7, 1e-7, forecasts.shape)))
    )
    truth = np.exp(8 + 0.5 * norm.ppf(1 - (1 - np.array(LEVELS)) * 1.2))
    assert found == pytest.approx(truth, rel=0.4)
    assert noisy == pytest.approx(found, rel=2e-6)


def test_each_currency_has_its_own_limits_and_one_without_amounts_has_none():
    yen = FRAME.assign(currency="JPY", amount=FRAME["amount"] * 150)
    frame = pd.concat([FRAME.assign(currency="EUR"), yen, payments("blank", [np.nan], currency="CHF")])
    fit, market = fitted(frame)
    found = limits_of(fit.model, frame, market, ("new", "EUR"), ("new", "JPY"))
    assert np.isnan([found.percentiles[0], found.low[0], found.high[0]]).all()
    assert found.percentiles[2::2] == pytest.approx(150 * found.percentiles[1::2], rel=0.05)
    assert [COHORTS[at] for at in found.cohort[[0, 1, 5, -1]]] == ["blank", "short", "established", "new"]


def test_without_a_market_what_peers_lend_gives_way_to_an_accounts_own_amounts():
    amounts, peers = np.random.default_rng(0).lognormal(3, 0.5, 400), 6 + 0.5 * norm.ppf(LEVELS)
    frame = pd.concat([payments("long", amounts), payments("short", amounts[:2])])
    found = limits_of(DEFAULT, frame, None, ("new", ""), peers=np.tile(peers, (3, 1)))
    long, new, short = np.log(found.percentiles)
    assert long == pytest.approx(peers - 3, abs=0.2)
    assert new == pytest.approx(peers)
    assert ((long < short) & (short < new)).all()


def test_no_accounts_give_no_limits(setting):
    assert limits_of(setting[0], FRAME[:0], setting[1]).percentiles.shape == (0, len(LEVELS))


def test_the_graph_counts_for_less_as_amounts_grow_and_in_the_tail_and_cannot_carry_a_limit_far(trained):
    (model, market), amounts = trained, np.random.default_rng(0).lognormal(4, 0.5, 100)
    frame = pd.concat(payments(f"{n:03}", amounts[:n]) for n in (1, 5, 100))
    alone = limits_of(model, frame, market, ("000", "")).percentiles
    near, far, absent = (
        limits_of(model, frame, market, ("000", ""), peers=np.log(alone) + gap) for gap in (-0.2, 9, np.nan)
    )
    weights = terms_of(near).weights[TERMS.index("graph")]
    assert (np.diff(weights) < 0).all()
    assert weights[:, -1].max() < 0.01
    assert np.log(near.percentiles / alone)[0] == pytest.approx([-0.19, -0.17, -0.13, -0.06], abs=0.01)
    assert (far.percentiles < np.e * alone).all()
    assert np.array_equal(absent.percentiles, alone)
