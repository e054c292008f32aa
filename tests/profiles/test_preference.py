"""Among peers that predict equally well, active ones that share something with the account are preferred."""

import numpy as np
import pandas as pd
import pytest

import wassprop
from tests.jobs.bank import BANK, fitted, visible
from wassprop.profiles.peers.predicted_cdf import fading
from wassprop.profiles.peers.preference import Preference
from wassprop.report.explanation import Reasons


def chosen(distances, traits, activity, own, count):
    near = np.arange(len(distances))[None]
    weights, near = Preference(traits, activity, 3).choose(distances[None], near, near >= 0, own[None], count)
    return weights[0], near[0]


@pytest.mark.parametrize("seed", range(5))
def test_no_appeal_makes_a_peer_of_a_node_that_predicts_much_worse(seed):
    rng = np.random.default_rng(seed)
    distances, traits = np.sort(rng.exponential(size=60)), rng.integers(-1, 6, (60, 5))
    weights, near = chosen(distances, traits, rng.uniform(0.1, 1, 60), traits[-1], 20)
    assert len(set(near)) == 20
    assert weights.min() > 0
    assert distances[near].max() < 1.6 * distances[19]


def test_without_anything_to_choose_by_the_nearest_are_taken():
    distances = np.linspace(0.1, 1, 30)
    weights, near = chosen(distances, np.full((30, 4), -1), np.ones(30), np.full(4, -1), 10)
    np.testing.assert_array_equal(near, range(10))
    np.testing.assert_allclose(weights, fading(distances[None, :10])[0])


def test_counterparties_match_in_any_order_and_other_traits_only_their_own_kind():
    traits = np.array([[4, 5, 6, 1], [5, 6, 1, 7], [4, 5, 6, 9], [4, 5, 6, 7]])
    _, near = chosen(np.ones(4), traits, np.ones(4), np.array([1, 2, 3, 9]), 2)
    assert set(near) == {1, 2}


def test_peers_are_active_and_share_the_channel_where_neither_says_anything_of_amounts():
    rng, owner = np.random.default_rng(0), np.repeat(np.arange(400), 24)
    channel, dormant, size = rng.integers(4, size=400), rng.random(400) < 0.4, rng.integers(2, size=400)
    days = rng.integers(100, size=len(owner)) - 1000 * dormant[owner]
    rows = pd.DataFrame(
        {
            "account": owner,
            "counterparty": [f"shop {n}" for n in 40 * size[owner] + rng.integers(40, size=len(owner))],
            "channel": np.array(["air", "court", "fuel", "hotel"])[channel[owner]],
            "amount": np.where(owner < 30, np.nan, rng.lognormal(3 + 2 * size[owner], 1)),
            "time": np.datetime64("2024-01-01") + days.astype("timedelta64[D]"),
        }
    )
    result, shares = wassprop.reconstruct(rows), []
    for account in range(30):
        peers = result.explain(account).peers
        at = peers.account.astype(int).to_numpy()
        shares.append(
            peers.weight.to_numpy() @ np.c_[size[at] == size[account], channel[at] == channel[account], dormant[at]]
        )
    alike, sharing, asleep = np.mean(shares, axis=0)
    assert alike > 0.99
    assert sharing > 0.4
    assert asleep < 0.2


def test_an_explanation_shows_each_peers_attributes_usual_payment_and_last_date():
    why, amounts = fitted().explain(BANK.of_kind("blank")[0]), visible(BANK.transactions)
    listed, last = BANK.accounts.set_index("account"), BANK.transactions.groupby("account").time.max()
    for peer in why.peers.itertuples():
        assert peer.median == np.quantile(amounts[peer.account], 0.5, method="inverted_cdf")
        assert peer.last_seen == last[peer.account]
        assert f"trade: {listed.trade[peer.account]}" in peer.attributes
        assert (f"staff: {listed.staff[peer.account]:g}" in peer.attributes) == pd.notna(listed.staff[peer.account])
    assert {"Usual payment", "Last paid", "Attributes"} <= set(Reasons(why.derivation).peers(5).header)
