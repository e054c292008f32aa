"""One test body for every engine, against pandas, NumPy and hashlib."""

import dataclasses
import hashlib
from datetime import UTC, datetime

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from wassprop.engines import blocks as limits
from wassprop.engines.accounts import account_table
from wassprop.errors import WasspropError
from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading

CUTS = [20.0, 60.0, 200.0]


@pytest.fixture(scope="module")
def payments():
    random, n = np.random.default_rng(0), 3000
    return pd.DataFrame(
        {
            "account": random.choice([f"{prefix}{i}" for prefix in "aZé0" for i in range(40)], n),
            "amount": np.where(random.random(n) < 0.2, np.nan, random.lognormal(4, 2, n).round(1) + 0.1),
            "currency": random.choice(["EUR", "USD"], n, p=[0.9, 0.1]),
            "counterparty": random.choice(np.array([None, *"pqrstuvw"]), n),
            "channel": random.choice(np.array([None, "card", "wire"]), n),
            "time": pd.Timestamp("2024-03-01") + pd.to_timedelta(random.integers(0, 99, n) * 7, "h"),
        }
    )


def collected(ledger, frame):
    return ledger.collect(frame.sort("account", "currency"))


def mapped(ledger, function, schema):
    return ledger.blocks().map(lambda block: {"only": function(block)}, {"only": schema})["only"]


def test_account_table_agrees_with_pandas(engine, payments):
    with open_ledger(payments, reading=Reading(engine=engine)) as ledger:
        ours = collected(ledger, account_table(ledger.rows, CUTS)).to_pandas()
    groups = payments.groupby(["account", "currency"])
    amounts = groups["amount"]
    expected = {
        "n_transactions": groups.size(),
        "n_amounts": amounts.count(),
        "n_counterparties": groups["counterparty"].nunique(),
        "n_channels": groups["channel"].nunique(),
        "amount_total": amounts.sum(min_count=1),
        "amount_mean": amounts.mean(),
        "amount_median": amounts.median(),
        "amount_std": amounts.std(),
        "share_2": amounts.agg(lambda values: values.dropna().between(20, 60, inclusive="right").mean()),
        "share_4": amounts.agg(lambda values: (values.dropna() > 200).mean()),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(ours[name], values, rtol=1e-9, err_msg=name)
    assert ours["first_seen"].tolist() == groups["time"].min().tolist()
    assert ours["last_seen"].tolist() == groups["time"].max().tolist()


def test_no_bit_depends_on_the_engine_or_the_order_of_rows_and_columns(engine, payments):
    results = []
    for frame, name in [(payments, "duckdb"), (payments.sample(frac=1, random_state=1).iloc[:, ::-1], engine)]:
        with open_ledger(frame, reading=Reading(engine=name)) as ledger:
            table = collected(ledger, account_table(ledger.rows, CUTS).drop("amount_median"))
            results.append((table.to_pylist(), ledger.block(ledger.rows).rows.drop_columns("row").to_pylist()))
    assert results[0] == results[1]


def test_the_key_hash_is_the_md5_of_the_key(engine, payments, read):
    for row in read(payments.head(50), engine=engine).rows:
        assert row["key_hash"] == int.from_bytes(hashlib.md5(row["account"].encode()).digest(), "little") % 2**31


def test_quantiles_are_the_inverse_ecdf_of_each_currency(engine, payments):
    levels = np.arange(65) / 64
    with open_ledger(payments, reading=Reading(engine=engine)) as ledger:
        found = ledger.amount_quantiles(levels)
    assert list(found) == ["EUR", "USD"]
    for currency, amounts in payments.dropna(subset="amount").groupby("currency")["amount"]:
        assert found[currency][0] == len(amounts)
        np.testing.assert_array_equal(found[currency][1], np.quantile(amounts, levels, method="inverted_cdf"))


@pytest.mark.parametrize("block_rows", [100, 1000])
def test_blocks_hold_every_account_once_whole_and_sorted(engine, payments, block_rows, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_ROWS", block_rows)
    listed = pd.DataFrame({"account": ["a1", "new", "~last"], "age": [1, 2, 3]})
    schema = pa.schema({"account": pa.string(), "rows": pa.int64(), "first": pa.string(), "sorted": pa.bool_()})

    def describe(block):
        keys = block.rows["account"].to_pylist()
        accounts = sorted({*keys, *block.attributes["account"].to_pylist()})
        order = list(zip(keys, block.rows["currency"].to_pylist(), block.rows["time"].to_pylist(), strict=True))
        rows = [[account, keys.count(account), accounts[0], order == sorted(order)] for account in accounts]
        return pa.table(list(map(list, zip(*rows, strict=True))), schema=schema)

    with open_ledger(payments, listed, Reading(engine=engine)) as ledger:
        table = mapped(ledger, describe, schema).native(schema.names)
    sizes = payments["account"].value_counts().to_dict() | {"new": 0, "~last": 0}
    assert list(zip(table["account"], table["rows"], strict=True)) == sorted(sizes.items())
    assert table["sorted"].all()
    assert table["first"].nunique() >= len(payments) / block_rows


def test_blocks_keep_each_rows_place_give_several_tables_and_can_be_mapped_again(engine, payments, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_ROWS", 1000)
    files = [payments[:1200], payments[1200:]]
    schemas = {
        "places": pa.schema({"account": pa.string(), "file": pa.int32(), "row": pa.int64(), "amount": pa.float64()}),
        "sizes": pa.schema({"account": pa.string(), "rows": pa.int64()}),
    }

    def tables(block):
        size = {"account": [block.rows["account"][0].as_py()], "rows": [len(block.rows)]}
        return {"places": block.rows.select(schemas["places"].names).cast(schemas["places"]), "sizes": pa.table(size)}

    with open_ledger(files, reading=Reading(engine=engine)) as ledger:
        blocks = ledger.blocks()
        results = [blocks.map(tables, schemas) for _ in range(2)]
    for result in results:
        places = result["places"].local().rows.to_pandas().sort_values(["file", "row"])
        assert places["row"].tolist() == [*range(1, 1201), *range(1, 1801)]
        np.testing.assert_array_equal(places["amount"], payments["amount"])
        sizes = result["sizes"].local().rows["rows"].to_pylist()
        assert len(sizes) > 2
        assert sum(sizes) == len(payments)


def test_a_derived_ledger_keeps_working(engine, payments):
    moment = datetime(2024, 3, 8)
    with open_ledger(payments, reading=Reading(engine=engine)) as ledger:
        derived = ledger.hide(["a1", "a1", "Z2"]).until(moment)
        derived = dataclasses.replace(derived, rows=derived.rows.filter(nw.col("currency") == "EUR"))
        schema = ledger.collect(ledger.rows.head(0)).schema
        rows = mapped(derived, lambda block: block.rows.cast(schema), schema).local().rows.to_pandas()
    expected = payments[(payments["time"] <= moment) & (payments["currency"] == "EUR")]
    assert sorted(rows["time"]) == sorted(expected["time"])
    assert sorted(rows["amount"].dropna()) == sorted(expected.query("account not in ['a1', 'Z2']")["amount"].dropna())


def test_untidy_files_read_the_same_on_every_engine(engine, read, file):
    text = (
        "Statement\n\nKonto;Datum;Betrag;CCY\n007;13.01.2024 10:00;1.234,50 €;EUR\n007;02.02.2024 23:30;(5,00);EUR\n"
        "4711.0;03.02.2024 00:00;***;usd\n4711.0;04.02.2024 01:00; 10 ;USD\n9;05.02.2024 02:00;2,5;EUR\n"
        "9;06.03.2024 02:00;7;EUR\n;;1.242,00;\n"
    )
    accounts = file('Konto,income,opened,team,years\n007,"1,200.5",2020-01-02,red,3\n8,N/A,,blue,\n', "accounts.csv")
    rates = file("currency,rate,date\nEUR,1,\nUSD,0.5,2024-01-01\nUSD,0.25,2024-02-04\n", "rates.csv")
    result = read(file(text), accounts, rates=rates, as_of="2024-02-29", engine=engine)
    assert [(row["account"], row["time"], row["amount"], row["currency"]) for row in result.rows] == [
        ("007", datetime(2024, 1, 13, 10), 1234.5, "EUR"),
        ("4711", datetime(2024, 2, 3), None, "EUR"),
        ("4711", datetime(2024, 2, 4, 1), 2.5, "EUR"),
        ("9", datetime(2024, 2, 5, 2), 2.5, "EUR"),
    ]
    assert [(row["row"], row["reason"]) for row in result.excluded] == [
        (2, "negative amount"),
        (6, "after --as-of"),
        (7, "no account"),
    ]
    assert [[row[f"attribute_{i}"] for i in range(4)] for row in result.attributes] == [
        [1200.5, datetime(2020, 1, 2), "red", 3],
        [None, None, "blue", None],
    ]


@pytest.mark.parametrize("space", [" ", "\t", "\n", "\r\n", "\u00a0"])
def test_any_space_around_a_key_is_dropped(engine, read, file, space):
    keys = [f"{space}é", f"é{space}", f"{space}7", f"7{space}", f"7{space}7", space]
    rows = read(file("account,amount\n" + "".join(f'"{key}",1\n' for key in keys)), engine=engine).rows
    assert [row["account"].split() for row in rows] == [["7"], ["7"], ["7", "7"], ["é"], ["é"]]
    assert len({row["account"] for row in rows}) == 3


def test_typed_columns_of_parquet_files_become_text_numbers_and_their_own_clock(engine, read, tmp_path):
    zoned = pa.array([datetime(2024, 1, 1, 23, tzinfo=UTC)] * 2, pa.timestamp("us", "Asia/Tokyo"))
    table = pa.table({"bank": ["a/b", "a"], "No.": [4711.0, 12.0], "amount": [5, 6], "time": zoned})
    paths = [tmp_path / "a b.parquet", tmp_path / "copy.parquet"]
    for path in paths:
        pq.write_table(table, path)
    result = read(paths, account=["bank", "No."], engine=engine)
    assert [(row["account"], row["amount"], row["time"]) for row in result.rows] == [
        ("a/12", 6.0, datetime(2024, 1, 2, 8)),
        ("a\\/b/4711", 5.0, datetime(2024, 1, 2, 8)),
    ]


def test_a_segment_is_the_listed_value_or_else_the_commonest(engine):
    rows = pa.table({"account": list("aaabbc"), "amount": [1] * 6, "bank": ["y", "y", "x", "y", "x", "x"]})
    listed = pa.table({"account": ["a", "c", "d"], "bank": [None, "z", "w"]})
    with open_ledger(rows, listed, Reading(segment="bank", engine=engine)) as ledger:
        assert ledger.collect(ledger.segments().sort("account"))["segment"].to_pylist() == ["y", "x", "z", "w"]
        assert "segment" not in ledger.rows.columns


@pytest.mark.spark
def test_a_spark_dataframe_is_read_and_mapped_on_the_executors(spark, payments, read):
    shown = payments["time"].dt.tz_localize(spark.conf.get("spark.sql.session.timeZone"))
    frame = spark.createDataFrame(pa.table(payments.assign(time=shown)))
    # A row's number is its place in the frame, which repartitioning changes.
    ours, theirs = ([row | {"row": None} for row in read(each).rows] for each in (frame.repartition(3), payments))
    assert ours == theirs
    assert read(frame).rows == read(payments).rows

    def process(block):
        import os

        return pa.table({"account": ["a"], "process": [os.getpid()]})

    with open_ledger(frame) as ledger:
        found = mapped(ledger, process, process(None).schema).native(["process"])
        assert type(ledger.native(pa.table({"x": [1]}))) is type(frame)
    assert {row.process for row in found.collect()}.isdisjoint(process(None)["process"].to_pylist())
    with pytest.raises(WasspropError, match="cannot be read by DuckDB"):
        read(frame, engine="duckdb")
