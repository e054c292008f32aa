"""A value keeps its meaning, in every format."""

import json

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reading.test_files import workbook
from wassprop.errors import WasspropError
from wassprop.reading.encodings import of_file

COLUMNS = ["account", "merchant", "channel", "kind", "currency", "ref", "date", "amount"]
OPTIONS = {"context": "kind", "id": "ref", "default_currency": "EUR"}


def with_gaps(gap):
    """A row for each column, in which that cell is a gap. All but the first come twice."""
    rows = []
    for number, place in enumerate([0, *range(1, 8), *range(1, 8)]):
        row = ["a", "shop", "web", "x", "EUR", f"t{number}", "2024-01-13", f"{number + 1}"]
        rows.append([*row[:place], gap, *row[place + 1 :]])
    return rows


def as_text(rows):
    return "".join(",".join(row) + "\n" for row in [COLUMNS, *rows])


@pytest.mark.parametrize("gap", ["NULL", "null", "\\N", "NaN", "nan", "None", "<NA>"])
def test_what_programs_write_for_an_empty_cell_is_empty_in_every_role(read, file, tmp_path, gap):
    expected, rows = read(file(as_text(with_gaps(""))), **OPTIONS), with_gaps(gap)
    frame = pa.table(list(zip(*rows, strict=True)), names=COLUMNS)
    for given_as in (file(as_text(rows)), frame, workbook(tmp_path / "a.xlsx", data=[COLUMNS, *rows])):
        result = read(given_as, **OPTIONS)
        assert (result.rows, result.ledger.reconciliation) == (expected.rows, expected.ledger.reconciliation)


def test_names_that_resemble_an_empty_cell_stay(read, tmp_path):
    names = ["NA", "Nan", "Nat", "Null"]
    rows = [["account", "merchant", "amount"], *([name, name, 1] for name in names)]
    listed = pa.table({"account": [*names, "NULL", "\\N"], "owner": [*names, "x", "y"]})
    for given_as in (pa.table([names, names, [1] * 4], names=rows[0]), workbook(tmp_path / "a.xlsx", data=rows)):
        result = read(given_as, listed)
        assert result.column("account") == result.column("counterparty") == names
        assert [(row["account"], row["attribute_0"]) for row in result.attributes] == [(name, name) for name in names]


def test_a_condition_on_a_word_for_an_empty_cell_finds_those_cells(read):
    rows = pa.table({"account": ["a"] * 3, "amount": [1, 2, 3], "batch": ["NULL", "x", "-1"]})
    assert read(rows, where="batch!=NULL").column("amount") == [2, 3]
    assert read(rows, where="batch=-1", missing="-1").column("amount") == [1, 3]


@pytest.mark.parametrize("key", ["K1", 4711, 10**22 + 1])
@pytest.mark.parametrize("gap", ["nan", "inf", "-inf"])
def test_what_json_has_no_number_for_is_no_key(read, file, key, gap):
    result = read(file("".join(json.dumps({"account": each, "amount": 1.5}) + "\n" for each in (key, float(gap)))))
    assert (result.column("account"), result.ledger.reconciliation.excluded) == ([str(key)], {"no account": 1})


@settings(max_examples=15)
@given(st.lists(st.integers(2**53, 2**53 + 9) | st.integers(-(10**40), 10**40), min_size=1, max_size=5, unique=True))
def test_json_integers_of_any_length_stay_exact(read, tmp_path_factory, ids):
    path = tmp_path_factory.mktemp("json") / "a.json"
    path.write_text(json.dumps([{"ref": each, "account": "a", "amount": 1.125} for each in [*ids, float("nan")]]))
    result = read(path, id="ref")
    assert (set(result.column("id")), set(result.column("amount"))) == ({*map(str, ids), None}, {1.125})


@settings(max_examples=200)
@given(st.integers(0, 3000), st.text(st.characters(min_codepoint=128, codec="utf-8"), min_size=1))
def test_valid_utf_8_is_never_read_as_anything_else(tmp_path_factory, start, text):
    path = tmp_path_factory.getbasetemp() / "text"
    path.write_bytes(("x" * start + text).encode())
    assert of_file(path, "text", None) == of_file(path, "text", "cp1250") == "utf-8"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("rows", [1_000, 4_000, 9_000])
def test_an_accent_counts_however_late_in_a_line(read, file, rows, encoding):
    names = ["shop"] * rows + ["Café Müller, Crème brûlée"] * 5
    text = json.dumps([{"account": "a", "merchant": name, "amount": 1} for name in names], ensure_ascii=False)
    assert set(read(file(text.encode(encoding))).column("counterparty")) == set(names)


def test_a_stray_byte_does_not_garble_the_other_names(read, file):
    with pytest.raises(WasspropError, match="not utf-8 throughout"):
        read(file(("account,payee,amount\n" + "a,Café,1\n" * 9).encode() + b"a,\xe9,1\n"))


def test_an_accent_in_the_last_byte_shows_a_code_page(read, file):
    path = file("account,amount,payee\na,1,Café".encode("cp1252"))
    assert read(path, encoding="cp1252").column("counterparty") == ["Café"]
