"""Parquet as different programs write it. Both engines read the same rows, in the same order."""

import uuid
from datetime import date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading

NOON = datetime(2024, 1, 5, 12)


def write(path, options=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **(options or {}))
    return path


@pytest.fixture
def rows(engine):
    def rows(path, *columns, **options):
        with open_ledger(path, None, Reading(engine=engine, **options)) as ledger:
            found = ledger.engine.collect(ledger.rows.select("row", *columns)).sort_by("row").to_pylist()
        assert [row.pop("row") for row in found] == list(range(1, len(found) + 1))
        return [tuple(row.values()) for row in found]

    return rows


@pytest.mark.parametrize("name", ["pay[1].parquet", "_pay's.parquet"])
def test_a_name_is_never_a_pattern(rows, tmp_path, name):
    write(tmp_path / "pay1.parquet", account=["other"], amount=[1.0])
    assert rows(write(tmp_path / name, account=["a"], amount=[2.0]), "account") == [("a",)]


def test_a_folder_is_read_by_column_name_in_the_order_of_its_files(rows, tmp_path):
    write(tmp_path / "t/a/1.parquet", account=["a"], payee=["x"], amount=[1.0])
    write(tmp_path / "t/a b+/1.parquet", payee=["y"] * 99, account=["b"] * 99, amount=[2.0 + n for n in range(99)])
    write(tmp_path / "t/a!/1.parquet", amount=[101.0, 102.0], payee=["z"] * 2, account=["c"] * 2)
    keys = [("a", "x"), *[("b", "y")] * 99, *[("c", "z")] * 2]
    assert rows(tmp_path / "t", "account", "counterparty", "amount") == [(*k, n) for n, k in enumerate(keys, 1)]


def test_types_may_widen_between_files(rows, tmp_path):
    write(tmp_path / "t/1.parquet", account=pa.array([7], pa.int32()), amount=[2**24 + 1], time=[date(2024, 1, 5)])
    write(tmp_path / "t/2.parquet", account=["007"], amount=pa.array([2.5], pa.float32()), time=[NOON])
    write(tmp_path / "t/3.parquet", account=pa.array(["x"]).dictionary_encode(), amount=[None], time=[NOON])
    expected = [("7", 2**24 + 1, datetime(2024, 1, 5)), ("007", 2.5, NOON), ("x", None, NOON)]
    assert rows(tmp_path / "t", "account", "amount", "time") == expected


def test_decimals_and_integers_make_one_column(read, tmp_path):
    for index, amount in enumerate([Decimal("1.234"), 5, Decimal("20.5")]):
        write(tmp_path / f"t/{index}.parquet", account=["a"], amount=[amount])
    assert read(tmp_path / "t").column("amount") == [1.234, 5, 20.5]


def test_a_folder_that_polars_partitioned_is_one_table(rows, tmp_path):
    frame = pl.DataFrame({"account": [1, 2, 2], "channel": ["a/b", "a=b c", None], "amount": [1.0, 2.0, 3.0]})
    frame.write_parquet(tmp_path / "t", partition_by=["account", "channel"])
    assert set(rows(tmp_path / "t", "account", "channel", "amount")) == {(str(a), *rest) for a, *rest in frame.rows()}


def test_partitions_are_text_columns(rows, tmp_path):
    write(tmp_path / "t/account=007/channel=a%2Fb/1.parquet", amount=[1])
    write(tmp_path / "t/account=08/channel=__HIVE_DEFAULT_PARTITION__/1.parquet", amount=[2.5])
    assert rows(tmp_path / "t", "account", "channel", "amount") == [("007", "a/b", 1), ("08", None, 2.5)]


@pytest.mark.parametrize(
    ("time", "options"),
    [
        (pa.array([NOON], pa.timestamp("ns")), {}),
        (pa.array([NOON], pa.timestamp("ns")), {"use_deprecated_int96_timestamps": True}),
        (pa.array([NOON.replace(tzinfo=ZoneInfo("Asia/Tokyo"))], pa.timestamp("ms", "Asia/Tokyo")), {}),
    ],
    ids=["nanoseconds", "int96", "zone"],
)
def test_times_of_every_type_are_read_beside_unused_columns_of_any(rows, tmp_path, time, options):
    unused = {"loaded": pa.array([1], pa.timestamp("ns")), "batch": pa.array([uuid.UUID(int=1).bytes], pa.uuid())}
    path = write(tmp_path / "t.parquet", options, account=["a"], amount=[1], time=time, **unused)
    assert rows(path, "time") == [(NOON,)]


def test_uuids_are_keys_and_names_may_differ_only_in_case(rows, tmp_path):
    key = pa.array([uuid.UUID(int=1).bytes], pa.uuid())
    first = write(tmp_path / "t/1.parquet", account=key, amount=[1], Note=["upper"], note=["lower"])
    write(tmp_path / "t/2.parquet", account=key, amount=[2], note=["lower"], Note=["upper"])
    for path, count in [(first, 1), (first.parent, 2)]:
        assert rows(path, "account", "channel", channel="note") == [(str(uuid.UUID(int=1)), "lower")] * count


def test_uuids_of_another_writer_are_keys_in_a_partitioned_folder(read, tmp_path):
    query = f"SELECT '{uuid.UUID(int=1)}'::UUID AS account, 1 AS amount, 'x' AS bank"
    duckdb.sql(query).write_parquet(str(tmp_path / "t"), partition_by=["bank"])
    assert read(tmp_path / "t").column("account") == [str(uuid.UUID(int=1))]


def test_decimal_keys_are_whole_numbers_and_nan_is_a_hidden_amount(rows, tmp_path):
    keys = pa.array([Decimal(4710), Decimal(0)], pa.decimal128(38, 10))
    path = write(tmp_path / "t.parquet", account=keys, amount=[1.5, float("nan")])
    assert rows(path, "account", "amount") == [("4710", 1.5), ("0", None)]
