"""Both protocols, from raw payments to errors, against the plain implementation."""

from collections import Counter, defaultdict

import networkx as nx
import numpy as np
import pytest

import wassprop
from tests.study import reference
from tests.study.payments import QUICK


def plain_sample(payments, result, cut_amounts):
    table = reference.account_rows(payments.to_pylist(), reference.quartiles(cut_amounts))
    accounts = result.sample["account"].to_pylist()
    return accounts, [table[account][0] for account in accounts], [table[account][1] for account in accounts]


def retained_amounts(payments):
    counts = Counter(payments["account"].to_pylist())
    return [row["amount"] for row in payments.to_pylist() if counts[row["account"]] >= 5]


def assert_errors_agree(result, accounts, raw, shares, affinity):
    truth = np.array([reference.quantile_function(profile) for profile in shares])
    trials = defaultdict(list)
    for row in result.errors.to_pylist():
        trials[row["regime"], row["graph"], row["method"], row["rate"], row["replication"]].append(row)
    regimes = {regime for regime, *_ in trials}
    d = {regime: reference.distances(reference.features(raw, shares, regime), affinity) for regime in regimes}
    w = {key: reference.weights(d[key[0]], key[1], affinity) for key in {key[:2] for key in trials}}
    for (regime, graph, method, *_), rows in trials.items():
        hidden = [accounts.index(row["account"]) for row in rows]
        expected = reference.errors(method, w[regime, graph], d[regime], shares, truth, hidden, affinity == "cosine")
        found = [(row["w1"], row["w2"]) for row in rows]
        np.testing.assert_allclose(found, expected, atol=1e-6, rtol=0, err_msg=f"{regime} {graph} {method}")
    return len(trials)


def test_leakage_aware_errors_agree_with_the_plain_implementation(payments, leakage_aware):
    plain = plain_sample(payments, leakage_aware, payments["amount"].to_pylist())
    assert assert_errors_agree(leakage_aware, *plain, "rbf") == 90 * 3


def test_cosine_errors_agree_with_the_plain_implementation(payments, cosine):
    plain = plain_sample(payments, cosine, retained_amounts(payments))
    assert assert_errors_agree(cosine, *plain, "cosine") == 3 * 3 * 2 * 2


def test_the_sample_table_is_the_plain_account_table(payments, leakage_aware):
    _, raw, shares = plain_sample(payments, leakage_aware, payments["amount"].to_pylist())
    found = np.column_stack(leakage_aware.sample.drop_columns("account").columns)
    np.testing.assert_allclose(found, np.hstack([raw, np.array(shares, dtype=float)]), rtol=1e-12)


def test_the_graph_table_agrees_with_networkx(payments, cosine):
    _, raw, shares = plain_sample(payments, cosine, retained_amounts(payments))
    d = reference.distances(reference.features(raw, shares, "behavioral"), "cosine")
    assert cosine.graphs["graph"].to_pylist() == ["full", "knn", "mst"]
    for row in cosine.graphs.to_pylist():
        graph = nx.from_numpy_array(reference.weights(d, row["graph"], "cosine"))
        largest = graph.subgraph(max(nx.connected_components(graph), key=len))
        expected = {
            "edges": graph.number_of_edges(),
            "density": nx.density(graph),
            "components": nx.number_connected_components(graph),
            "largest_component": len(largest),
            "mean_degree": np.mean([degree for _, degree in graph.degree]),
            "mean_weighted_degree": np.mean([degree for _, degree in graph.degree(weight="weight")]),
            "clustering": nx.average_clustering(graph),
            "diameter": nx.diameter(largest),
            "mean_path_length": nx.average_shortest_path_length(largest),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_the_cosine_sample_is_the_busiest_accounts(payments, cosine):
    counts = Counter(payments["account"].to_pylist())
    assert cosine.sample["account"].to_pylist() == sorted(counts, key=lambda key: (-counts[key], key))[:60]


def test_the_gains_of_geometry_and_graph_add_up_to_the_papers_gain(leakage_aware):
    summary = leakage_aware.summary.to_pylist()
    w2 = {
        row["method"]: row["w2"]
        for row in summary
        if (row["regime"], row["graph"], row["rate"]) == ("core", "knn", 0.2)
    }
    gains = leakage_aware.table("gains").to_pylist()
    (row,) = (
        row
        for row in gains
        if [row[key] for key in ("regime", "graph", "rate", "metric")] == ["core", "knn", 0.2, "w2"]
    )
    assert row["from_geometry"] == pytest.approx(1 - w2["global-barycenter"] / w2["global-probability"])
    assert row["from_geometry"] + row["from_graph"] == pytest.approx(1 - w2["w2-harmonic"] / w2["global-probability"])
    assert row["over_control"] == pytest.approx(1 - w2["w2-harmonic"] / w2["global-barycenter"])


def test_a_file_with_only_accounts_and_amounts_runs_and_says_what_is_missing(payments):
    result = wassprop.evaluate(payments.select(["account", "amount"]), **QUICK)
    assert result.table("features")["feature"].to_pylist() == ["n_transactions"]
    assert all(any(feature in note for note in result.notes) for feature in ("n_counterparties", "n_channels"))
    assert np.isfinite(result.errors["w2"]).all()


def test_the_papers_pool_currencies_and_other_studies_do_not(payments):
    currencies = np.where(np.arange(len(payments)) < 500, "EUR", "USD")
    mixed = payments.append_column("currency", [currencies])
    pooled = wassprop.evaluate(mixed, **QUICK)
    apart = wassprop.evaluate(mixed, **QUICK, currencies="commonest")
    assert pooled.table("preprocessing")["transactions"][0].as_py() == len(payments)
    assert apart.table("preprocessing")["transactions"][0].as_py() == len(payments) - 500
    assert any("pooled without conversion" in note for note in pooled.notes)
    assert any("Only payments in USD" in note for note in apart.notes)


def test_our_choices_are_settings(payments):
    result = wassprop.evaluate(payments, **QUICK, std_ddof=0, empty_is_value=True, classes=6)
    rows = payments.to_pylist()
    for account in result.sample.to_pylist():
        own = [row for row in rows if row["account"] == account["account"]]
        assert account["amount_std"] == pytest.approx(np.std([row["amount"] for row in own]))
        assert account["n_counterparties"] == len({row["counterparty"] for row in own})
    assert result.sample.column_names[-1] == "share_6"


def test_the_account_table_has_every_sender_with_five_payments_and_holds_the_sample(payments, leakage_aware):
    table = {row["account"]: row for row in leakage_aware.table("account_table").to_pylist()}
    counts = Counter(payments["account"].to_pylist())
    assert [(key, row["n_transactions"]) for key, row in table.items()] == sorted(
        item for item in counts.items() if item[1] >= 5
    )
    assert all(table[row["account"]] == row for row in leakage_aware.sample.to_pylist())
