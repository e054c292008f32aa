"""Rows that are not payments do not count."""

import shlex

import pyarrow as pa
import pytest

from wassprop.engines.letters import unaccented
from wassprop.errors import WasspropError
from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading
from wassprop.reading.words import entries, words_of


def table(**columns):
    size = len(next(iter(columns.values())))
    return pa.table({"account": [f"K{n:03}" for n in range(size)], "amount": range(1, size + 1), **columns})


def suggested(error):
    words = shlex.split(str(error.value).splitlines()[1].replace('".', '"').replace('",', '"'))
    return [words[place + 1] for place, word in enumerate(words) if word == "--where"]


@pytest.mark.parametrize(
    ("name", "paid", "other"),
    [
        ("D/K", "D", "K"),
        ("Af Bij", "Af", "Bij"),
        ("Sens", "DÉBIT", "crédit"),
        ("x", "Списание", "ЗАЧИСЛЕНИЕ"),
        ("x", "支出", "收入"),
        ("x", "OBCIAZENIE", "Uznanie"),
        ("type", "CASH_OUT", "CASH_IN"),
        ("Transaction Type", "POS", "Deposit"),
        ("x", "", "CR"),
        ("x", "S", "H"),
        ("x", "DR", "CR"),
        ("x", "OUT", "IN"),
        ("x", "-", "+"),
        ("Riktning", "Ut", "In"),
        ("Direction", "", "IN"),
        ("Branch Txn Type", "Debit", "Credit"),
        ("Office Entry", "DR", "CR"),
        ("Account Side", "D", "C"),
        ("Card Operation", "Purchase", "Deposit"),
        ("status", "COMPLETED", "DECLINED"),
        ("Status", "ok", "Declined - no funds"),
        ("x", "gebucht", "Storniert"),
        ("Estado", "Aprobada", "RECHAZADA"),
        ("is_reversed", "false", "true"),
    ],
)
def test_a_marked_row_stops_the_run_however_late_and_the_hint_settles_it(read, name, paid, other):
    rows = table(**{name: [paid] * 150 + [other] * 2})
    with pytest.raises(WasspropError) as error:
        read(rows)
    assert read(rows, where=suggested(error)).column("amount") == list(range(1, 151))
    assert len(read(rows, context=name).rows) == 152


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("grade", ["A", "B", "C", "D"]),
        ("paid with", ["cash", "credit", "debit", "check"]),
        ("Card Status", ["active", "cancelled"]),
        ("cleared", ["", "C"]),
        ("merchant_country", ["IN"] * 30 + ["NO"]),
        ("x", ["IN", "NO"]),
        ("x", ["KR", "AF"]),
        ("x", ["MA", "CT", "MD", "UT"]),
        ("x", ["IN", ""]),
        ("Country", ["CR", ""]),
        ("office", ["H", "S"]),
        ("State Ind", ["IN", "UT"]),
        ("x", ["A", "B", "C", "D"]),
        ("x", ["H"] * 40 + ["S"] * 9 + ["P"]),
        ("channel", ["H"] * 40 + ["S"] * 9 + ["P"]),
        ("Card Type", ["Debit", "Credit"]),
        ("channel", ["deposit", "withdraw_cash", "wire"]),
    ],
)
def test_words_with_another_meaning_stop_nothing(read, name, values):
    assert len(read(table(**{name: values * 2})).rows) == 2 * len(values)


@pytest.mark.parametrize(
    ("name", "debit", "credit"),
    [("S/H", "S", "H"), ("DrCr", "D", "C"), ("Flag", "D", "C"), ("x", "DR", "CR"), ("x", "D", "C"), ("x", "Db", "K")],
)
def test_a_stray_value_does_not_hide_marks_that_are_plain_otherwise(read, name, debit, credit):
    with pytest.raises(WasspropError, match="deposits would pass"):
        read(table(**{name: [debit] * 40 + [credit] * 9 + ["R"]}))


def test_a_second_failed_status_is_noticed_after_the_first_is_left_out(read):
    with pytest.raises(WasspropError, match='"VOID"'):
        read(table(status=["OK", "FAILED", "VOID"]), where="status!=FAILED")


def test_signs_that_contradict_the_marks_stop_the_run(read):
    rows = table(side=["CR"] * 20 + ["DR"]).set_column(1, "amount", [[5] * 20 + [-7]])
    with pytest.raises(WasspropError, match="--sign negative"):
        read(rows)
    assert read(rows, sign="negative").column("amount") == [7]


@pytest.mark.parametrize(
    ("debit", "credit"), [("{} Dr", "{} Cr"), ("{}", "{}CR"), ("DR {}", "CR {}"), ("{} S", "{} H")]
)
def test_a_mark_beside_the_amount_says_its_side(read, debit, credit):
    rows = pa.table({"account": ["a", "b"], "amount": [debit.format("1,200.50"), credit.format("7.00")]})
    assert read(rows).column("amount") == [1200.5]
    assert read(rows, sign="absolute").column("amount") == [1200.5, 7]


@pytest.mark.parametrize(
    ("debit", "credit"),
    [("Débit", "CREDIT"), ("Sollbetrag", "Habenbetrag"), ("Débit euros", "Crédit euros"), ("出金金額", "入金金額")],
)
def test_paired_columns_are_known_in_any_language(read, file, debit, credit):
    result = read(file(f"account;{debit};{credit}\na;5;\nb;;7\nc;;\n"), amount=debit)
    assert (result.column("amount"), result.excluded[0]["row"]) == ([5, None], 2)


def test_a_column_that_is_filled_just_where_the_amount_is_not_is_named(read, file):
    result = read(file("account,Ausz.,Einz.\na,5,\nb,,7\na,6,\n"), amount="Ausz.")
    assert '"Einz." has a number wherever "Ausz." is empty' in result.cautions


@pytest.mark.parametrize("name", ["Details", "Payee", "x"])
def test_balances_are_excluded_and_shops_with_such_names_are_not(read, file, engine, name):
    texts = ["SOLDE PRECEDENT", "New Balance", "Balance Yoga", "Total", "Kontostand am 31.03.2024", "Konečný zůstatek"]
    lines = "".join(f"a,{text},{number}\n" for number, text in enumerate(texts, 1))
    result = read(file(f"account,{name},amount\n{lines}"), engine=engine)
    assert sorted(result.column("amount")) == [2, 3]
    assert result.ledger.reconciliation.excluded == {"balance or turnover": 4}


def test_a_word_like_balance_excludes_nothing_by_itself(read, file):
    assert read(file("account,payee,amount\na,Balance,1\na,TOTAL 4711,2\n")).column("amount") == [1, 2]
    assert read(file("account,details,amount\na,Balance,1\na,TOTAL 4711,2\n")).column("amount") == [1, 2]


def test_a_column_that_is_filled_beside_the_amount_is_not_its_other_side(read):
    rows = pa.table({"account": ["a", "b"], "Payment Amount": [5, None], "Income": [900, 800]})
    assert read(rows).column("amount") == [5, None]


def test_a_total_without_any_balance_may_be_a_shop(read):
    result = read(table(details=["Total", "Bakery"]))
    assert (len(result.rows), '"Total"' in result.cautions) == (2, True)


def test_the_engines_drop_case_and_accents_as_python_does(engine):
    texts = [
        "ŁÓDŹ",
        "Straße",
        "İPTAL",
        "Başar\u0131s\u0131z",
        "ΧΡΈΩΣΗ",
        "Ёлка й",
        "Số dư đầu kỳ",
        "이월잔액",
        "ยอดยกมา",
        "ズ",
        "A b",
    ]
    with open_ledger(table(x=[1]), reading=Reading(engine=engine)) as ledger:
        frame = ledger.engine.with_unaccented(ledger.lazy(pa.table({"text": texts})), "plain", "text")
        assert {row["text"]: row["plain"] for row in ledger.collect(frame).to_pylist()} == {
            text: unaccented(text) for text in texts
        }
    assert words_of("ŁÓDŹ-Straße") == ("lodz", "strasse")


def test_no_word_is_on_both_sides():
    assert not entries("debit") & entries("credit", "incoming")
    assert "" not in entries("debit", "credit", "incoming", "failed", "balance", "sum")


def test_unused_columns_with_few_values_are_listed(read):
    result = read(table(code=["P", "Q", "P"] * 4, note=list("abcdefghijkl")))
    assert result.ledger.record()["unused"] == {"code": {"P": 8, "Q": 4}}


def test_a_file_that_as_of_leaves_one_refund_of_has_no_other_sign(read):
    late = pa.table({"account": ["a"] * 4, "amount": [-3, 1, 2, 4], "date": ["2024-06-30"] + ["2024-07-02"] * 3})
    result = read([table(date=["2024-06-01"] * 900), late], as_of="2024-06-30")
    assert result.ledger.reconciliation.excluded == {"after --as-of": 3, "negative amount": 1}
