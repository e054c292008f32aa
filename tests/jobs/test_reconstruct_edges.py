import numpy as np
import pandas as pd
import pytest

import wassprop
from tests.jobs.bank import (
    BANK,
    PERCENTILES,
    SHARES,
    assert_sound,
    by_account,
    make_bank,
    plain_profile,
    reloaded,
    visible,
)
from wassprop import WasspropError

PLAIN = BANK.transactions[["account", "amount"]]
TINY = {
    "one row": (["a"], [5.0]),
    "one account": (["a"] * 30, np.arange(1.0, 31)),
    "one amount, and a hidden account": (["a", "b"], [5.0, np.nan]),
    "two observed accounts": (["a", "b", "c"] * 25, [1.0, 9.0, np.nan] * 25),
    "one row each": ([f"a{n}" for n in range(15)], np.arange(1.0, 16)),
    "equal amounts": (["a", "b", "c"] * 25, [7.0, 7.0, np.nan] * 25),
}


@pytest.mark.parametrize("options", [{}, {"graph": "knn", "scale": "log"}], ids=str)
@pytest.mark.parametrize("name", TINY)
def test_a_tiny_file_runs_and_says_how_little_it_had(name, options, tmp_path):
    rows = pd.DataFrame(dict(zip(("account", "amount"), TINY[name], strict=True)))
    result = wassprop.reconstruct(rows, **options)
    assert_sound(result)
    table = by_account(result)
    assert set(table.index) == set(rows.account)
    assert any("little to go on" in note for note in result.validation.notes)
    assert table.error_bound[table.source != "observed"].isna().all()
    assert result.explain(rows.account.iloc[-1]).peers.weight.sum() == pytest.approx(1)
    assert_sound(reloaded(result, tmp_path / "plain").predict(rows.assign(account="other " + rows.account)))
    if not options:
        result.save(tmp_path / "out")
        assert "little to go on" in (tmp_path / "out/report.html").read_text()


def test_a_single_amount_is_not_said_to_repeat():
    notes = wassprop.reconstruct(pd.DataFrame({"account": ["a"], "amount": [5.0]})).validation.notes
    assert any(note.startswith("Too few amounts differ") for note in notes)


def test_a_file_without_usable_amounts_is_told_what_became_of_them():
    rows = pd.DataFrame({"account": list("abcd"), "amount": [np.nan, 0, 0, 1e300]})
    with pytest.raises(WasspropError, match="hidden amount: 1; impossible amount: 1; zero amount: 2"):
        wassprop.reconstruct(rows)


@pytest.mark.parametrize("graph", ["learned", "full", "mst"])
def test_every_graph_runs_on_a_handful_of_accounts(graph):
    bank = make_bank(9, seed=3)
    assert_sound(wassprop.reconstruct(bank.transactions, accounts=bank.accounts, graph=graph))


def test_too_few_accounts_give_no_bound_and_say_why():
    bank = make_bank(24, seed=3)
    table = by_account(wassprop.reconstruct(bank.transactions, accounts=bank.accounts))
    hidden = table[table.source != "observed"]
    assert hidden[["error_bound", "p95_low", "p95_high"]].isna().all(axis=None)
    assert not hidden.reliable.any()
    assert "too few observed accounts to calibrate a bound" in set(hidden.reason)


def test_a_confidence_beyond_the_accounts_gives_no_bound():
    assert by_account(wassprop.reconstruct(PLAIN, confidence=0.999, graph="none")).error_bound.isna().all()


def test_short_histories_lend_when_no_account_reaches_min_amounts():
    result = wassprop.reconstruct(BANK.transactions, min_amounts=500, graph="learned")
    assert_sound(result)
    assert result.sources["observed"] == 0
    assert any("500 amounts" in note for note in result.validation.notes)
    assert result.validation.kinds["blank"].found


def test_short_histories_that_serve_as_peers_are_not_called_unlike_them():
    table = by_account(wassprop.reconstruct(BANK.transactions.groupby("account").head(5), graph="none"))
    assert (table.reason[table.n_amounts == 5] == "unlike any observed account").mean() < 0.1


def test_one_amount_can_make_an_account_observed():
    result = wassprop.reconstruct(BANK.transactions, min_amounts=1, features="core")
    assert_sound(result)
    assert result.sources["observed"] == len(visible(BANK.transactions))


@pytest.mark.parametrize("scale", ["class", "log"])
def test_equal_amounts_are_forecast_as_that_amount(scale):
    result = wassprop.reconstruct(
        BANK.transactions.assign(amount=BANK.transactions.amount * 0 + 9.99).iloc[:2500], scale=scale
    )
    assert_sound(result)
    np.testing.assert_allclose(by_account(result)[list(PERCENTILES)], 9.99)
    assert any("amounts differ" in note for note in result.validation.notes)


def test_tied_quartiles_leave_fewer_classes():
    amounts = PLAIN.amount.clip(lower=PLAIN.amount.quantile(0.6, interpolation="lower"))
    result = wassprop.reconstruct(PLAIN.assign(amount=amounts), graph="none")
    assert_sound(result)
    assert [name for name in SHARES if name in result.table.column_names] == SHARES[:3]
    assert result.record()["cuts"][""][0] == amounts.min()


@pytest.mark.parametrize(("least", "most", "scale"), [(-6, 12, "class"), (-17.9, 17.9, "log")])
def test_extreme_amounts_give_finite_answers(least, most, scale):
    rows = BANK.transactions.assign(amount=10 ** (least + (most - least) * BANK.transactions.amount.rank(pct=True)))
    result = wassprop.reconstruct(rows, scale=scale)
    assert_sound(result)
    assert by_account(result).n_amounts.sum() == rows.amount.count()
    if scale == "log":
        name = BANK.of_kind("complete")[0]
        np.testing.assert_array_equal(by_account(result).profile[name], plain_profile(np.log(visible(rows)[name])))


def test_one_wild_amount_does_not_move_other_accounts_percentiles():
    wild = PLAIN.assign(amount=PLAIN.amount.mask(PLAIN.amount == PLAIN.amount.max(), 1e15))
    before, after = (by_account(wassprop.reconstruct(rows, graph="none")) for rows in (PLAIN, wild))
    others, blank = before.index != PLAIN.account[PLAIN.amount.idxmax()], before.n_amounts == 0
    np.testing.assert_allclose(after.p99[others & ~blank], before.p99[others & ~blank], rtol=0.1)
    # Nothing tells blank accounts apart here, so their percentile is that of all payments.
    for fitted in (before, after):
        np.testing.assert_allclose(fitted.p99[blank], PLAIN.amount.quantile(0.99), rtol=0.2)


@pytest.mark.parametrize("amounts", [[np.nan, np.nan], [0.0, 0.0], ["", ""], ["n/a", "unknown"], []], ids=str)
def test_a_file_without_a_usable_amount_is_refused(amounts):
    with pytest.raises(WasspropError, match=r"amount|0 rows"):
        wassprop.reconstruct(
            pd.DataFrame({"account": pd.Series(["a", "b"][: len(amounts)], dtype=str), "amount": amounts})
        )


def test_missing_input_is_refused(tmp_path):
    with pytest.raises(WasspropError, match=r"absent\.csv"):
        wassprop.reconstruct(tmp_path / "absent.csv")
    with pytest.raises(WasspropError, match="transactions"):
        wassprop.reconstruct(accounts=BANK.accounts)
    with pytest.raises(WasspropError):
        wassprop.reconstruct()


def test_keys_stay_exact_text():
    keys = ["007", "7", "7.5", "Ünï 名", "a'b\"c", "=1+1", "Null"]
    result = wassprop.reconstruct(pd.DataFrame({"account": keys * 3, "amount": np.arange(1.0, 22)}))
    assert sorted(result.table["account"].to_pylist()) == sorted(keys)
    assert [result.explain(key).derivation.answer["account"] for key in keys] == keys


def test_attributes_at_the_ends_of_the_floats_do_not_overflow():
    n = len(BANK.accounts)
    vast, tight = np.resize([1.7e308, -1.7e308], n), np.r_[1e300, np.arange(n - 1) * 1e-300]
    assert_sound(wassprop.reconstruct(BANK.transactions, accounts=BANK.accounts.assign(vast=vast, tight=tight)))


def test_gaps_in_every_optional_column_are_borne():
    rng = np.random.default_rng(0)
    rows = BANK.transactions.copy()
    for name in ("counterparty", "channel", "time", "terminal"):
        rows[name] = rows[name].mask((rng.random(len(rows)) < 0.3) | (rows.account < "a0020"))
    accounts = BANK.accounts.iloc[30:].assign(empty=np.nan, constant=1.0, vast=np.r_[1e300, -1e300, np.ones(168)])
    result = wassprop.reconstruct(rows, accounts=accounts, context="terminal")
    assert_sound(result)
    assert result.validation.kinds["blank"].found


def test_a_hub_a_common_counterparty_and_a_context_for_each_row_leave_the_model_small(tmp_path):
    rng = np.random.default_rng(0)
    hub = BANK.truth.sample(40_000, replace=True, random_state=0).assign(account="hub", amount=1e6)
    tax = BANK.transactions.drop_duplicates("account").assign(counterparty="tax office")
    rows = pd.concat([BANK.transactions, hub, tax])
    rows["reference"] = [f"r{number}" for number in rng.permutation(len(rows))]
    result = wassprop.reconstruct(rows, context="reference", cuts="30,90,270")
    assert_sound(result)
    score = result.validation.kinds["blank"].overall
    assert score.error < 0.7 * score.baseline_error
    reloaded(result, tmp_path)
    assert (tmp_path / "model.wassprop").stat().st_size < 5_000_000


def test_account_and_amount_are_enough():
    result = wassprop.reconstruct(PLAIN)
    assert_sound(result)
    assert "first_seen" not in result.table.column_names
    assert not result.validation.kinds["blank"].found


def test_no_estimate_is_reliable_where_short_histories_have_to_serve_as_peers():
    table = by_account(wassprop.reconstruct(BANK.transactions.groupby("account").head(8)))
    assert not table.reliable.any()
    assert table.reason.mode()[0] == "too few observed accounts to learn from"
