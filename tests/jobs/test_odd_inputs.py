"""What `predict` makes of a file that is not like the model's, and what it says about it."""

import pandas as pd
import pytest

import wassprop
from tests.jobs.bank import make_bank, reloaded
from wassprop.cli import closing
from wassprop.report.refit import RefitAdvice
from wassprop.report.scoring import Scoring

BANK = make_bank(60, seed=3, yen=0.2)
LONG = "x" * 40_000
PAST = BANK.transactions.replace({"shop 3": LONG, BANK.of_kind("complete")[0]: LONG})
LATER = PAST.dropna(subset="amount").assign(time=lambda rows: rows.time + pd.Timedelta(days=91))[:400]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    result = wassprop.reconstruct(PAST, period="week", by="channel", graph="none")
    return reloaded(result, tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def usual(model):
    return model.predict(LATER)


def cautions(prediction):
    return " ".join(caution.text for caution in Scoring(prediction.record()).cautions)


def test_a_month_without_payments_gives_every_file_without_rows(model, usual, tmp_path, capsys):
    LATER[:0].to_csv(tmp_path / "none.csv", index=False)
    for rows in (LATER[:0], tmp_path / "none.csv"):
        prediction = model.predict(rows)
        prediction.save(tmp_path / "out")
        closing.prediction(prediction.record(), tmp_path, prediction.files)
        assert "no payments, so nothing was checked" in capsys.readouterr().out
        assert prediction.files == usual.files
        for name in ("profiles", "payments", "totals", "profiles_by"):
            table = pd.read_parquet(tmp_path / "out" / f"{name}.parquet")
            assert (len(table), list(table)) == (0, list(getattr(usual, name)))
        assert list(pd.read_csv(tmp_path / "out" / "alerts.csv")) == list(usual.alerts)


def test_a_currency_in_another_case_is_the_models(model, usual):
    found = model.predict(LATER.assign(currency=LATER.currency.str.lower()))
    pd.testing.assert_frame_equal(found.payments, usual.payments)
    new = model.predict(accounts=pd.DataFrame({"account": ["new"], "currency": ["jpy"]})).profiles
    assert (new.currency[0], new.p95[0] > 0) == ("JPY", True)


def test_payments_that_could_raise_no_alert_are_counted(model, usual):
    foreign = model.predict(pd.concat([LATER, LATER[:30].assign(currency="CHF")]))
    assert foreign.payments.chance.isna().sum() == 30
    assert '30 payments in "CHF" got no forecast' in cautions(foreign)
    assert "none was checked" in cautions(model.predict(LATER.assign(amount=None)))
    assert "no forecast" not in cautions(usual)


@pytest.mark.parametrize("role", ["counterparty", "channel"])
def test_a_lost_column_is_not_taken_for_a_change_in_the_accounts(model, usual, role):
    assert (usual.record()["lacking"], "level" in usual.record()["refit"]["checks"]) == ([], True)
    for rows in (LATER.drop(columns=role), LATER.assign(**{role: None})):
        record = (prediction := model.predict(rows)).record()
        assert (record["lacking"], record["changed"], "level" in record["refit"]["checks"]) == ([role], None, False)
        assert f"learned from the {role}" in cautions(prediction)
        assert "clearly changed" not in prediction._repr_html_()


@pytest.mark.parametrize("role", ["counterparty", "channel"])
def test_names_in_another_case_are_told_from_new_ones(model, usual, role):
    prediction = model.predict(LATER.assign(**{role: LATER[role].str.upper()}))
    commonest, record = LATER[role].mode()[0], prediction.record()
    assert record["respelled"] == {
        role: {"payments": record["reconciliation"]["used"], "share": 1, "input": commonest.upper(), "model": commonest}
    }
    assert (record["changed"], "level" in record["refit"]["checks"]) == (None, False)
    assert "only by its spelling" in cautions(prediction)
    for rows in (LATER, LATER.assign(**{role: "new " + LATER[role]})):
        assert model.predict(rows).record()["respelled"] == {}


@pytest.mark.parametrize(
    ("past", "roles"),
    [
        (PAST[["account", "amount", "currency"]], ["counterparty", "channel", "time"]),
        (PAST.assign(counterparty=None, channel=None), ["counterparty", "channel"]),
    ],
    ids=["absent", "empty"],
)
def test_a_column_that_the_model_never_learned_from_plays_no_part(past, roles, tmp_path):
    model = reloaded(wassprop.reconstruct(past, graph="none"), tmp_path)
    rows = pd.concat([LATER, LATER[:50].assign(account="new")])
    found, expected = model.predict(rows), model.predict(rows.drop(columns=roles))
    pd.testing.assert_frame_equal(found.payments, expected.payments)
    pd.testing.assert_frame_equal(found.profiles, expected.profiles)
    assert "Alerts" in found._repr_html_()
    one = {"account": LATER.account.iloc[0], "currency": LATER.currency.iloc[0]}
    assert model.forecast(**one, counterparty="shop 1") == model.forecast(**one)


def test_amounts_in_cents_are_not_said_to_be_just_three_times_as_large(model):
    record = model.predict(LATER.assign(amount=100 * LATER.amount)).record()
    assert "pay at least 200% more" in RefitAdvice(record).verdict


def test_an_explanation_says_where_own_payments_are_only_forecasts(model):
    blank, whole = (BANK.of_kind(kind)[1] for kind in ("blank", "complete"))
    assert "count as their forecasts" in model.explain(blank).reasons.parts.caption
    assert "forecasts" not in model.explain(whole).reasons.parts.caption


def test_a_very_long_name_fills_no_screen(model):
    prediction = model.predict(LATER[LATER.account == LONG][:1].assign(amount=1e7, counterparty=LONG))
    row = prediction.explain(LONG, row=1)
    shown = [*closing.alerts(prediction.record()), prediction._repr_html_(), row.reasons.page(), repr(row)]
    assert prediction.alerts.account[0] == LONG
    assert not any("x" * 501 in text for text in [*shown, prediction.explain(LONG).reasons.page()])


def test_an_explanation_that_python_prints_has_no_control_code(model):
    shown = repr(model.predict(LATER[:1].assign(counterparty="a\x1b[2Jb")).explain(LATER.account.iloc[0], row=1))
    assert "to a\\x1b[2Jb by" in shown


def test_a_new_account_in_a_currency_that_the_model_lacks_has_no_groups(model):
    prediction = model.predict(accounts=pd.DataFrame({"account": ["new"], "currency": ["CHF"]}))
    assert (len(prediction.profiles), len(prediction.profiles_by)) == (1, 0)


def test_a_small_payment_that_a_high_rate_lists_is_set_against_its_true_median(model):
    prediction = model.predict(LATER, alert_rate=0.95)
    alerts = prediction.alerts.dropna(subset="row").merge(prediction.payments[["row", "p50"]])
    small = alerts[alerts.reason.str.contains("expected of such") & (alerts.amount < alerts.p50)]
    assert len(small) > 20
    pd.testing.assert_series_equal(small.usual, small.p50, check_names=False, rtol=1e-3)
