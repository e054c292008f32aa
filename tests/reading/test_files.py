import gzip
import hashlib
import json
from datetime import datetime

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from wassprop.errors import WasspropError
from wassprop.reading import workbook_limits

CLEAN = (
    'account,date,merchant,amount\n007,2024-01-05,Café,12.5\nNA,2024-01-06,"Smith, Jones",\nx1,2024-01-07,£ Shop,3\n'
)
ROWS = [
    ("007", datetime(2024, 1, 5), "Café", 12.5),
    ("NA", datetime(2024, 1, 6), "Smith, Jones", None),
    ("x1", datetime(2024, 1, 7), "£ Shop", 3.0),
]
HEADER = ["account", "date", "merchant", "amount"]
TWINS = {
    **{name: CLEAN.replace(",", mark).replace(f"{mark} ", ", ") for name, mark in {"semi": ";", "pipe": "|"}.items()},
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    "tab": CLEAN.replace(",", "\t").replace("\t ", ", ").replace('"', ""),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "titles": "Card statement, January\nAccount:,all\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "totals": CLEAN + "Total (3 rows),,,15.5\n,Sum,,15.5\nEnd of report\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing in rows only": CLEAN.replace("\n", ",\n").replace("amount,", "amount"),
    "short rows": CLEAN.replace(",\n", "\n"),
    "header spelling": CLEAN.replace("account,date", " ACCOUNT ,Date "),
    "header again": CLEAN.replace("\nx1", "\naccount,date,merchant,amount\nx1"),
    "padding": CLEAN.replace("007,", "\u00a0007 , ").replace(',"', ', "'),
}


def contents(result):
    return [(row["account"], row["time"], row["counterparty"], row["amount"]) for row in result.rows]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("twin", TWINS)
def test_a_file_reads_as_its_clean_twin(read, file, twin):
    result = read(file(TWINS[twin], "export [1]*.xls"))
    counts = result.ledger.reconciliation
    assert contents(result) == ROWS
    assert (counts.used, counts.hidden, counts.read) == (2, 1, 3 + sum(counts.excluded.values()))


@pytest.mark.parametrize(
    ("name", "encoding"), [("Lumo 👩‍💻", "utf-8"), ("£1 Crème brûlée", "cp1252"), ("Пятёрочка", "cp1251")]
)
def test_the_encoding_is_found_however_late_it_shows(read, file, name, encoding):
    text = "account,merchant,amount\n" + f"a,{'x' * 300},1\n" * 1000 + f"b,{name},2\n" * 30
    assert read(file(text.encode(encoding))).rows[-1]["counterparty"] == name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["é", "Łódź"])
def test_unicode_is_read_as_unicode_however_odd_its_text(read, file, name, encoding):
    text = "account,amount\n" + "".join(f"{name}{number},{number + 1}\n" for number in range(30))
    assert read(file(text.encode(encoding))).rows[0]["account"] == f"{name}0"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("account,amount\n", "No transaction"),
        ("account,amount\n,5\n", "1 no account"),
        ("account,amount\na,1\nb,1,234.50\n", "Line 3 .* has 3 fields"),
        ('account,amount,payee\na,1,"Bar\nb,2,Shop\nc,3,Inn\n', "quote on line 2"),
        (b"PAR1 and no more", "cannot be read"),
        (b"PK\x03\x04 and no more", "cannot be read as a workbook"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "cannot be read"),
        (bytes(range(256)), "data.csv"),
        (",".join(f"c{i}" for i in range(2001)), "limit is 2,000"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(read, file, content, message):
    with pytest.raises(WasspropError, match=message):
        read(file(content))


def test_a_row_that_was_cut_off_is_reported(read, file):
    assert "first on line 3" in read(file("account,payee,amount\na,x,1\nb,y")).notes


def test_a_missing_file_is_named(read, tmp_path):
    with pytest.raises(WasspropError, match=r"gone\.csv does not exist"):
        read(tmp_path / "gone.csv")


def test_a_workbook_is_read_from_the_sheet_and_row_that_hold_the_table(read, tmp_path):
    table = [[], ["Statement"], [], HEADER, *ROWS, ["Total", None, None, 15.5]]
    path = workbook(tmp_path / "a.xlsx", notes=[["Read", "me"]], data=table)
    assert contents(read(path)) == ROWS
    path = workbook(tmp_path / "b.xlsx", may=table, june=[HEADER, [4711, None, "x", 1.234]])
    assert contents(read(path, sheet="june")) == [("4711", None, "x", 1.234)]
    with pytest.raises(WasspropError, match="--sheet"):
        read(path)


@pytest.mark.parametrize(("row", "message"), [([4000123412341230, 1], "lost digits"), ([7, "#DIV/0!"], "row 2")])
def test_damaged_cells_of_a_workbook_are_reported(read, tmp_path, row, message):
    with pytest.raises(WasspropError, match=message):
        read(workbook(tmp_path / "a.xlsx", data=[["card", "amount"], [5, 2.5], row]))


def test_na_among_the_numbers_of_a_workbook_is_an_account_or_a_hidden_amount(read, tmp_path):
    result = read(workbook(tmp_path / "a.xlsx", data=[["card", "amount"], [123456789012, "NA"], ["NA", 2.5]]))
    assert [(row["account"], row["amount"]) for row in result.rows] == [("123456789012", None), ("NA", 2.5)]


def test_a_workbook_is_measured_unpacked(read, tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", data=[HEADER, *ROWS * 100])
    monkeypatch.setattr(workbook_limits, "MOST_WORKBOOK_BYTES", path.stat().st_size + 1)
    with pytest.raises(WasspropError, match="CSV or Parquet"):
        read(path)


@pytest.mark.parametrize("partitions", [[], ["account"]])
def test_a_parquet_folder_is_one_table(read, tmp_path, partitions):
    pq.write_to_dataset(pa.table(list(zip(*ROWS, strict=True)), names=HEADER), tmp_path / "t", partitions)
    (tmp_path / "t" / "_SUCCESS").touch()
    assert contents(read(tmp_path / "t")) == ROWS


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_are_read_and_come_back_as_their_kind(read, kind):
    frame = kind(dict(zip(HEADER, map(list, zip(*ROWS, strict=True)), strict=True)))
    result = read(frame)
    assert contents(result) == ROWS
    assert type(result.ledger.native(pa.table({"x": [1]}))) is type(frame)


def test_pandas_columns_may_be_an_index_categories_or_mixed_objects(read):
    frame = pd.DataFrame({"card": [4711, "x"], "amount": [1, "2.5"], "channel": pd.Categorical(["a", None])})
    result = read(frame.assign(unused=[object(), {}]).set_index("card"))
    assert [(r["account"], r["amount"], r["channel"]) for r in result.rows] == [("4711", 1, "a"), ("x", 2.5, None)]


def test_pandas_periods_and_intervals_are_read_as_they_print(read):
    frame = pd.DataFrame({"card": "a", "amount": 1, "date": pd.period_range("2020-01-31", periods=1)})
    result = read(frame, pd.DataFrame({"card": ["a"], "age": pd.cut([3], [0, 5])}))
    assert (result.rows[0]["time"], result.attributes[0]["attribute_0"]) == (datetime(2020, 1, 31), "(0, 5]")


def test_files_are_matched_by_column_name_and_each_is_fingerprinted(read, file):
    paths = [file("account,amount,note\na,1,x\n", "one.csv"), file("AMOUNT;Account \n2;4711.0\n", "two.csv")]
    result = read(paths)
    assert [(row["account"], row["amount"]) for row in result.rows] == [("4711", 2), ("a", 1)]
    assert "In two.csv, account keys written like 4711.0" in result.notes
    assert json.loads(json.dumps(result.ledger.record()))["inputs"] == [
        {"name": path.name, "bytes": path.stat().st_size, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
        for path in paths
    ]


def test_a_role_that_only_some_files_have_is_an_error(read, file):
    with pytest.raises(WasspropError, match=r'"amount" is missing from "two.csv"'):
        read([file("account,amount\na,1\n", "one.csv"), file("account,total\nb,2\n", "two.csv")])


def test_a_repeated_file_counts_once_and_so_do_the_rows_of_an_overlap(read, file):
    whole, part = file(CLEAN, "whole.csv"), file(CLEAN.rpartition("x1")[0], "part.csv")
    for paths in ([whole, part], [part, whole], [whole, whole]):
        assert contents(read(paths)) == ROWS
    result = read([whole, file(CLEAN.replace("x1", "x2"), "next.csv")])
    assert len(result.rows) == 4
    assert '2 rows are in more than one of the files "whole.csv", "next.csv"' in result.notes
