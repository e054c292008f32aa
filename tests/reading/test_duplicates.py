from datetime import date, timedelta

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wassprop.errors import WasspropError

# Every fifth payment is made twice on its day.
YEAR = [
    {"account": f"K{n % 7}", "date": str(date(2024, 1, 1) + timedelta(n // 3)), "amount": n + 1, "note": f"n{n % 4}"}
    for n in range(90)
    for _ in range(1 + (n % 5 == 0))
]


def amounts(result):
    return sorted(result.column("amount"))


@settings(max_examples=8)
@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 12)), min_size=2, max_size=5))
def test_exports_of_any_periods_give_each_payment_once(read, periods):
    days = [{str(date(2024, 1, 1) + timedelta(start + day)) for day in range(length + 1)} for start, length in periods]
    exports = [pa.Table.from_pylist([row for row in YEAR if row["date"] in period]) for period in days]
    assert amounts(read(exports)) == [row["amount"] for row in YEAR if row["date"] in set().union(*days)]


def test_an_overlap_counts_once_across_formats(read, file, engine):
    text = "Note;Amount;Date;Account\n" + "".join(
        "{note};{amount},00;{date};{account}\n".format(**r) for r in YEAR[40:]
    )
    result = read([pa.Table.from_pylist(YEAR[:70]), file(text)], engine=engine)
    assert amounts(result) == [row["amount"] for row in YEAR]
    assert [(row["file"], row["row"]) for row in result.excluded] == [("data.csv", n) for n in range(1, 31)]


def test_an_overlap_is_judged_on_the_columns_that_all_files_have(read):
    first, second = pa.Table.from_pylist(YEAR[:70]), pa.Table.from_pylist(YEAR[40:]).drop_columns("note")
    numbered = [table.add_column(0, "", [range(len(table))]) for table in (first, second)]
    assert amounts(read(numbered)) == [row["amount"] for row in YEAR]


def test_equal_payments_in_shuffled_parts_of_one_table_all_count(read):
    result = read([pa.Table.from_pylist(YEAR[start::2]) for start in (0, 1)])
    assert (len(result.rows), "so all count" in result.cautions) == (len(YEAR), True)


def test_rows_that_differ_only_in_an_unused_column_are_not_shared(read, file):
    paths = [file(f"account,paid on,amount\na,2024-0{month}-15,9.99\n", f"{month}.csv") for month in (1, 2)]
    result = read(paths)
    assert (amounts(result), result.notes, result.cautions) == ([9.99, 9.99], "", "")


def test_a_file_that_was_pasted_into_itself_counts_once(read, engine):
    result = read(pa.Table.from_pylist(YEAR * 2), engine=engine)
    assert (amounts(result), "pasted" in result.cautions) == ([row["amount"] for row in YEAR], True)


def test_doubled_rows_without_dates_all_count_with_a_caution(read):
    result = read(pa.Table.from_pylist(YEAR * 2).drop_columns("date"))
    assert (len(result.rows), "pasted" in result.cautions) == (2 * len(YEAR), True)


def test_an_id_settles_duplicates_and_marks_the_excluded(read, engine):
    first = pa.table({"ref": ["01", "02", "03"], "account": ["a"] * 3, "amount": [5, 5, None]})
    second = pa.table({"ref": ["02", "03", "04", None], "account": ["a"] * 4, "amount": [5, 6, 5, 5]})
    result = read([first, second], id="ref", engine=engine)
    assert sorted(zip(result.column("amount"), result.column("id"), strict=True), key=str) == [
        (5, "01"),
        (5, "02"),
        (5, "04"),
        (5, None),
        (6, "03"),
    ]
    assert [(row["row"], row["id"], row["reason"]) for row in result.excluded] == [
        (3, "03", "repeats an id"),
        (1, "02", "repeats an id"),
    ]
    assert result.ledger.roles["id"] == ("ref",)
    assert "id" not in read(first).rows[0]


def test_an_id_of_two_different_payments_is_refused(read):
    with pytest.raises(WasspropError, match=r'"7".*row 1.*row 2'):
        read(pa.table({"ref": [7, 7], "account": ["a", "a"], "amount": [5, 6]}), id="ref")
