import math
import re

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wassprop.errors import WasspropError

MARKS = [("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("\u202f", ","), ("'", "."), ("\u2019", ".")]
NEGATIVES = ["-{unit}{digits}", "{unit}-{digits}", "({unit}{digits})", "{unit}{digits}-", "\u2212{digits} {unit}"]
UNITS = ["", "$", "€ ", "£", "CHF ", "kr."]


def column(*amounts, **others):
    return pa.table({"account": [f"{index:04}" for index in range(len(amounts))], "amount": amounts, **others})


@settings(max_examples=40)
@given(
    st.lists(st.integers(1, 10**13), min_size=1, max_size=12),
    st.sampled_from(MARKS),
    st.sampled_from(["{unit}{digits}", "{digits} {unit}", "+{digits}", *NEGATIVES]),
    st.sampled_from(UNITS),
)
def test_amounts_round_trip_through_every_convention(read, cents, marks, form, unit):
    digits = [f"{value // 100:_}".replace("_", marks[0]) + f"{marks[1]}{value % 100:02}" for value in cents]
    result = read(column(*(form.format(unit=unit, digits=text) for text in digits)))
    assert result.column("amount") == [value / 100 for value in cents]
    assert ("are negative" in result.notes) == (form in NEGATIVES)


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*"0112359..,,-+eE_ ()$'xf", "000", "inf", "\u0663", "%"]), max_size=6).map("".join))
def test_any_text_is_a_clear_error_a_gap_or_the_number_that_its_digits_spell(read, text):
    try:
        result = read(column(text, "2.5"), sign="absolute")
    except WasspropError as error:
        assert "row 1" in str(error)  # noqa: PT017
        return
    if result.excluded:
        assert result.excluded[0]["reason"] in ("zero amount", "impossible amount")
    elif (amount := result.column("amount")[0]) is None:
        assert text.strip() in ("", "-", "--")
    else:
        assert not re.search("[_xf%\u0663]", text)
        assert math.isclose(amount, abs(float(re.sub(r"[ ,()$']", "", text).strip("-+"))))


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1e-06", "1.5E+3", "7"], [1e-6, 1500, 7]),
        (["1,234", "5,000.5"], [1234, 5000.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1.234", "0.125"], [1.234, 0.125]),
        (["12,34,567.50", "1"], [1234567.5, 1]),
        (["", "NULL", "n/a", "***", " 5 "], [None, None, None, None, 5]),
    ],
)
def test_one_value_settles_the_whole_column(read, texts, expected):
    assert read(column(*texts)).column("amount") == expected


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_that_could_be_either_is_asked_about(read, mark):
    table = column(f"1{mark}234", "50")
    with pytest.raises(WasspropError, match=r"(?s)row 1.*--decimal"):
        read(table)
    assert read(table, decimal=mark).column("amount") == [1.234, 50]
    assert read(table, decimal=".,".replace(mark, "")).column("amount") == [1234, 50]


def test_each_file_has_its_own_convention(read):
    assert read([column("1,234", "2,5"), column("1,234", "3.5")]).column("amount") == [1.234, 1234, 2.5, 3.5]


def test_a_trace_of_text_is_excluded_and_more_stops_the_run(read):
    result = read(column("pending", *["5"] * 1500))
    assert result.excluded == [{"file": "the transactions frame", "row": 1, "reason": "unreadable amount"}]
    assert 'row 1: "pending"' in result.notes
    with pytest.raises(WasspropError, match='row 2: "1,5"'):
        read(column("2.5", "1,5", "3.5"))


def test_placeholders_are_hidden_amounts_however_they_are_typed(read):
    for table in (column("-1", "-1.00", "4"), column(-1, -1, 4), column(-1.0, math.nan, 4.0)):
        assert read(table, missing="-1").column("amount") == [None, None, 4]


def test_zero_and_infinite_amounts_are_excluded_not_hidden(read):
    counts = read(column(0.0, math.inf, None, 3.0)).ledger.reconciliation
    assert (counts.used, counts.hidden, counts.excluded) == (1, 1, {"impossible amount": 1, "zero amount": 1})


def test_vanishing_amounts_are_excluded_but_the_smallest_coin_is_kept(read):
    result = read(column(1e-300, 5e-324, 1e-18, 3.0))
    assert result.ledger.reconciliation.excluded == {"impossible amount": 2}
    assert sorted(result.column("amount")) == [1e-18, 3.0]


def test_symbols_of_different_currencies_are_not_pooled(read):
    with pytest.raises(WasspropError, match="cannot be pooled"):
        read(column("$5.00", "€6.00"))
    assert read(column("$5.00", "€6.00", currency=["USD", "EUR"])).column("amount") == [5, 6]


def test_a_few_negative_amounts_are_refunds_and_a_real_mix_needs_a_choice(read):
    assert read(column(-9, *[1] * 20)).ledger.reconciliation.excluded == {"negative amount": 1}
    mixed = column(-1, -2, 3, 4, 5)
    with pytest.raises(WasspropError, match="mixes 40% negative and 60% positive"):
        read(mixed)
    for sign, expected in {"negative": [1, 2], "positive": [3, 4, 5], "absolute": [1, 2, 3, 4, 5]}.items():
        assert read(mixed, sign=sign).column("amount") == expected


def test_a_file_with_the_other_sign_is_not_taken_for_refunds(read):
    with pytest.raises(WasspropError, match="not in transactions frame 2"):
        read([column(*range(1, 40)), column(-1, -2)])


@pytest.mark.parametrize("name", ["Type", "method"])
def test_a_column_of_debits_and_credits_must_be_accounted_for(read, name):
    table = column(1, 2, 3, **{name: ["DR", "CR", "DR"]})
    with pytest.raises(WasspropError, match=f'--where "{name}=DR"'):
        read(table)
    assert read(table, where=f"{name}=DR").column("amount") == [1, 3]
    assert read(table, context=name).column("context_0") == ["DR", "CR", "DR"]


def test_rows_of_the_credit_column_are_not_hidden_debits(read, file):
    path = file("account,Debit,Credit\na,5.00,\nb,,7.00\nc,,\nd,0.00,8.00\n")
    with pytest.raises(WasspropError, match='"Debit", "Credit"'):
        read(path)
    result = read(path, amount="debit")
    assert [(row["account"], row["amount"]) for row in result.rows] == [("a", 5), ("c", None)]
    assert result.ledger.reconciliation.excluded == {"other side of the books": 2}
