from functools import cache

import numpy as np
import pytest

import wassprop
from tests.jobs.bank import BANK, SHARES, assert_sound, by_account, plain_classes, plain_profile, plain_w2, visible
from wassprop import WasspropError

# Not in alphabetical order, so that the classes must follow the option.
COLUMNS = ["small", "medium", "large", "huge"]
CLASSES = {name: plain_classes(amounts, [30, 90, 270]) for name, amounts in visible(BANK.truth).items()}
COUNTS = np.array([np.bincount(CLASSES[name], minlength=5)[1:] for name in BANK.accounts.account], dtype=float)
HIDDEN = (BANK.kind != "complete").to_numpy()


def listing(counts=COUNTS):
    return BANK.accounts.assign(**dict(zip(COLUMNS, np.where(HIDDEN[:, None], np.nan, counts).T, strict=True)))


@cache
def propagated(graph):
    return wassprop.reconstruct(accounts=listing(), shares=COLUMNS, graph=graph)


@pytest.mark.parametrize("graph", ["auto", "learned", "knn", "full", "mst", "none"])
def test_histograms_are_kept_and_empty_rows_reconstructed(graph):
    result = propagated(graph)
    assert_sound(result)
    table = by_account(result)
    np.testing.assert_array_equal(table.source == "observed", ~HIDDEN)
    np.testing.assert_allclose(
        table[SHARES][~HIDDEN], (COUNTS / COUNTS.sum(axis=1, keepdims=True))[~HIDDEN], atol=1e-12
    )
    errors = np.array([plain_w2(table.profile[name], plain_profile(CLASSES[name])) for name in table.index])
    assert not errors[~HIDDEN].any()
    assert (errors[HIDDEN].mean() < 0.7) == (graph != "none")
    assert not {"p95", "p95_low", "deviation", "n_amounts"} & set(table.columns)


@pytest.mark.parametrize("graph", ["auto", "knn", "none"])
def test_a_profile_from_histograms_is_explained(graph):
    result = propagated(graph)
    found = result.explain(BANK.of_kind("new")[0]).derivation
    lent = found.peers["weight"].to_numpy() @ np.array(found.peers["profile"].to_pylist()) + found.adjustment
    np.testing.assert_allclose(lent, found.answer["profile"], atol=1e-5)


def test_shares_give_what_counts_give():
    shares = listing(COUNTS / COUNTS.sum(axis=1, keepdims=True))
    result = wassprop.reconstruct(accounts=shares, shares=",".join(COLUMNS), graph="knn")
    np.testing.assert_allclose(*(np.stack(by_account(r).profile) for r in (result, propagated("knn"))), atol=1e-6)


@pytest.mark.parametrize("graph", ["auto", "knn"])
def test_histograms_without_any_attribute_give_the_mean(graph):
    table = by_account(wassprop.reconstruct(accounts=listing()[["account", *COLUMNS]], shares=COLUMNS, graph=graph))
    np.testing.assert_allclose(table[SHARES][HIDDEN] - table[SHARES][~HIDDEN].mean(), 0, atol=1e-12)


def test_a_row_of_zeros_is_hidden():
    counts = COUNTS.copy()
    counts[first := np.argmin(HIDDEN)] = 0
    result = wassprop.reconstruct(accounts=listing(counts), shares=COLUMNS, graph="none")
    assert by_account(result).source.iloc[first] == "reconstructed"


def test_a_saved_model_scores_other_accounts(tmp_path):
    propagated("auto").save(tmp_path / "out")
    model, before = wassprop.load(tmp_path / "out/model.wassprop"), by_account(propagated("auto"))
    after = by_account(model.predict(accounts=listing().assign(account="b" + BANK.accounts.account)))
    assert not after.known.any()
    np.testing.assert_allclose(np.stack(after.profile), np.stack(before.profile), atol=1e-4)
    with pytest.raises(WasspropError, match="--accounts"):
        model.predict(BANK.transactions)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"small": -1.0}, "negative"),
        ({"small": np.nan}, "partly empty|must hold numbers"),
        ({"small": "many"}, "must hold numbers"),
        ({"small": np.inf}, "small|shares"),
        (dict.fromkeys(COLUMNS, 0.0), "no account has a histogram"),
    ],
    ids=str,
)
def test_a_faulty_histogram_is_refused(change, words):
    with pytest.raises(WasspropError, match=words):
        wassprop.reconstruct(accounts=listing().dropna(subset=COLUMNS).assign(**change), shares=COLUMNS)


def test_a_missing_column_is_named():
    with pytest.raises(WasspropError, match="vast"):
        wassprop.reconstruct(accounts=listing(), shares="small,vast")
