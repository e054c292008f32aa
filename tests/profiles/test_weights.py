"""Answers and explanations come from the same weights."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
import pytest

from tests.jobs.bank import BANK, by_account, fitted
from wassprop.history.payments import account_codes
from wassprop.profiles.peers.nearest import NearestPeers
from wassprop.profiles.peers.weights import Borrowers, PeerMethod

GRAPHS = ["learned", "knn", "full", "mst", "none"]


def stored_borrowers(result, cohort):
    rows = result.detailed.filter(pc.field("_cohort") == cohort)
    positions = np.array(rows["_position"].to_pylist(), np.float32)
    return Borrowers(account_codes(rows)[0], rows["_key_hash"].to_numpy(), positions)


@pytest.mark.parametrize("cohort", ["blank", "short", "new"])
@pytest.mark.parametrize("graph", GRAPHS[1:])
def test_a_fast_path_gives_what_its_weights_do(graph, cohort):
    result = fitted(graph=graph)
    method, borrowers = result.model.profiles.plans[cohort].blend.peers, stored_borrowers(result, cohort)[:20]
    fast, exact = method.estimate(borrowers), PeerMethod.estimate(method, borrowers)
    for name in ("profile", "cdf", "spread"):
        np.testing.assert_allclose(getattr(fast, name), getattr(exact, name), atol=1e-5)


@pytest.mark.parametrize("name", ["BANK", "MIXED"])
@pytest.mark.parametrize("graph", GRAPHS)
def test_weights_sum_to_one_and_give_an_account_none_of_its_own(graph, name):
    result = fitted(name, graph=graph) if name == "MIXED" else fitted(graph=graph)
    method, borrowers = result.model.profiles.plans["short"].blend.peers, stored_borrowers(result, "short")[:40]
    weights = method.weights(borrowers)
    itself = method.peer_list.key_hash[weights.peer] == borrowers.key_hash[:, None]
    assert np.isin(borrowers.key_hash, method.peer_list.key_hash).any()
    for values in (weights.barycenter, weights.mixture):
        np.testing.assert_allclose(values.sum(axis=1), 1)
        assert values.min() > -1e-12
        assert not values[itself].any()


def test_an_explanation_with_wrong_weights_does_not_add_up(monkeypatch):
    result, account, right = fitted(graph="learned"), BANK.of_kind("blank")[0], NearestPeers.weights

    def gap():
        why = result.explain(account)
        lent = why.peers.weight.to_numpy() @ np.stack(why.peers.profile) + why.adjustment
        return np.abs(lent - by_account(result).profile[account]).max()

    def wrong(self, borrowers):
        weights = right(self, borrowers)
        return replace(weights, barycenter=weights.barycenter[:, ::-1])

    assert gap() < 1e-6
    monkeypatch.setattr(NearestPeers, "weights", wrong)
    assert gap() > 0.02
