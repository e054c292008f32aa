from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

import wassprop
from tests.jobs.bank import (
    BANK,
    MIXED,
    PERCENTILES,
    assert_same_profiles,
    assert_sound,
    by_account,
    fitted,
    make_bank,
    reloaded,
    visible,
)
from wassprop import WasspropError
from wassprop.jobs.predict import SavedModel

OTHERS = make_bank(40, seed=8, prefix="b")
ACTIVITY = [
    "n_transactions",
    "n_amounts",
    "first_seen",
    "last_seen",
    "hidden_total",
    "hidden_total_low",
    "hidden_total_high",
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    fitted().save(folder := tmp_path_factory.mktemp("model") / "out")
    return wassprop.load(folder / "model.wassprop")


@pytest.fixture(scope="module")
def mixed_model(tmp_path_factory):
    return reloaded(fitted("MIXED"), tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def expected(model):
    return model.predict(OTHERS.transactions, accounts=OTHERS.accounts)


@pytest.mark.parametrize(
    "options",
    [{}, {"scale": "log"}, {"features": "core"}, *({"graph": g} for g in ("knn", "full", "mst", "none"))],
    ids=str,
)
def test_a_loaded_model_predicts_exactly_what_it_did_before_it_was_saved(options, tmp_path):
    result = fitted(**options)
    loaded = reloaded(result, tmp_path)
    before, after = (
        model.predict(OTHERS.transactions, accounts=OTHERS.accounts)
        for model in (SavedModel(replace(loaded.stored, model=result.model)), loaded)
    )
    assert after.table.equals(before.table)
    assert after.payments.equals(before.payments)
    assert not by_account(after).known.any()
    assert len(after.table) == len(OTHERS.accounts)


def test_the_same_input_gives_the_stored_answers(model):
    prediction = model.predict(BANK.transactions, accounts=BANK.accounts)
    assert_same_profiles(prediction.table, fitted().table)
    assert by_account(prediction).known.all()


def test_a_known_account_keeps_its_answers_however_few_rows_it_has(model):
    month = BANK.truth.drop_duplicates("account").assign(amount=1e6)
    table = by_account(model.predict(pd.concat([month, OTHERS.transactions])))
    stored = by_account(fitted()).drop(columns=ACTIVITY)
    assert set(table.index[table.known]) == set(stored.index)
    pd.testing.assert_frame_equal(table.loc[stored.index, stored.columns], stored)
    assert (table.loc[stored.index, ["n_transactions", "above_p99"]] == 1).all(axis=None)


def test_payments_above_each_percentile_are_counted(model):
    limit = by_account(fitted()).p95["a0000"]
    at_the_limit = BANK.truth.head(1).assign(account="a0000", amount=limit)
    rows = pd.concat([BANK.truth.sample(1500, random_state=0), OTHERS.transactions, at_the_limit])
    table, amounts = by_account(model.predict(rows)), visible(rows)
    for account, row in table.iterrows():
        own = amounts.get(account, [])
        for name in PERCENTILES:
            assert row[f"above_{name}"] == sum(amount > row[name] for amount in own)
            assert row[f"expected_above_{name}"] == pytest.approx(len(own) * (1 - int(name[1:]) / 100))


def test_unknown_accounts_get_sound_answers_of_every_source(expected):
    assert_sound(expected)
    sources = {"complete": "observed", "short": "blended", "blank": "reconstructed", "new": "reconstructed"}
    table = by_account(expected)
    assert table.source.to_dict() == OTHERS.kind.map(sources).to_dict()
    # Their limits read none of their amounts, so they are judged beside the best that their trades alone can give.
    medians = np.log(OTHERS.truth.groupby("account").amount.median())
    by_trade = medians.groupby(OTHERS.accounts.set_index("account").trade).transform("median")
    assert (np.log(table.p50) - medians).abs().mean() < 1.25 * (by_trade - medians).abs().mean()


@pytest.mark.parametrize("kind", ["complete", "blank", "short", "new"])
def test_an_accounts_answer_does_not_depend_on_the_rest_of_the_file(model, expected, kind):
    name = OTHERS.of_kind(kind)[0]
    rows = None if kind == "new" else OTHERS.transactions.query("account == @name")
    alone = by_account(model.predict(rows, accounts=OTHERS.accounts.query("account == @name"))).loc[name]
    among = by_account(expected).loc[name]
    np.testing.assert_allclose(alone.profile, among.profile, atol=2e-3)
    assert (alone.p95, alone.error_bound) == pytest.approx((among.p95, among.error_bound), rel=1e-3)


def test_a_later_file_may_have_other_names_order_and_further_columns(model, expected):
    rows = OTHERS.transactions.rename(columns={"amount": "gross"}).assign(remark="x").iloc[::-1, ::-1]
    accounts = OTHERS.accounts.assign(age=3).rename(columns={"trade": "Trade"}).iloc[::-1, ::-1]
    prediction = model.predict(pl.from_pandas(rows), accounts=pl.from_pandas(accounts), amount="gross")
    assert isinstance(prediction.profiles, pl.DataFrame)
    assert prediction.table.equals(expected.table)


@pytest.mark.parametrize("lacking", ["counterparty", "channel", "time", "trade"])
def test_a_column_that_a_later_file_lacks_is_noted(model, lacking):
    rows, accounts = (frame.drop(columns=lacking, errors="ignore") for frame in (OTHERS.transactions, OTHERS.accounts))
    prediction = model.predict(rows, accounts=accounts)
    assert_sound(prediction)
    assert any(lacking in note for note in prediction.record()["notes"])


def test_a_context_that_a_later_file_lacks_is_named(model):
    with pytest.raises(WasspropError, match="terminal"):
        model.predict(OTHERS.transactions.drop(columns="terminal"))


def test_a_later_file_without_any_amount_is_scored(model):
    prediction = model.predict(OTHERS.transactions.assign(amount=np.nan), accounts=OTHERS.accounts)
    assert prediction.sources["reconstructed"] == len(OTHERS.accounts)


def test_later_dates_alone_are_no_reason_for_doubt(model, expected):
    rows = OTHERS.transactions.assign(time=OTHERS.transactions.time + pd.Timedelta(days=700))
    table, usual = by_account(model.predict(rows, accounts=OTHERS.accounts)), by_account(expected)
    assert table.reliable.mean() >= usual.reliable.mean() - 0.1
    assert np.log(table.p50 / usual.p50).abs().mean() < 0.2


def test_an_attribute_of_another_type_is_refused(model):
    with pytest.raises(WasspropError, match="staff"):
        model.predict(accounts=OTHERS.accounts.assign(staff="many"))


def test_an_empty_attribute_and_a_new_category_are_borne(model):
    assert_sound(model.predict(accounts=OTHERS.accounts.assign(staff=None, trade=7)))


def test_a_currency_that_the_model_never_saw_gets_no_money(mixed_model):
    table = by_account(mixed_model.predict(MIXED.transactions.head(200).assign(currency="CHF")))
    assert not table.known.any()
    assert not table.reliable.any()
    assert table[["p95", "above_p95", "expected_above_p95"]].isna().all(axis=None)


def test_currencies_are_never_guessed(model, mixed_model):
    with pytest.raises(WasspropError, match="--default-currency"):
        mixed_model.predict(OTHERS.transactions)
    with pytest.raises(WasspropError, match="JPY"):
        model.predict(MIXED.transactions)
    table = by_account(mixed_model.predict(OTHERS.transactions, default_currency="JPY"))
    assert set(table.currency) == {"JPY"}


def test_a_known_account_without_rows_keeps_its_currency(mixed_model):
    table = by_account(mixed_model.predict(accounts=MIXED.accounts.drop(columns="currency"), default_currency="EUR"))
    pd.testing.assert_frame_equal(table[["currency", "p95"]], by_account(fitted("MIXED"))[["currency", "p95"]])


def test_as_of_is_not_carried_to_a_later_file(tmp_path):
    prediction = reloaded(fitted(as_of="2024-03-15", graph="none"), tmp_path).predict(BANK.transactions)
    assert by_account(prediction).n_transactions.sum() == len(BANK.transactions)


@pytest.mark.parametrize("options", [{"graph": "knn"}, {"acount": "card"}], ids=str)
def test_an_option_that_predict_lacks_is_refused(model, options):
    with pytest.raises(WasspropError, match=next(iter(options))):
        model.predict(OTHERS.transactions, **options)


def test_a_saved_prediction_holds_its_answers_and_explains_them(expected, tmp_path):
    expected.save(tmp_path / "out")
    assert pq.read_table(tmp_path / "out/profiles.parquet").to_pylist() == expected.table.to_pylist()
    stored = wassprop.load(tmp_path / "out" / expected.model_file)
    assert stored.explain("b0000").peers.equals(expected.explain("b0000").derivation.peers)


def test_new_accounts_in_several_currencies_are_refused_by_a_model_that_names_none(model):
    with pytest.raises(WasspropError, match="JPY"):
        model.predict(accounts=MIXED.accounts.assign(account="b" + MIXED.accounts.account))


def test_a_short_history_far_beyond_every_known_amount_is_not_reliable(model):
    rows = OTHERS.transactions.assign(amount=OTHERS.transactions.amount * 1e4)
    assert not by_account(model.predict(rows, accounts=OTHERS.accounts)).reliable[OTHERS.of_kind("short")].any()


def test_roles_given_as_any_collection_are_remembered(tmp_path):
    rows = BANK.transactions.head(300)
    result = wassprop.reconstruct(rows, account=rows.columns[:1], context={"terminal"})
    assert by_account(reloaded(result, tmp_path).predict(rows)).known.all()


def test_the_models_column_settles_a_later_file_with_two_candidates(model, expected):
    rows = OTHERS.transactions.assign(gross=1.0)
    assert model.predict(rows, accounts=OTHERS.accounts).table.equals(expected.table)
    assert model.predict(rows, amount="gross").record()["roles"]["amount"] == ["gross"]
    with pytest.raises(WasspropError, match="could be any"):
        model.predict(rows.rename(columns={"amount": "value"}))


def test_a_missing_column_is_said_to_come_from_the_model_only_if_it_does(model):
    rows = OTHERS.transactions.drop(columns="terminal")
    with pytest.raises(WasspropError, match='fitted with --context "terminal"'):
        model.predict(rows)
    with pytest.raises(WasspropError, match='has no column "till"'):
        model.predict(rows, context="till")


def test_payments_from_the_models_own_period_are_noted(model):
    later = BANK.transactions.assign(time=BANK.transactions.time + pd.Timedelta(days=700))
    for rows, noted in [(BANK.transactions, True), (later, False), (OTHERS.transactions, False)]:
        assert any("no test" in note for note in model.predict(rows.head(50)).record()["notes"]) == noted


def test_notes_and_refusals_name_the_option_that_helps(model):
    notes = " ".join(model.predict(OTHERS.transactions.drop(columns="channel")).record()["notes"])
    assert "--channel" in notes
    assert "--accounts" in notes
    with pytest.raises(WasspropError, match='--where "CCY='):
        model.predict(MIXED.transactions.rename(columns={"currency": "CCY"}))
