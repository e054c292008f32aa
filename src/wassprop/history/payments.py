"""Payments as arrays. Rows are coded once, here, and text comes back only in the outputs."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.columns import as_numbers
from wassprop.history.clock import NO_TIME, times_of
from wassprop.history.codes import GAP, Index, numbered, scramble, stems, text_codes
from wassprop.lazy import lazy
from wassprop.runs import Runs, changes, places_in_runs, representatives, spans


@dataclass(frozen=True)
class Cells:
    """A cell is one account's payments of one kind to one counterparty. Cells come account by account."""

    of_row: IntArray
    row: IntArray  # one of each cell


@dataclass(frozen=True)
class Payments(Runs):
    """Each account's rows in turn, earliest first and those without a time last. An account may have none.

    An account is a key in one currency. The kind of a payment is its channel with its contexts.
    """

    table: pa.Table  # the ledger's columns, of these rows and perhaps of others
    # One entry for each account:
    account: IntArray
    currency: IntArray
    counts: IntArray
    # One entry for each row:
    row: IntArray  # in the table
    time: IntArray
    amount: FloatArray  # NaN where it is hidden
    counterparty: IntArray
    stem: IntArray  # of the counterparty's name
    kind: IntArray
    categories: IntArray  # (1 + contexts, rows): the channel, and each context

    @classmethod
    def of(cls, table: pa.Table) -> "Payments":
        """From rows in a block's order."""
        key, currency = text_codes(table["account"]), text_codes(table["currency"])
        starts = np.flatnonzero(changes(key, currency))
        categories = np.array([text_codes(table[name]) for name in category_names(table.schema)])
        return cls(
            table=table,
            account=scramble(key[starts], currency[starts]),
            currency=currency[starts],
            counts=np.diff(starts, append=len(table)),
            row=np.arange(len(table)),
            time=times_of(table["time"]),
            amount=as_numbers(table["amount"]),
            counterparty=text_codes(table["counterparty"]),
            stem=stems(table["counterparty"]),
            kind=scramble(*categories),
            categories=categories,
        )

    def __len__(self) -> int:
        return len(self.row)

    @property
    def lengths(self) -> IntArray:
        return self.counts

    @property
    def n_accounts(self) -> int:
        return len(self.counts)

    @property
    def channel(self) -> IntArray:
        return self.categories[0]

    @lazy
    def visible(self) -> BoolArray:
        return ~np.isnan(self.amount)

    @lazy
    def timed(self) -> BoolArray:
        return self.time != NO_TIME

    @lazy
    def logs(self) -> FloatArray:
        return np.log(self.amount)

    @lazy
    def place(self) -> IntArray:
        """How many rows of its account come before each."""
        return places_in_runs(self.owner)

    @lazy
    def span(self) -> tuple[IntArray, IntArray]:
        """Each account's first and last time, or `NO_TIME`."""
        timed, times = self.total(self.timed).astype(np.intp), np.append(self.time, NO_TIME)
        return times[np.where(timed, self.starts, -1)], times[np.where(timed, self.starts + timed - 1, -1)]

    @lazy
    def cells(self) -> Cells:
        of_row = numbered(self.owner, self.counterparty ^ self.kind)
        return Cells(of_row, representatives(of_row))

    @lazy
    def fingerprint(self) -> IntArray:
        """A code by which a row is recognized in another table. Equal rows are told apart by their turn."""
        code = scramble(self.account.take(self.owner), self.time, self.counterparty ^ self.kind, self.amount.view("i8"))
        return scramble(code, places_in_runs(code))

    def codes(self, column: str) -> IntArray:
        """Of each row, by the ledger's name for a column of text."""
        if column == "currency":
            return self.currency.take(self.owner)
        if column == "counterparty":
            return self.counterparty
        return self.categories[category_names(self.table.schema).index(column)]

    def column(self, name: str) -> pa.ChunkedArray:
        """A column of these rows as it was read."""
        return self.table[name].take(self.row)

    def total(self, values: np.ndarray) -> FloatArray:
        """Each account's sum of its rows' values."""
        return np.bincount(self.owner, values, self.n_accounts).astype(float)

    def where(self, kept: BoolArray) -> "Payments":
        """The same accounts, with some of their rows."""
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        return self._with(rows, counts=np.bincount(self.owner.take(rows), minlength=self.n_accounts))

    def of_accounts(self, accounts: IntArray | slice) -> "Payments":
        """Some accounts, with all of their rows."""
        counts, starts = self.counts[accounts], self.starts[accounts]
        rows = slice(first := starts[:1].sum(), first + counts.sum()) if isinstance(accounts, slice) else None
        keys = {"account": self.account[accounts], "currency": self.currency[accounts], "counts": counts}
        return self._with(rows or spans(starts, counts), **keys)

    def aligned(self, account: IntArray, currency: IntArray) -> "Payments":
        """The rows of the accounts with these codes, in that order. Any other account has none."""
        at = Index(self.account).find(account)
        counts, starts = (np.append(values, 0).take(at) for values in (self.counts, self.starts))
        return self._with(spans(starts, counts), account=account, currency=currency, counts=counts)

    def regrouped(self, rows: IntArray, accounts: IntArray, counts: IntArray) -> "Payments":
        """These rows in runs of so many, each of which stands for one of the `accounts`."""
        return self._with(rows, account=self.account[accounts], currency=self.currency[accounts], counts=counts)

    def hiding(self, rows: BoolArray | bool = True) -> "Payments":
        """The same payments without these amounts."""
        return replace(self, amount=np.where(rows, np.nan, self.amount))

    def recoded(self, column: str, rows: BoolArray, code: int = GAP) -> "Payments":
        """The same payments, of which some have another counterparty, channel or context: by default none."""
        if column == "counterparty":
            return replace(
                self, counterparty=np.where(rows, code, self.counterparty), stem=np.where(rows, 0, self.stem)
            )
        categories = self.categories.copy()
        categories[category_names(self.table.schema).index(column), rows] = code
        return replace(self, categories=categories, kind=scramble(*categories))

    def _with(self, rows: IntArray | slice, **of_accounts: Any) -> "Payments":
        by_row = {field.name: getattr(self, field.name) for field in fields(self)[4:]}
        for name, values in by_row.items():
            by_row[name] = values[..., rows] if isinstance(rows, slice) else values.take(rows, axis=-1)
        return replace(self, **of_accounts, **by_row)


def category_names(schema: pa.Schema) -> list[str]:
    """The ledger's columns that make up the kind of a payment."""
    return ["channel", *sorted(name for name in schema.names if name.startswith("context_"))]


def account_codes(table: pa.Table) -> tuple[IntArray, IntArray]:
    """The `account` and `currency` of `Payments`, for each row of a table that may have no column of currencies."""
    currency = text_codes(table["currency"]) if "currency" in table.column_names else np.full(len(table), GAP)
    return scramble(text_codes(table["account"]), currency), currency
