import pyarrow as pa
import pytest

from wassprop.errors import WasspropError
from wassprop.reading.options import Reading

IBM = (
    "Timestamp,From Bank,Account,To Bank,{},Amount Received,Receiving Currency,Amount Paid,Payment Currency,"
    "Payment Format,Is Laundering\n2022/09/01 00:20,010,80E12,0010,80E12,9.00,Yen,3.00,Euro,Cash,0\n"
    "2022/09/01 00:21,010,80E12,010,80E12,4.00,Euro,4.00,Euro,Wire,0\n"
)


def table(*names):
    return pa.table({name: ["1"] for name in names})


@pytest.mark.parametrize("second", ["Account", "Account.1"])
def test_ibm_layout_is_recognized_with_compound_keys(read, file, second):
    result = read(file(IBM.format(second)))
    names = ("account", "counterparty", "amount", "currency", "channel")
    assert [result.rows[0][name] for name in names] == ["010/80E12", "0010/80E12", 3.0, "Euro", "Cash"]
    assert result.ledger.reconciliation.self_transfers == 1


def test_self_transfers_can_be_left_out(read, file):
    result = read(file(IBM.format("Account")), exclude_self_transfers=True)
    assert result.excluded == [{"file": "data.csv", "row": 2, "reason": "self-transfer"}]


def test_the_amount_received_is_in_the_receiving_currency(read, file):
    assert read(file(IBM.format("Account")), amount="Amount Received").column("currency") == ["Euro", "Yen"]


def test_an_exact_name_does_not_beat_a_synonym(read):
    czech = table("account_id", "amount", "account")
    with pytest.raises(WasspropError, match='"account_id", "account"'):
        read(czech)
    assert read(czech, counterparty="account").ledger.roles["account"] == ("account_id",)


def test_of_two_currencies_the_one_named_like_the_amount_is_taken(read):
    frame = table("CARD NUMBER", "ORIGINAL GROSS AMT", "ORIGINAL CUR", "BILLING GROSS AMT", "BILLING CUR CODE")
    assert read(frame, amount="billing gross amt").ledger.roles["currency"] == ("BILLING CUR CODE",)


@pytest.mark.parametrize(
    ("options", "message"), [({}, "recognizable as the amount"), ({"amount": "x"}, 'no column "x"')]
)
def test_a_missing_column_is_refused_with_the_header(read, options, message):
    with pytest.raises(WasspropError, match=f'(?s){message}.*"account", "size"'):
        read(table("account", "size"), **options)


def test_names_and_values_stay_text_in_queries(read):
    odd = "a\"b'); DROP TABLE x; --"
    frame = pa.table({odd: [odd], "1.5 `x`": [2], "row": [odd], "z": ["z"]})
    result = read(frame, account=odd, amount="1.5 `x`", context=["z", "row"], where={"row": odd}, missing="'")
    assert [result.rows[0][name] for name in ("account", "context_0", "context_1")] == [odd, odd, "z"]
    assert result.ledger.context_names == ("row", "z")


def test_compound_keys_that_differ_stay_different(read):
    frame = pa.table({"x": ["a/b", "a", "a\\", "a", None], "y": ["c", "b/c", "b/c", "\\b/c", "c"], "amount": [1] * 5})
    result = read(frame, account=["x", "y"])
    assert len(set(result.column("account"))) == 4
    assert result.ledger.reconciliation.excluded == {"no account": 1}


def test_keys_with_decimals_are_kept_and_rounded_ones_refused(read):
    assert read(pa.table({"card": ["1.0", "1.1"], "amount": [1, 1]})).column("account") == ["1.0", "1.1"]
    for keys in (["4.00012E+15"], [1234567890123456789.0]):
        with pytest.raises(WasspropError, match="lost digits"):
            read(pa.table({"card": keys, "amount": [1]}))


def test_a_key_with_many_of_the_rows_is_named_until_it_is_declared_missing(read):
    frame = pa.table({"account": [-1] * 30 + list(range(70)), "amount": [1] * 100})
    assert 'The account "-1" has 30% of the rows' in read(frame).notes
    declared = read(frame, missing="-1")
    assert (declared.notes, declared.ledger.reconciliation.excluded) == ("", {"no account": 30})


@pytest.mark.parametrize(
    "options", [{"sign": "up"}, {"memory": "8"}, {"threads": 0}, {"where": "x"}, {"as_of": "1/2/24"}, {"decimal": ";"}]
)
def test_a_bad_option_is_refused_before_any_reading(options):
    with pytest.raises(WasspropError, match=f"--{next(iter(options)).replace('_', '-')}"):
        Reading(**options)


@pytest.mark.parametrize("role", ["counterparty", "channel", "time", "currency"])
def test_an_optional_role_can_be_turned_off(read, role):
    frame = table("account", "amount", "counterparty", "channel", "currency").append_column("time", [["2024-01-01"]])
    assert set(read(frame, **{role: "none"}).ledger.roles) == set(frame.column_names) - {role}


def test_a_role_takes_the_first_of_its_names_that_each_file_has(read):
    frames = [
        pa.table({"card": ["a"], "gross": [1], "billed": [2], "kind": ["x"]}),
        pa.table({"card": ["b"], "gross": [3]}),
    ]
    for amount in ("billed|gross", ["billed", "gross"]):
        result = read(frames, amount=amount, channel="kind|none")
        assert (result.column("amount"), result.column("channel")) == ([2, 3], ["x", None])
    with pytest.raises(WasspropError, match=r'--amount "amount\|amt"'):
        read([table("card", "amount"), table("card", "amt")])


def test_the_number_of_the_payee_is_not_taken_for_the_account(read):
    frame = pa.table({"Empfänger": ["Laden", "Kiosk", "Laden"], "IBAN": ["DE1", "DE2", "DE1"], "Betrag": [1, 2, 3]})
    with pytest.raises(WasspropError, match="number of the payee"):
        read(frame)
    assert read(frame, account="IBAN").column("account") == ["DE1", "DE1", "DE2"]
    assert read(frame.append_column("Auftragskonto", [["7", "7", "8"]])).column("account") == ["7", "7", "8"]
    assert read(frame.set_column(1, "IBAN", [["DE1", "DE1", "DE2"]])).ledger.roles["account"] == ("IBAN",)


def test_a_number_within_a_holder_is_not_taken_for_the_account(read, engine):
    frame = pa.table({"User": [n // 120 for n in range(360)], "Card": [0, 1] * 180, "amount": range(1, 361)})
    with pytest.raises(WasspropError, match='--account "User" --account "Card"'):
        read(frame, engine=engine)
    assert len(set(read(frame, account=["User", "Card"]).column("account"))) == 6
