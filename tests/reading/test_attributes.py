from datetime import datetime

import pyarrow as pa
import pytest

from wassprop.engines.duck import DuckDBEngine
from wassprop.errors import WasspropError
from wassprop.reading.opening import open_ledger

PAYMENTS = pa.table({"card": ["a", "b", "047"], "amount": [1, 2, 3]})


def values(result):
    names = result.ledger.attribute_names
    return {name: [row[f"attribute_{index}"] for row in result.attributes] for index, name in enumerate(names)}


def test_attributes_are_typed_by_what_they_hold(read, file):
    text = (
        "Customer ID;zip;staff;Income;opened;region;vip;margin;blank\n"
        "a;01067;3;1.200,50;31.01.2020;NA;TRUE;12%;\nb;10115;;N/A;01.02.2020;n/a;False;7,5%;\nTotal;;3;1.200,50;;;;;\n"
    )
    assert list(values(read(PAYMENTS, file(text))).items()) == [
        ("blank", [None, None]),
        ("Income", [1200.5, None]),
        ("margin", [0.12, 0.075]),
        ("opened", [datetime(2020, 1, 31), datetime(2020, 2, 1)]),
        ("region", ["NA", None]),
        ("staff", [3, None]),
        ("vip", ["true", "false"]),
        ("zip", ["01067", "10115"]),
    ]


def test_many_columns_are_typed_without_a_copy_of_the_table_for_each(read, file, monkeypatch):
    widths, cache = [], DuckDBEngine.cache

    def counted(engine, frame, **options):
        widths.append(len(frame.columns))
        return cache(engine, frame, **options)

    monkeypatch.setattr(DuckDBEngine, "cache", counted)
    written, expected = {"account": ["a", "b"]}, {}
    for n in range(1, 21):
        written |= {f"plain{n}": [f"{n}.5", ""], f"comma{n}": ["", f"{n},25"], f"day{n}": [f"31.01.{2000 + n}", ""]}
        expected |= {f"plain{n}": [n + 0.5, None], f"comma{n}": [None, n + 0.25]}
        expected[f"day{n}"] = [datetime(2000 + n, 1, 31), None]
    text = "\n".join(map(";".join, [written, *zip(*written.values(), strict=True)]))
    assert values(read(None, file(text))) == expected
    assert sum(widths) < 12 * len(expected)


def test_a_repeated_row_with_parsed_columns_counts_once(read, file):
    text = "account;income;opened\na;1,5;31.01.2020\nb;2,5;\na;1,50;31.01.2020\n"
    assert values(read(None, file(text))) == {"income": [1.5, 2.5], "opened": [datetime(2020, 1, 31), None]}


def test_an_attribute_can_be_held_to_text():
    with open_ledger(None, pa.table({"id": ["a"], "zip": [10115.0]}), text_attributes=["zip"]) as ledger:
        assert ledger.collect(ledger.attributes)["attribute_0"].to_pylist() == ["10115"]


def test_accounts_in_only_one_table_are_counted_and_near_misses_named(read):
    result = read(PAYMENTS, pa.table({"card": ["a", "47", "new", "new"]}))
    counts = result.ledger.reconciliation
    assert (counts.accounts_in_both, counts.accounts_without_attributes, counts.accounts_without_transactions) == (
        1,
        2,
        2,
    )
    assert '"047" and "47"' in result.notes


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"card": ["x", "y"]}, 'such as "047", "a", "b", and it has "x", "y"'),
        ({"card": ["a", "a"], "age": [1, 2]}, 'differing rows .* "a"'),
        ({"name": ["a"]}, 'Call it "card"'),
        ({"card": ["a"], **{f"x{i}": [1] for i in range(501)}}, "limit is 500"),
    ],
)
def test_an_accounts_table_that_does_not_fit_is_refused(read, columns, message):
    with pytest.raises(WasspropError, match=message):
        read(PAYMENTS, pa.table(columns))


def test_a_compound_key_is_found_under_the_names_of_ibms_accounts_file(read):
    payments = pa.table({"From Bank": ["010"], "Account": ["8A"], "amount": [1]})
    listed = pa.table({"Account Number": ["8A"], "Bank ID": ["010"], "Bank Name": ["First"]})
    result = read(payments, listed, account=["From Bank", "Account"])
    assert (result.attributes[0]["account"], values(result)) == ("010/8A", {"Bank Name": ["First"]})


def test_accounts_need_no_transactions(read, file):
    result = read(None, file("account,1,2\na,0.25,0.75\nb,,\n"))
    assert (result.rows, values(result)) == ([], {"1": [0.25, None], "2": [0.75, None]})
    assert not result.ledger.has_currency


@pytest.mark.parametrize("footer", ["Exported on 3 May 2024", "End of report,"])
def test_words_alone_on_a_line_are_no_account(read, file, footer):
    result = read(None, file(f"account,age\nA1,30\nA2,\n{footer}\n"))
    assert [row["account"] for row in result.attributes] == ["A1", "A2"]
    assert footer.strip(",") in result.notes


def test_a_name_without_attributes_is_an_account_among_other_names(read, file):
    result = read(None, file("account,age\nAda Lovelace,36\nAlan Turing,\n"))
    assert [row["account"] for row in result.attributes] == ["Ada Lovelace", "Alan Turing"]
