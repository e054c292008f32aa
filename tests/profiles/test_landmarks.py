"""The learned graph through landmarks, beside the same graph with every account's own peers."""

from dataclasses import replace

import numpy as np
import pytest

import wassprop
from tests.jobs.bank import (
    LARGE,
    assert_sound,
    by_account,
    fitted,
    plain_classes,
    plain_cuts,
    plain_profile,
    plain_w2,
    reloaded,
)
from tests.jobs.test_explain import assert_rebuilt, column, some_of_each_kind
from tests.profiles.test_weights import stored_borrowers
from wassprop.learning.cross_fitting import fold_of
from wassprop.profiles.peers import landmarks
from wassprop.profiles.peers.weights import Borrowers, PeerMethod


@pytest.fixture(scope="module")
def result():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("wassprop.profiles.fitting.selection._LARGE", {"class": 1000})
        patch.setattr("wassprop.profiles.fitting.selection._PEERS_FOR_LANDMARKS", 500)
        result = wassprop.reconstruct(LARGE.transactions, accounts=LARGE.accounts, context="terminal")
    assert all(isinstance(plan.blend.peers, landmarks.LandmarkPeers) for plan in result.model.profiles.plans.values())
    return result


def test_landmarks_are_as_accurate_as_each_accounts_own_peers(result):
    assert_sound(result)
    cuts = plain_cuts(LARGE.transactions.amount.to_numpy())
    truth = {name: plain_profile(plain_classes(rows, cuts)) for name, rows in LARGE.truth.groupby("account").amount}
    tables = by_account(result), by_account(fitted("LARGE", segment="trade"))
    for kind in ("blank", "short", "new"):
        ours, direct = (np.mean([plain_w2(t.profile[a], truth[a]) for a in LARGE.of_kind(kind)]) for t in tables)
        assert ours < 1.02 * direct


def test_an_auditor_can_rebuild_the_answers_from_a_saved_model(result, tmp_path):
    model, table = reloaded(result, tmp_path), by_account(result)
    for account in some_of_each_kind(LARGE):
        found = model.explain(account).derivation
        assert_rebuilt(found, table.loc[account])
        assert account not in column(found, "account")
        assert (column(found, "weight").sum(), column(found, "mixture_weight").sum()) == pytest.approx((1, 1))


@pytest.mark.parametrize("kind", ["blank", "short", "new"])
def test_the_summaries_give_nearly_what_the_weights_do(result, kind):
    method = result.model.profiles.plans[kind].blend.peers
    borrowers = stored_borrowers(result, kind)[:200]
    fast, exact = method.estimate(borrowers), PeerMethod.estimate(method, borrowers)
    np.testing.assert_allclose(fast.cdf, exact.cdf, atol=1e-5)
    np.testing.assert_allclose(fast.spread, exact.spread, rtol=1e-5)
    distances = [plain_w2(*pair) for pair in zip(fast.profile, exact.profile, strict=True)]
    assert np.mean(distances) < 0.04
    assert max(distances) < 0.1


def test_no_amount_of_an_accounts_fold_is_lent_to_it(result):
    method = result.model.profiles.plans["blank"].blend.peers
    peer_list = method.peer_list
    own = fold_of(peer_list.key_hash, method.seed) == 2
    at = np.flatnonzero(own[method.peer])
    borrowers = Borrowers(np.zeros(len(at), int), peer_list.key_hash[method.peer[at]], method.predicted[at])

    def lent(changed):
        others = replace(peer_list, cdf=np.where(changed[:, None], peer_list.cdf**3, peer_list.cdf))
        estimate = replace(method, peer_list=others).estimate(borrowers)
        return np.column_stack([estimate.profile, estimate.cdf, estimate.spread])

    np.testing.assert_array_equal(lent(own), lent(own & False))
    assert np.abs(lent(~own) - lent(own)).mean() > 0.1


@pytest.mark.parametrize("seed", range(5))
def test_slices_of_equal_weight_have_the_means_of_the_values_repeated_by_weight(seed):
    rng = np.random.default_rng(seed)
    values, counts = np.sort(rng.normal(size=(3, 2, 30))), rng.multinomial(64, rng.dirichlet(np.ones(30)), (3, 2))
    expected = np.repeat(values.ravel(), counts.ravel()).reshape(3, 2, 16, -1).mean(axis=-1)
    np.testing.assert_allclose(landmarks._slice_means(values, counts / 64, 16), expected, atol=1e-9)
