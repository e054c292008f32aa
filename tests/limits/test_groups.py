import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from tests.limits.spenders import LEVELS, SPREAD, fitted, limits_of, listed, outlines_of, spenders
from tests.payments.cards import block
from wassprop.limits import model as limits
from wassprop.limits.groups import GroupPrices, group_limits
from wassprop.payments.model import OUTLINE

CHANNELS, SHARES, EFFECTS = ["card", "cash", "wire"], np.array([0.7, 0.2, 0.1]), np.array([0, -0.7, 2])
SIZES = np.tile([5, 20, 40, 150], 40)


def codes(payments):
    return np.array([CHANNELS.index(name) for name in payments.column("channel").to_pylist()], dtype=int)


@pytest.fixture(scope="module")
def world():
    frame, truth = spenders(SIZES)
    channel = np.random.default_rng(1).choice(3, len(frame), p=SHARES)
    frame = frame.assign(channel=np.take(CHANNELS, channel), amount=frame["amount"] * np.exp(EFFECTS[channel]))
    fit, market = fitted(frame)

    def answer(frame, *others, forecasts=None):
        accounts, prices = listed(frame, *others), GroupPrices.of(market, codes(market.payments), len(CHANNELS))
        outlines = None if forecasts is None else outlines_of(frame, forecasts)
        overall = limits_of(fit.model, frame, market, *others, outlines=outlines).percentiles
        return group_limits(fit.model.blend.rules, accounts, codes(accounts), overall, prices, outlines), overall

    return frame, truth, answer


def test_groups_are_nearer_the_truth_than_their_own_percentiles(world):
    frame, truth, answer = world
    found, _ = answer(frame)
    own = np.log(frame["amount"]).groupby([frame["account"], frame["channel"]]).quantile(LEVELS).unstack()
    own = own.reindex([(f"card {a:04}", CHANNELS[g]) for a, g in zip(found.account, found.group, strict=True)])
    expected, used = truth[found.account] + EFFECTS[found.group, None], own.notna().all(axis=1).to_numpy()
    ours, theirs = (np.abs(logs - expected)[used].mean() for logs in (np.log(found.percentiles), own.to_numpy()))
    assert ours < 0.7 * theirs
    assert np.bincount(found.account, found.share) == pytest.approx(1)
    assert (np.diff(found.percentiles) >= 0).all()


def test_the_mixture_of_an_accounts_groups_agrees_with_its_limits(world):
    found, overall = world[2](world[0])
    logs, scores = np.log(found.percentiles), norm.ppf(LEVELS)
    below = np.zeros(overall.shape)
    for account, share, own in zip(found.account, found.share, logs, strict=True):
        knots = [own[0] - 9 * SPREAD, *own, own[-1] + 9 * SPREAD]
        below[account] += share * norm.cdf(np.interp(np.log(overall[account]), knots, [-9, *scores, scores[-1] + 9]))
    assert (np.abs(below - LEVELS).mean(axis=0) < [0.02, 0.01, 0.01, 0.003]).all()


def test_a_new_account_gets_the_markets_mix_and_a_busy_one_only_its_own_groups(world):
    frame, _, answer = world
    found, overall = answer(frame[(frame["account"] == "card 0003") & (frame["channel"] == "card")], ("new", ""))
    assert (found.account.tolist(), found.group.tolist()) == ([0, 1, 1, 1], [0, 0, 1, 2])
    assert found.percentiles[0] == pytest.approx(overall[0])
    assert found.share == pytest.approx([1, *SHARES], abs=0.08)
    assert np.log(found.percentiles[1:, 0] / found.percentiles[1, 0]) == pytest.approx(EFFECTS, abs=0.4)


def test_a_hidden_group_follows_the_forecasts_of_its_rows(world):
    frame = world[0][world[0]["account"] == "card 0003"]
    frame = frame.assign(amount=frame["amount"].where(frame["channel"] == "card"))
    medians = pd.Series(block(frame)["channel"].to_pylist()).map({"cash": 5.0, "wire": 7.5}).dropna().to_numpy()
    found, _ = world[2](frame, forecasts=np.exp(medians[:, None] + SPREAD * norm.ppf(OUTLINE)))
    assert np.log(found.percentiles[1:, 0]) == pytest.approx([5, 7.5], abs=0.4)


def test_groups_do_not_depend_on_how_accounts_are_split(world, monkeypatch):
    whole, _ = world[2](world[0])
    monkeypatch.setattr(limits, "ACCOUNTS_AT_ONCE", 37)
    parts, _ = world[2](world[0])
    assert np.array_equal(parts.account, whole.account)
    assert parts.percentiles == pytest.approx(whole.percentiles, rel=1e-5)
    assert len(world[2](world[0][:0])[0].share) == 0
