import re
from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pyarrow import parquet
from typer.testing import CliRunner

from wassprop import WasspropError, simulate
from wassprop.cli.app import app

IBM_HEADER = (
    "Timestamp,From Bank,Account,To Bank,Account,Amount Received,Receiving Currency,"
    "Amount Paid,Payment Currency,Payment Format,Is Laundering"
)
KEY, RECEIVER = ["From Bank", "Account"], ["To Bank", "Account.1"]
HIDING = {"withheld": 0.2, "short": 0.1, "new": 0.05}


@pytest.fixture(scope="module")
def bank():
    """Large enough to be drawn in more than one chunk."""
    return simulate(30_000, **HIDING)


@pytest.fixture(scope="module")
def truth(bank):
    return pl.from_arrow(bank.truth).join(pl.from_arrow(bank.labels), on=KEY, maintain_order="left")


def test_the_seed_decides_the_bank():
    first, again, other = (simulate(200, seed=seed, **HIDING) for seed in (1, 1, 2))
    assert first.transactions.equals(again.transactions)
    assert first.accounts.equals(again.accounts)
    assert not first.transactions.equals(other.transactions)


def test_hiding_leaves_the_truth_as_it_is():
    assert simulate(500, **HIDING).truth.equals(simulate(500).transactions)


def test_each_kind_of_account_shows_what_its_name_says(bank, truth):
    kinds = dict(pl.from_arrow(bank.labels)["kind"].value_counts().rows())
    assert kinds == {"withheld": 6000, "short": 3000, "new": 1500, "complete": 19_500}

    shown = pl.from_arrow(bank.transactions)
    expected = truth.join(shown.group_by(KEY).len(), on=KEY, maintain_order="left")
    assert set(expected["kind"]) == {"complete", "withheld", "short"}
    assert expected["Account"].n_unique() == 28_500
    assert set(expected.filter(kind="short")["len"]) == set(range(1, 11))
    expected = expected.filter(
        (pl.col("kind") != "short") | (pl.col("Timestamp").rank("ordinal").over(KEY) <= pl.col("len"))
    )
    expected = expected.with_columns(
        pl.when(pl.col("kind") != "withheld").then(pl.col("Amount Paid", "Amount Received"))
    )
    assert_frame_equal(shown, expected.select(shown.columns))


def test_activity_resembles_hi_small(truth):
    n_rows = truth.group_by(KEY).len()["len"]
    assert len(n_rows) == 30_000
    assert 9 < n_rows.mean() < 11
    assert 0.18 < (n_rows >= 20).mean() < 0.22
    assert n_rows.max() > 10_000
    assert 0.08 < (truth["Account"] == truth["Account.1"]).mean() < 0.15
    assert truth["Payment Currency"].n_unique() == 15
    assert truth["Payment Format"].n_unique() == 7
    assert {"010", "0010"} <= set(truth["From Bank"])
    assert 700 < truth["Amount Paid"].median() < 2800
    assert truth["Amount Paid"].min() > 0


def test_amounts_recur_to_the_cent(truth):
    assert 0.2 < truth.select(*KEY, *RECEIVER, "Amount Paid").is_duplicated().mean() < 0.6


def test_segments_and_counterparties_say_something_about_amounts(truth):
    dollars = truth.filter(pl.col("Payment Currency") == "US Dollar", pl.col("Payment Format") == "Credit Card")
    ties = dollars.group_by("segment", *KEY, *RECEIVER).agg(level=pl.col("Amount Paid").log().mean())
    levels = dict(ties.group_by("segment").agg(pl.col("level").mean()).rows())
    assert levels["student"] < levels["household"] < levels["affluent"] < levels["corporation"]

    shared = ties.filter(segment="household").filter(pl.len().over(RECEIVER) >= 10)
    within = shared.select(pl.col("level") - pl.col("level").mean().over(RECEIVER))["level"]
    assert within.var() < 0.5 * shared["level"].var()


def test_the_accounts_file_has_numbers_categories_dates_and_gaps(bank, truth):
    accounts = pl.from_arrow(bank.accounts)
    assert accounts["Account"].n_unique() == len(accounts) == 30_000
    assert truth.join(accounts, left_on=RECEIVER, right_on=KEY, how="anti").is_empty()
    attributes = accounts.drop(*KEY, "Payment Currency")
    assert set(attributes.dtypes) == {pl.String, pl.Int64, pl.Date}
    assert all(0 < column.null_count() < len(column) for column in attributes)


def test_the_period_the_currencies_and_the_activity_can_be_chosen():
    rows = pl.from_arrow(simulate(300, start="2024-02-01", days=29, currencies=1, busy=1).transactions)
    assert datetime(2024, 2, 1) <= rows["Timestamp"].min() < datetime(2024, 2, 2)
    assert datetime(2024, 2, 29) <= rows["Timestamp"].max() < datetime(2024, 3, 1)
    assert set(rows["Payment Currency"]) == set(rows["Receiving Currency"]) == {"US Dollar"}
    assert rows.group_by(KEY).len()["len"].min() >= 20


def test_the_csv_file_is_the_table_in_ibms_spelling(bank, tmp_path):
    path = tmp_path / "bank.csv"
    assert bank.save(path) == {path: bank.transactions.num_rows, tmp_path / "bank-accounts.csv": 30_000}
    header, *lines = path.read_text().splitlines()
    assert header == IBM_HEADER
    key, amount = r"0\d+,8[\dA-F]{8}", r"((\d+\.\d{6})?,Bitcoin|(\d+\.\d\d)?,(?!Bitcoin)[A-Za-z ]+)"
    layout = re.compile(rf"2022/09/\d\d \d\d:\d\d,{key},{key},{amount},{amount},[A-Za-z ]+,0")
    assert all(map(layout.fullmatch, lines))

    expected = pl.from_arrow(bank.transactions)
    read = pl.read_csv("\n".join(lines).encode(), has_header=False, new_columns=expected.columns, infer_schema=False)
    read = read.with_columns(pl.col("Timestamp").str.to_datetime("%Y/%m/%d %H:%M")).cast(expected.schema)
    assert_frame_equal(read, expected, check_exact=True)


def test_the_command_writes_the_same_bank_as_parquet(tmp_path):
    line = ["simulate", "-o", str(tmp_path / "x.parquet"), "--accounts", "100", "--withheld", "0.5", "--truth"]
    assert CliRunner().invoke(app, line).exit_code == 0
    bank = simulate(100, withheld=0.5)
    for name, table in {"x": bank.transactions, "x-accounts": bank.accounts, "x-truth": bank.truth}.items():
        assert parquet.read_table(tmp_path / f"{name}.parquet").equals(table)


@pytest.mark.parametrize(("accounts", "new"), [(1, 0), (2, 0), (7, 0), (7, 1)])
def test_the_smallest_banks_can_be_saved(tmp_path, accounts, new):
    n_payments, n_accounts = simulate(accounts, new=new).save(tmp_path / "bank.csv").values()
    assert n_accounts == accounts
    assert n_payments == len((tmp_path / "bank.csv").read_text().splitlines()) - 1
    assert (n_payments == 0) == (new == 1)


@pytest.mark.parametrize(
    "wrong",
    [
        {"accounts": 0},
        {"accounts": 10**12},
        {"accounts": 2.5},
        {"seed": -1},
        {"days": 0},
        {"currencies": 16},
        {"busy": float("nan")},
        {"withheld": 0.7, "new": 0.4},
        {"start": "01/09/2022"},
        {"start": "0001-01-01"},
    ],
)
def test_a_wrong_setting_is_refused_by_name(wrong):
    with pytest.raises(WasspropError, match=f"--{next(iter(wrong))}"):
        simulate(**{"accounts": 10} | wrong)


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(WasspropError, match="parquet"):
        simulate(10).save(tmp_path / "bank.xlsx")
    assert list(tmp_path.iterdir()) == []
