"""The study without a protocol, in which `auto` is fitted inside each mask."""

import polars as pl
import pytest

import wassprop
from tests.study.payments import make_payments
from wassprop.study.checks import run_checks


@pytest.fixture(scope="module")
def default():
    """A tenth of the payments go to other accounts, hidden ones and the payer itself among them. Some open late."""
    frame = pl.from_arrow(make_payments(accounts=240)).with_row_index("row")
    payee = pl.col("account").shift(pl.lit(15))
    frame = frame.with_columns(counterparty=pl.when(pl.col("row") % 10 == 0).then(payee).otherwise("counterparty"))
    frame = frame.filter(~pl.col("account").str.ends_with("0") | (pl.col("time") > pl.datetime(2024, 5, 1)))
    return wassprop.evaluate(frame.drop("row"), replications=1, backtest=True, backtest_dates=1, min_amounts=10)


def test_auto_is_tested_against_each_of_the_papers_methods_and_the_control(default):
    tests = default.comparisons.filter(family="learned", metric="w2", method_a="auto")
    assert tests["method_b"].value_counts().sort("method_b").rows() == [
        ("euclidean-harmonic", 3),
        ("global-barycenter", 1),
        ("global-probability", 1),
        ("one-step", 3),
        ("w2-harmonic", 3),
    ]
    assert tests.filter(method_b="global-barycenter")["difference"].item() < -0.2
    assert [check.check for check in run_checks(default.study, ()) if not check.passed] == ["figures"]


def test_scrambling_the_hidden_amounts_changes_no_prediction_of_auto(default):
    audit = default.table("audit").filter(method="auto")
    assert audit["hidden"].item() > 20
    assert audit["changed"].item() == 0


def test_the_backtest_scores_the_model_on_each_kind_of_account(default):
    scores = default.table("backtest").filter(method="wassprop")
    assert scores["accounts_were"].to_list() == ["observed", "short", "new"]
    assert scores["above_p50"].to_list() == pytest.approx([0.5] * 3, abs=0.2)
    payments = default.table("backtest_payments").filter(method="wassprop")
    assert payments["above_p50"].to_list() == pytest.approx([0.5] * 3, abs=0.2)
    assert payments["payments"].sum() == default.table("drift")["payments"].item()
