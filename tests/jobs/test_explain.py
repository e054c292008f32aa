import numpy as np
import pandas as pd
import pytest

import wassprop
from tests.jobs.bank import BANK, LARGE, MIXED, by_account, fitted, make_bank, reloaded, visible
from wassprop import WasspropError

RUNS = [
    *(("BANK", {"graph": graph}) for graph in ("learned", "knn", "full", "mst", "none")),
    ("BANK", {}),
    ("BANK", {"features": "core"}),
    ("BANK", {"cuts": "0.001,50,200,1e9"}),
    ("BANK", {"scale": "log"}),
    ("BANK", {"scale": "log", "graph": "knn"}),
    ("MIXED", {}),
    ("MIXED", {"scale": "log"}),
]


def column(found, name):
    return np.array(found.peers[name].to_pylist())


def assert_rebuilt(found, row):
    """Follow the formulas that `Derivation` states, with nothing of wassprop's."""
    lent = column(found, "weight") @ column(found, "profile") + found.adjustment
    own = 0 if found.own_profile is None else found.own_weight * found.own_profile
    np.testing.assert_allclose(own + (1 - found.own_weight) * lent, row.profile, atol=1e-5)

    assert list(found.percentiles) == ["p50", "p85", "p95", "p99"]
    for name, terms in found.percentiles.items():
        weights, amounts = np.array([[part["weight"], part["amount"]] for part in terms["parts"].values()]).T
        assert weights.sum() == pytest.approx(1, abs=1e-3)
        blend = np.average(np.log(amounts), weights=weights)
        assert row[name] == pytest.approx(np.exp(blend + terms["shift"] + terms["cap"]), rel=2e-3)


def some_of_each_kind(bank):
    return [name for kind in ("complete", "blank", "short", "new") for name in bank.of_kind(kind)[:4]]


@pytest.mark.parametrize(("name", "options"), RUNS, ids=str)
def test_an_auditor_can_rebuild_the_profile_and_the_percentiles(name, options):
    result, bank = (fitted(**options), BANK) if name == "BANK" else (fitted(name, **options), MIXED)
    table, amounts = by_account(result), visible(bank.transactions)
    for account in some_of_each_kind(bank):
        found = result.explain(account).derivation
        assert_rebuilt(found, table.loc[account])
        np.testing.assert_array_equal(found.own_amounts, np.sort(amounts.get(account, [])))


@pytest.mark.parametrize("graph", ["learned", "knn", "full", "mst", "none"])
def test_peers_are_other_observed_accounts_with_their_real_profiles(graph):
    result, amounts = fitted(graph=graph), visible(BANK.transactions)
    table = by_account(result)
    for account in some_of_each_kind(BANK):
        explanation = result.explain(account)
        found, peers, weights = explanation.derivation, list(explanation.peers.account), explanation.peers.weight
        assert len(set(peers)) == len(peers)
        assert set(peers) <= set(BANK.of_kind("complete")) - {account}
        assert (weights > 0).all()
        assert weights.is_monotonic_decreasing
        assert (weights.sum(), column(found, "mixture_weight").sum()) == pytest.approx((1, 1), abs=1e-6)
        assert explanation.effective_peers == pytest.approx(1 / (weights**2).sum())
        np.testing.assert_array_equal(column(found, "profile"), np.stack(table.profile[peers]))
        heaviest = (amounts[peers[0]][:, None] <= found.edges[1:-1]).mean(axis=0)
        np.testing.assert_allclose(column(found, "cdf")[0], heaviest, atol=1e-6)
        if graph != "learned":
            np.testing.assert_allclose(found.adjustment, 0, atol=1e-6)


def test_the_peers_carry_the_estimate_and_the_adjustment_is_small():
    result, trade = fitted("LARGE", segment="trade"), LARGE.accounts.set_index("account").trade
    found = [result.explain(account).derivation for account in LARGE.of_kind("blank")[:20]]
    alike = [column(f, "weight")[trade[column(f, "account")] == trade[f.answer["account"]]].sum() for f in found]
    assert np.mean(alike) > 0.6
    assert np.mean([np.abs(f.adjustment).mean() for f in found]) < 0.25


def test_what_a_peer_has_in_common_is_true_of_both():
    account = BANK.of_kind("blank")[0]
    rows = BANK.transactions.merge(BANK.accounts, on="account").set_index("account")
    peers = fitted().explain(account).peers
    for peer, traits in zip(peers.account, peers.in_common, strict=True):
        for label, value in (trait.split(": ") for trait in traits):
            assert value in set(rows[label][peer]) & set(rows[label][account])
        assert any(trait.startswith("trade") for trait in traits) == (set(rows.trade[peer]) == set(rows.trade[account]))


@pytest.mark.parametrize("graph", ["learned", "knn", "mst", "full"])
def test_saved_and_predicted_accounts_can_be_rebuilt_too(graph, tmp_path):
    model, account = reloaded(fitted(graph=graph), tmp_path), BANK.of_kind("short")[0]
    assert model.explain(account).peers.equals(fitted(graph=graph).explain(account).derivation.peers)
    others = make_bank(20, seed=7, prefix="b")
    prediction = model.predict(others.transactions, accounts=others.accounts)
    for name, row in by_account(prediction).iterrows():
        assert_rebuilt(prediction.explain(name).derivation, row)


def test_peers_cannot_contradict_what_an_accounts_own_amounts_show():
    rows = BANK.truth.head(30).assign(account="rich", amount=1e6 + np.arange(30))
    result = wassprop.reconstruct(pd.concat([BANK.transactions, rows]))
    row = by_account(result).loc["rich"]
    assert row.p50 >= 1e6
    assert_rebuilt(result.explain("rich").derivation, row)


def test_an_unknown_account_or_currency_is_refused():
    with pytest.raises(WasspropError, match='no account "nobody"'):
        fitted().explain("nobody")
    with pytest.raises(WasspropError, match="no currency"):
        fitted().explain("a0000", "EUR")
    with pytest.raises(WasspropError, match="--currency"):
        fitted("MIXED").explain("a0000", "CHF")


def test_the_graphs_part_of_a_percentile_is_that_quantile_of_the_listed_peers():
    for account in some_of_each_kind(BANK)[4:]:
        found = fitted(graph="learned").explain(account).derivation
        mixed = column(found, "mixture_weight") @ column(found, "cdf")
        cdf = np.maximum.accumulate(found.odds * mixed / (1 - mixed + found.odds * mixed))
        for name, terms in found.percentiles.items():
            expected = np.exp(np.interp(int(name[1:]) / 100, [0, *cdf, 1], np.log(found.edges)))
            assert terms["parts"]["graph"]["amount"] == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("graph", ["knn", "none"])
def test_only_the_learned_graph_lends_to_the_percentiles(graph):
    found = fitted(graph=graph).explain(BANK.of_kind("blank")[0]).derivation
    assert "graph" not in found.percentiles["p95"]["parts"]


@pytest.mark.parametrize("kind", ["complete", "short", "blank"])
def test_the_other_payers_of_its_counterparties_are_named(kind, tmp_path):
    account, rows = MIXED.of_kind(kind)[0], MIXED.transactions
    own = rows[rows.account == account]
    others = rows[(rows.account != account) & (rows.currency == own.currency.iloc[0])].dropna(subset="amount")
    explanation = fitted("MIXED").explain(account)
    found = explanation.derivation.counterparties
    assert found.equals(reloaded(fitted("MIXED"), tmp_path).explain(account).derivation.counterparties)

    shares = own.counterparty.value_counts(normalize=True)
    assert shares[found["counterparty"].to_pylist()].is_monotonic_decreasing
    assert len(found) == (5 if kind == "blank" else len(shares))
    for row in found.to_pylist():
        theirs = others[others.counterparty == row["counterparty"]]
        assert row["share"] == (None if kind == "blank" else pytest.approx(shares[row["counterparty"]]))
        assert row["payers"] == sorted(set(theirs.account))
        assert row["median"] == (pytest.approx(theirs.amount.median()) if len(theirs) else None)
    assert "Other payers" in explanation.reasons.page()
