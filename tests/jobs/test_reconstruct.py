import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import wassprop
from tests.jobs.bank import (
    BANK,
    SHARES,
    assert_same_profiles,
    assert_sound,
    by_account,
    fitted,
    plain_classes,
    plain_cuts,
    plain_profile,
    plain_w2,
    visible,
)
from wassprop import WasspropError

VARIANTS = [
    {},
    *({"graph": graph} for graph in ("learned", "knn", "full", "mst", "none")),
    {"features": "core"},
    {"graph": "learned", "classes": 7, "percentiles": "10,99.9"},
    {"cuts": "0.001,50,200,1e9"},
    {"scale": "log"},
    {"scale": "log", "graph": "knn"},
]
CUTS = plain_cuts(BANK.transactions.amount.to_numpy())


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_every_account_gets_one_sound_answer_from_the_right_source(options):
    result = fitted(**options)
    assert_sound(result)
    sources = {"complete": "observed", "short": "blended", "blank": "reconstructed", "new": "reconstructed"}
    found = by_account(result).source.replace("fallback", "reconstructed")
    assert found.to_dict() == BANK.kind.map(sources).to_dict()


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_an_observed_profile_is_exactly_its_own(options):
    result, amounts = fitted(**options), visible(BANK.transactions)
    cuts = plain_cuts(BANK.transactions.amount.to_numpy(), options.get("classes", 4))
    cuts = [0.001, 50, 200, 1e9] if "cuts" in options else cuts
    assert result.record()["cuts"] == {"": cuts}
    table = by_account(result)
    for name in BANK.of_kind("complete"):
        classes = plain_classes(amounts[name], cuts)
        values = np.log(amounts[name]) if options.get("scale") == "log" else classes
        np.testing.assert_array_equal(table.profile[name], plain_profile(values))
        for k in range(1, len(cuts) + 2):
            assert table[f"share_{k}"][name] == pytest.approx(np.mean(classes == k), abs=1e-12)


def test_activity_columns_count_and_date_the_rows():
    table, rows = by_account(fitted()), BANK.transactions.groupby("account")
    expected = pd.DataFrame({"n_transactions": rows.size(), "n_amounts": rows.amount.count()})
    expected = expected.reindex(table.index, fill_value=0).assign(first_seen=rows.time.min(), last_seen=rows.time.max())
    pd.testing.assert_frame_equal(table[expected.columns], expected)


@pytest.mark.parametrize("kind", ["blank", "short", "new"])
@pytest.mark.parametrize("graph", ["auto", "learned", "knn"])
def test_a_graph_beats_no_graph_on_the_hidden_truth(graph, kind):
    truth = visible(BANK.truth)

    def error(result):
        profiles = by_account(result).profile
        return np.mean(
            [plain_w2(profiles[a], plain_profile(plain_classes(truth[a], CUTS))) for a in BANK.of_kind(kind)]
        )

    graphed = fitted() if graph == "auto" else fitted(graph=graph)
    assert error(graphed) < (1 if kind == "short" else 0.7) * error(fitted(graph="none"))


@pytest.mark.parametrize("graph", ["learned", "knn", "full", "mst", "none"])
def test_the_graph_that_is_asked_for_is_used(graph):
    assert {label.split(",")[0] for label in fitted(graph=graph).record()["graphs"].values()} == {graph}


def test_without_a_graph_a_hidden_account_gets_the_mean_of_the_observed():
    table = by_account(fitted(graph="none"))
    observed = table[table.source == "observed"]
    for name in BANK.of_kind("blank") + BANK.of_kind("new"):
        np.testing.assert_allclose(table.profile[name], np.stack(observed.profile).mean(axis=0, dtype=float), atol=1e-6)
        np.testing.assert_allclose(table.loc[name, SHARES].astype(float), observed[SHARES].mean(), atol=1e-12)


def test_core_features_read_no_attribute():
    bare = wassprop.reconstruct(
        BANK.transactions, accounts=BANK.accounts[["account"]], context="terminal", features="core"
    )
    assert bare.table.equals(fitted(features="core").table)


def test_accounts_that_no_peer_reaches_are_marked():
    island = pd.DataFrame({"account": np.repeat([f"far{n}" for n in range(14)], np.arange(600, 614)), "amount": np.nan})
    rows = pd.concat([BANK.transactions[["account", "amount"]], island])
    result = wassprop.reconstruct(rows, graph="knn", features="core")
    assert_sound(result)
    table = by_account(result)
    far, observed = table.loc[island.account.unique()], table[table.source == "observed"]
    assert set(far.source) == {"fallback"}
    assert set(far.reason) == {"no peer in reach"}
    np.testing.assert_allclose(far.profile.iloc[0], np.stack(observed.profile).mean(axis=0, dtype=float), atol=1e-6)


def shuffled(frame, seed):
    return frame.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)


@pytest.mark.parametrize("options", [{}, {"graph": "mst"}], ids=str)
def test_the_order_of_rows_and_columns_changes_nothing(options):
    again = wassprop.reconstruct(
        shuffled(BANK.transactions, 1), accounts=shuffled(BANK.accounts, 2), context="terminal", **options
    )
    assert again.table.equals(fitted(**options).table)
    assert again.validation == fitted(**options).validation


@pytest.mark.parametrize("threads", [1, 3])
def test_the_number_of_threads_changes_nothing(threads):
    assert fitted(threads=threads).table.equals(fitted().table)


def test_another_seed_changes_estimates_and_no_observed_profile():
    first, second = (by_account(fitted(graph="learned", **seed)) for seed in ({}, {"seed": 2**40}))
    same = (np.stack(first.profile) == np.stack(second.profile)).all(axis=1)
    assert same[first.source == "observed"].all()
    assert not same[first.source == "reconstructed"].all()


@pytest.mark.parametrize(
    ("convert", "kind"), [(pd.DataFrame, pd.DataFrame), (pl.from_pandas, pl.DataFrame), (pa.table, pa.Table)]
)
def test_frames_come_back_as_the_kind_that_went_in(convert, kind):
    rows, accounts = convert(BANK.transactions), convert(BANK.accounts)
    result = wassprop.reconstruct(rows, accounts=accounts, context="terminal", graph="none")
    assert result.table.equals(fitted(graph="none").table)
    assert all(isinstance(frame, kind) for frame in (result.profiles, result.excluded, result.explain("a0000").peers))
    assert result.profiles.shape == result.table.shape


def test_files_give_what_frames_give(tmp_path):
    BANK.transactions.to_csv(tmp_path / "payments.csv", index=False)
    BANK.accounts.to_parquet(tmp_path / "accounts.parquet")
    result = wassprop.reconstruct(
        tmp_path / "payments.csv", accounts=tmp_path / "accounts.parquet", context="terminal", graph="knn"
    )
    assert result.profiles.equals(fitted(graph="knn").table)


def test_saved_files_hold_the_answers(tmp_path):
    result = fitted()
    result.save(tmp_path / "out")
    assert pq.read_table(tmp_path / "out/profiles.parquet").to_pylist() == result.table.to_pylist()
    text = pd.read_csv(tmp_path / "out/profiles.csv")
    assert list(text.columns) == [name for name in result.table.column_names if name != "profile"]
    np.testing.assert_allclose(text.p95, result.table["p95"])
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert record["reconciliation"]["read"] == len(BANK.transactions)
    assert record["profiles"]["observed"] == len(BANK.of_kind("complete"))
    assert set(record["validation"]["kinds"]) == {"blank", "short", "new"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"grpah": "knn"}, "grpah"),
        ({"graph": "tree"}, "--graph"),
        ({"features": "rich"}, "--features"),
        ({"scale": "linear"}, "--scale"),
        *(({"classes": classes}, "classes") for classes in (0, 1, 2.5, "four", 10**6)),
        *(({"cuts": cuts}, "--cuts") for cuts in ("", "5,1", "1,1", "0,1", "-1", "a", "nan", "1,inf", [])),
        ({"cuts": "1,2", "classes": 4}, "--classes"),
        *(({"min_amounts": least}, "--min-amounts") for least in (0, -1, 1.5)),
        *(({"confidence": level}, "--confidence") for level in (0.0, 1.0, 90, float("nan"), "high")),
        *(({"percentiles": levels}, "--percentiles") for levels in ("0", "100", "", "p95")),
        ({"percentiles": "99.999991,99.999992"}, "--percentiles"),
        ({"seed": -1}, "--seed"),
        ({"shares": "a"}, "--shares"),
        ({"shares": "a,a"}, "--shares"),
        ({"shares": "a,b", "scale": "log"}, "--shares"),
        ({"shares": "a,b"}, "--shares"),
        ({"amount": "gross"}, "gross"),
    ],
    ids=str,
)
def test_a_bad_option_is_refused_by_name(options, words):
    with pytest.raises(WasspropError, match=words):
        wassprop.reconstruct(BANK.transactions.head(50), **options)


def test_many_blocks_that_wait_on_disk_give_what_one_block_gives(monkeypatch):
    expected = fitted(graph="none").table
    monkeypatch.setattr("wassprop.engines.blocks.BLOCK_ROWS", 1500)
    monkeypatch.setattr("wassprop.engines.duck.BYTES_KEPT", 0)
    result = wassprop.reconstruct(BANK.transactions, accounts=BANK.accounts, context="terminal", graph="none")
    assert_same_profiles(result.table, expected)
