"""The column of known cases travels beside the rows and attributes, never in them."""

import pyarrow as pa
import pytest

from wassprop.errors import WasspropError
from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading


def payments(marks):
    return pa.table(
        {"account": [f"a{n % 2}" for n in range(len(marks))], "amount": range(1, len(marks) + 1), "Fraud": marks}
    )


@pytest.mark.parametrize(
    "marks",
    [[1, 0, None, 0], [1.0, 0.0, float("nan"), 0.0], [True, False, None, False], ["Yes", "no", "N/A", "0.0"]],
)
def test_a_row_without_a_label_is_unknown_however_the_others_are_written(marks):
    with open_ledger(payments(marks), label="fraud") as ledger, open_ledger(payments(marks)) as plain:
        found = ledger.collect(ledger.labels.frame.sort("row")).to_pydict()
        assert (found["row"], found["bad"]) == ([1, 2, 4], [True, False, False])
        assert ledger.collect(ledger.rows.sort("row")) == plain.collect(plain.rows.sort("row"))


def test_a_label_of_accounts_is_no_attribute():
    accounts = pa.table({"account": ["a0", "a1", "a2"], "Closed": [1, None, 0], "size": [3, 4, 5]})
    with open_ledger(payments([0, 0, 0]), accounts, label="Closed") as ledger:
        assert ledger.attribute_names == ("size",)
        assert ledger.attributes.columns == ["account", "key_hash", "currency", "attribute_0"]
        found = ledger.collect(ledger.labels.frame.sort("account")).to_pydict()
        assert found == {"account": ["a0", "a2"], "bad": [True, False]}


@pytest.mark.parametrize(
    ("label", "reading", "message"),
    [
        ("Fraud", {}, 'neither yes nor no, such as "-1"'),
        ("Absent", {}, 'no column "Absent" for --label'),
        ("Fraud", {"context": "fraud"}, "the column of --context"),
        ("Fraud", {"segment": "Fraud"}, "the column of --mask"),
        ("amount", {}, "the column of --amount"),
    ],
)
def test_a_label_that_is_unclear_or_would_reach_a_model_is_refused(label, reading, message):
    with (
        pytest.raises(WasspropError, match=message),
        open_ledger(payments([1, 0, -1]), None, Reading(**reading), label=label),
    ):
        pass


def test_a_placeholder_is_unknown_once_it_is_named():
    with open_ledger(payments([1, 0, -1]), None, Reading(missing="-1"), label="Fraud") as ledger:
        assert sorted(ledger.collect(ledger.labels.frame)["row"].to_pylist()) == [1, 2]
