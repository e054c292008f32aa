"""Balances and subtotals are told by the rows around them."""

import random

import pyarrow as pa
import pytest

from wassprop.report.summary import Summary

COLUMNS = ["account", "date", "merchant", "details", "amount"]


def payments(rng, count, account=None):
    return [
        [
            account or f"K{rng.randrange(9)}",
            "2024-01-13",
            f"shop {rng.randrange(9)}",
            "goods",
            rng.randrange(100, 9999) / 100,
        ]
        for _ in range(count)
    ]


def table(rows, *without):
    return pa.table(list(zip(*rows, strict=True)), names=COLUMNS).drop_columns(list(without))


def total(rows):
    return round(sum(row[-1] for row in rows), 2)


def amounts(rows):
    return sorted(row[-1] for row in rows if row[-1] > 0)


STYLES = {
    "bare": lambda amount: [None, None, None, None, amount],
    "labeled": lambda amount: [None, None, "Total for the batch", None, amount],
    "dated": lambda amount: [None, "2024-01-13", "Batch", None, amount],
    "under an account": lambda amount: ["K1", None, None, None, amount],
    "dated, and labeled as the account": lambda amount: ["Daily total", "2024-01-13", None, None, amount],
    "labeled as the account": lambda amount: ["Summe Januar", None, None, None, amount],
}


def report(rng, depth, style, *, above=False):
    """Payments, and the same with sums at every level."""
    if not depth:
        rows = payments(rng, rng.randrange(1, 9))
        rows[0][-1] *= -0.5 if len(rows) > 6 else 1
        parts = [(rows, rows)]
    else:
        parts = [report(rng, depth - 1, style, above=above) for _ in range(rng.randrange(2, 4))]
    rows, lines = ([row for part in parts for row in part[side]] for side in (0, 1))
    return rows, [style(total(rows)), *lines] if above else [*lines, style(total(rows))]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("depth", "above"), [(1, False), (2, False), (3, False), (2, True)])
def test_sums_at_any_depth_are_passed_over_without_a_caution(read, style, depth, above):
    rows, lines = report(random.Random(f"{style}{depth}"), depth, STYLES[style], above=above)
    result = read(table(lines), sign="positive")
    assert sorted(result.column("amount")) == amounts(rows)
    assert (result.ledger.reconciliation.excluded["subtotal"], result.cautions) == (len(lines) - len(rows), "")


def test_sums_are_found_in_long_files_and_in_files_that_overlap(read, engine):
    rng = random.Random(0)
    groups = [payments(rng, count) for count in (2500, 3, 1500)]
    lines = [row for group in groups for row in [*group, STYLES["bare"](total(group))]]
    counts = read([table(lines), table(lines[:2501])], engine=engine).ledger.reconciliation
    assert (counts.used, counts.excluded) == (4003, {"repeats another file": 2500, "subtotal": 4})


def test_a_sum_may_leave_out_refunds_or_include_payments_without_an_account(read):
    rng = random.Random(1)
    first, second = payments(rng, 12), payments(rng, 12)
    first[3][-1], second[5][0] = -7.0, None
    lines = [*first, STYLES["bare"](total(first) + 7), *second, STYLES["bare"](total(second))]
    assert read(table(lines)).ledger.reconciliation.excluded == {"negative amount": 1, "no account": 1, "subtotal": 2}


def test_each_currency_has_its_own_sum_however_it_is_written(read, file):
    lines = ["a,EUR,600.5", "b,USD,700", "a,EUR,500", "b,USD,800", ',EUR,"1,100.50"', ',USD,"1,500.00"']
    counts = read(file("\n".join(["account,currency,amount", *lines]))).ledger.reconciliation
    assert counts.excluded_money == {"subtotal": {"EUR": 1100.5, "USD": 1500}}


def test_payments_without_an_account_are_not_sums_by_chance(read):
    rng = random.Random(2)
    rows = [[None, *row[1:4], 30] if rng.random() < 0.2 else [*row[:4], 10] for row in payments(rng, 300)]
    result = read(table(rows))
    assert result.ledger.reconciliation.excluded == {"no account": sum(row[0] is None for row in rows)}
    assert "not sums of other rows" in result.cautions


def test_no_advice_counts_refunds_as_spending(read):
    rows = payments(random.Random(3), 30)
    cautions = read(table([*rows, [*rows[0][:4], -900]])).cautions
    assert "refunds" in cautions
    assert "absolute" not in cautions


@pytest.mark.parametrize("words", ["Balance", "Final balance", "Total", "Statement balance"])
@pytest.mark.parametrize("without", [(), ("merchant",)])
@pytest.mark.parametrize("every", [7, 150])
def test_payments_that_are_called_a_balance_count(read, words, without, every):
    rows = payments(random.Random(4), 150)
    for row in rows[::every]:
        row[3] = words
    assert sorted(read(table(rows, *without)).column("amount")) == amounts(rows)


def test_payments_called_a_balance_may_lack_a_payee_as_often_as_others(read):
    rows = payments(random.Random(7), 420)
    for number, row in enumerate(rows):
        row[2:4] = [row[2] if number % 10 else None, row[3] if number % 7 else "Balance"]
    assert len(read(table(rows)).rows) == 420


def test_a_total_for_an_account_is_no_payment_though_every_cell_is_filled(read, file):
    groups = [payments(random.Random(number), 4 * number, f"K{number}") for number in range(1, 9)]
    lines = [row for rows in groups for row in [*rows, [*rows[0][:2], f"Total for {rows[0][0]}", "x", total(rows)]]]
    result = read(file(table(lines).to_pandas().to_csv(index=False)))
    assert sorted(result.column("amount")) == amounts(row for rows in groups for row in rows)


@pytest.mark.parametrize(("payee", "counts"), [("shop 1", True), ("Bank", False)])
def test_a_final_balance_comes_last_and_is_a_payment_if_its_payee_has_others(read, payee, counts):
    groups = [payments(random.Random(number), 9, f"K{number}") for number in range(9)]
    lines = [row for rows in groups for row in [*rows, [*rows[0][:2], payee, "Final balance", 700.0]]]
    assert len(read(table(lines)).rows) == 81 + 9 * counts


def test_a_deposit_and_its_balance_are_two_payments(read):
    rows = [[f"K{n}", "2024-01-13", None, words, 100.0 + n] for n in range(30) for words in ("First half", "Balance")]
    assert len(read(table(rows, "merchant")).rows) == 60


@pytest.mark.parametrize("evidence", ["no payee", "place", "sum", "place, with the bank as payee"])
def test_balances_are_caught_by_what_their_rows_show(read, engine, evidence):
    rng, rows, lines = random.Random(5), [], []
    for account in ("a", "b", "c"):
        months = [payments(rng, 8, account) for _ in range(3)]
        paid = [row for month in months for row in month]
        stated = [account, "2024-01-13", *(["Bank", "Closing balance"] if "bank" in evidence else [None, "Balance"])]
        rows += paid
        if evidence == "sum":
            lines.append([*stated, 1000.0])
            for number, month in enumerate(months, 1):
                lines += [*month, [*stated, 1000 + total(paid[: 8 * number])]]
        else:
            paid[4][3] = "Total"
            place = 12 if evidence == "no payee" else 24
            lines += [*paid[:place], [*stated, 5000.0], *paid[place:]]
    result = read(table(lines, *(["merchant"] if evidence in ("place", "sum") else [])), engine=engine)
    assert sorted(result.column("amount")) == amounts(rows)


def test_the_summary_names_the_money_that_guesses_exclude(read):
    rows = [["a", "2024-01-13", None, "Opening balance", 1500.0], *payments(random.Random(6), 20, "a")]
    record = read(table([*rows, [*rows[1][:4], -2.5]]), default_currency="EUR").ledger.record()
    assert Summary(record).rows.endswith("Excluded money: 1,500 EUR (balance or turnover); 2.50 EUR (negative amount).")
