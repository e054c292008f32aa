"""Planted cases, against the same bank without them."""

from datetime import datetime

import polars as pl
import pytest

import wassprop
from wassprop.errors import WasspropError

BANK = {"accounts": 500, "start": "2024-01-01", "days": 60, "currencies": 1, "busy": 0.9}
FEBRUARY = pl.col("Timestamp") >= datetime(2024, 2, 1)
PLANTED, MOVED = pl.col("Is Laundering") == 1, pl.col("Amount Paid") != pl.col("plain")


def beside_plain(bank):
    plain, truth = pl.from_arrow(wassprop.simulate(**BANK).truth), pl.from_arrow(bank.truth)
    others = pl.exclude("Amount Paid", "Amount Received", "Is Laundering")
    assert truth.select(others).equals(plain.select(others))
    return truth.with_columns(plain=plain["Amount Paid"])


@pytest.mark.parametrize(("first", "period"), [("2024-02-01", FEBRUARY), (None, pl.lit(True))], ids=["late", "always"])
def test_exactly_the_labeled_payments_differ_and_they_are_the_share_asked_for(first, period):
    rows = beside_plain(wassprop.simulate(**BANK, unusual=0.05, unusual_from=first))
    assert rows.select((PLANTED == MOVED).all()).item()
    assert rows.filter(PLANTED & ~period).is_empty()
    by_day = rows.filter(period).group_by(pl.col("Timestamp").dt.date()).agg(PLANTED.mean())["Is Laundering"]
    assert by_day.min() > 0
    assert by_day.mean() == pytest.approx(0.05, abs=0.008)


def test_an_unusual_payment_exceeds_what_its_account_otherwise_pays_that_counterparty():
    rows = beside_plain(wassprop.simulate(**BANK, unusual=0.05))
    rows = rows.with_columns(largest=pl.col("plain").max().over("Account", "Account.1")).filter(PLANTED)
    assert (rows["Amount Paid"] > rows["largest"]).mean() > 0.95
    assert (rows["Amount Paid"] / rows["largest"]).median() > 5


@pytest.mark.parametrize(("first", "day"), [("2024-02-10", datetime(2024, 2, 10)), (None, datetime(2024, 1, 31))])
def test_the_labeled_accounts_amounts_are_multiplied_from_the_day_of_the_change(first, day):
    bank = wassprop.simulate(**BANK, changed=0.1, changed_from=first, change_factor=4)
    labels = pl.from_arrow(bank.labels)
    assert labels["changed"].sum() == 50
    rows = beside_plain(bank).join(labels, on="Account")
    factor = pl.when(pl.col("changed") & (pl.col("Timestamp") >= day)).then(4).otherwise(1)
    assert rows.select((pl.col("Amount Paid") - factor * pl.col("plain")).abs().max()).item() < 0.04
    assert rows.filter(PLANTED).is_empty()


def test_the_files_carry_both_labels(tmp_path):
    bank = wassprop.simulate(**BANK, unusual=0.01, changed=0.1, short=0.2)
    bank.save(tmp_path / "bank.csv", truth=True)
    assert (
        pl.read_csv(tmp_path / "bank.csv")["Is Laundering"].to_list() == bank.transactions["Is Laundering"].to_pylist()
    )
    assert pl.read_csv(tmp_path / "bank-labels.csv")["changed"].to_list() == bank.labels["changed"].to_pylist()


@pytest.mark.parametrize("setting", ["unusual_from", "changed_from"])
@pytest.mark.parametrize("day", ["2023-12-31", "2024-03-01"])
def test_a_day_outside_the_period_is_refused(setting, day):
    with pytest.raises(
        WasspropError, match=f"-from must be one of the bank's days, 2024-01-01 to 2024-02-29, not {day}"
    ):
        wassprop.simulate(**BANK, **{setting: day})
