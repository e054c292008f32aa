import csv
import re
from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wassprop.jobs.spreadsheet import write_csv


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("csv") / "table.csv"

    def write_and_read(tables):
        write_csv(tables, path)
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.reader(file))

    return write_and_read


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view(), "dictionary"])
def test_formulas_are_defused_in_every_kind_of_text_column_and_in_the_header(written, kind):
    formulas = ["=1+1", "+1", "-1+1", "@SUM(A1)", "\tx", "\rx", " =1", "\N{FULLWIDTH EQUALS SIGN}1", "-1\n+1"]
    column = pa.array(formulas).dictionary_encode() if kind == "dictionary" else pa.array(formulas, kind)
    assert written(pa.table({"=name": column})) == [[f"'{text}"] for text in ["=name", *formulas]]


def test_harmless_text_is_unchanged(written):
    texts = ["007", "-1", "-2.5", "a=b", 'say "hi", twice', "two\nlines", "Zürich 東京"]
    assert written(pa.table({"text": texts}))[1:] == [[text] for text in texts]


@given(st.lists(st.text("=+-@ \t\r\n'\",1a"), min_size=1))
def test_any_text_comes_back_in_its_own_cell_and_is_no_formula(written, texts):
    rows = written(pa.table({"text": texts, "row": range(len(texts))}))[1:]
    for text, (cell, _) in zip(texts, rows, strict=True):
        assert cell in (text, f"'{text}")
        assert not cell.lstrip().startswith(("=", "+", "-", "@")) or re.fullmatch("-1+", cell)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_numbers_come_back_exactly(written, numbers):
    assert [float(cell) for (cell,) in written(pa.table({"x": numbers}))[1:]] == numbers


def test_gaps_are_empty_and_times_are_whole_seconds(written):
    table = pa.table(
        {
            "x": [float("nan"), None],
            "text": pa.array([None, None], pa.string()),
            "time": [datetime(2024, 2, 29, 23, 59, 59, 999_999), None],
            "flag": [True, None],
        }
    )
    assert written(table)[1:] == [["", "", "2024-02-29 23:59:59", "true"], [""] * 4]


def test_a_stream_keeps_its_order_under_one_header(written):
    parts = np.split(np.arange(150_000), [0, 7, 7, 120_000])
    assert written(pa.table({"n": part}) for part in parts) == [["n"], *([str(n)] for n in range(150_000))]


def test_an_empty_table_keeps_its_header(written):
    assert written(pa.schema({"a": pa.string(), "b": pa.float64()}).empty_table()) == [["a", "b"]]


def test_a_table_that_starts_with_an_empty_chunk_is_written_as_any_other(tmp_path):
    table = pa.table({"n": pa.chunked_array([[], [1, 2]], pa.int64())})
    write_csv([table, table], tmp_path / "twice.csv")
    assert (tmp_path / "twice.csv").read_bytes() == b'"n"\n1\n2\n1\n2\n'
