"""Transactions, accounts and rates, each read alone, then fitted together."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from wassprop.engines.ledger import Contents, Roles
from wassprop.engines.reconciliation import Reconciliation
from wassprop.engines.source import Source
from wassprop.errors import WasspropError
from wassprop.reading.attributes import Attributes, read_attributes
from wassprop.reading.currencies import respelled, respellings
from wassprop.reading.headers import find_column, quoted
from wassprop.reading.labels import check_unused, read_labels
from wassprop.reading.losses import remedies
from wassprop.reading.matching import check_keys, match_accounts
from wassprop.reading.options import NONE, Reading
from wassprop.reading.rates import convert, read_rates
from wassprop.reading.roles import Rereading, expected_names, known_currencies, named_roles, recognize
from wassprop.reading.sources import named_column, open_sources
from wassprop.reading.staging import PLACE, ROWS
from wassprop.reading.transactions import Transactions, read_transactions
from wassprop.reading.workspace import Workspace
from wassprop.spelling import counted

# The accounts file outvotes any number of rows.
_DECISIVE = 2**40


@dataclass(frozen=True)
class Tables:
    """All input, opened as far as the headers."""

    transactions: list[Source]
    accounts: Source | None
    rates: Source | None
    roles: Roles
    empty: list[Source]  # exports without rows, whose columns do not matter

    @classmethod
    def open(cls, transactions: Any, accounts: Any, reading: Reading, scratch: Path) -> "Tables":
        names, encoding = expected_names(reading, "account"), reading.encoding
        exports = open_sources(transactions, "transactions", names, scratch, reading.sheet, encoding)
        sources = _with_rows(exports, reading)
        empty = [export for export in exports if export.empty and export.name != sources[0].name]
        sheet = () if sources else reading.sheet
        listings = open_sources(accounts, "accounts", names | {"id"}, scratch, sheet, encoding)
        rates = open_sources(reading.rates, "rates", expected_names(reading, "currency"), scratch, (), encoding)
        if not sources and not listings:
            raise WasspropError("There is nothing to read.", "Give a file of transactions, or --accounts.")
        for source in (*sources, *listings, *rates):
            if not source.header:
                raise WasspropError(f"{source.name} is empty.")
        if len(listings) > 1 or len(rates) > 1:
            raise WasspropError("--accounts and --rates each take one table.")
        if reading.segment and not any(find_column(listing.header, reading.segment) for listing in listings):
            for source in sources or listings:
                named_column(source, reading.segment, "grouping accounts")
        roles = recognize(sources, reading) if sources else {}
        return cls(sources, next(iter(listings), None), next(iter(rates), None), roles, empty)

    @property
    def sources(self) -> list[Source]:
        return [*self.transactions, *self.empty, *filter(None, [self.accounts, self.rates])]


def _with_rows(sources: list[Source], reading: Reading) -> list[Source]:
    """The exports that have rows. If none has, one stands for all, since a model can score a period without any."""
    filled = [source for source in sources if not source.empty] or [source for source in sources if source.header][:1]
    if filled or not sources or not isinstance(reading, Rereading):
        return filled or sources[:1]
    roles = (reading.earlier | named_roles(reading)).values()
    names = dict.fromkeys([*(name for names in roles for name in names), *(c.column for c in reading.conditions())])
    nothing = pa.table({name: pa.array([], pa.string()) for name in names if name != NONE})
    return [replace(sources[0], header=tuple(nothing.column_names), data=nothing)]


def assemble(space: Workspace, tables: Tables) -> Contents:
    reading, roles = space.reading, tables.roles
    if tables.empty:
        space.notes.extend(note for export in tables.empty for note in export.notes)
        names = quoted([export.name for export in tables.empty], 5)
        space.notes.append(f"{counted(len(tables.empty), 'export')} had no rows: {names}.")
    if space.label:
        check_unused(space.label, roles, reading.segment)
        if not (tables.accounts and find_column(tables.accounts.header, space.label)):
            # Files may lack the column, and their rows are then unknown.
            having = (source for source in tables.transactions if find_column(source.header, space.label))
            named_column(next(having, tables.sources[0]), space.label, "--label")
    rates = read_rates(space, tables.rates) if tables.rates else None
    listed = None
    if tables.accounts:
        listed = read_attributes(space, tables.accounts, roles.get("account", tuple(reading.account)))
        roles = roles or {"account": listed.key}
    read = _transactions(space, tables, listed)
    rows, counts, currencies = read.rows, read.reconciliation, read.currencies
    empty = not (counts.read or listed)
    # A saved model can score a period without payments.
    if (counts.read and not currencies) or (empty and not isinstance(reading, Rereading)):
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.excluded.items())
        cause = f"No transaction is left of {counts.read:,} rows" + (f": {reasons}." if reasons else ".")
        raise WasspropError(cause, remedies(counts.excluded))
    if currencies.total() > 1:
        check_keys(space, rows, roles, currencies.total())
    if listed and tables.accounts and tables.transactions:
        counts = match_accounts(space, rows, listed.frame, tables.accounts.name, counts)
    if rates:
        rows, currencies = convert(space, rates, rows), Counter([rates.target])

    attributes = None
    if listed:
        own = listed.has_currency and not rates
        held = _listed_currencies(space, listed) if own else Counter[str]()
        settled, currencies = [*known_currencies(reading), *currencies], currencies or held
        usual = min(currencies, key=lambda currency: (-currencies[currency], currency), default="")
        default = rates.target if rates else (reading.default_currency or usual).strip()
        currency = nw.coalesce("currency", nw.lit(default)) if own else nw.lit(default)
        attributes = respelled(listed.frame.with_columns(currency=currency), respellings([*held, default], settled))
        if len(currencies) > 1 and counts.accounts_without_transactions and not (own or reading.default_currency):
            space.notes.append(
                f"Accounts without transactions are profiled in {default}, the commonest currency. "
                "A currency column in the accounts file, or --default-currency, chooses another."
            )
    voters = [(read.segments, 1), (listed.segments if listed else None, _DECISIVE)]
    votes = [frame.with_columns(votes=nw.lit(weight, nw.Int64)) for frame, weight in voters if frame is not None]
    marks = listed.marks if listed and listed.marks is not None else read.marks
    return Contents(
        rows=rows,
        attributes=attributes,
        roles=roles,
        attribute_names=listed.names if listed else (),
        has_currency=any(currencies) or bool(reading.default_currency) or (empty and "currency" in roles),
        reconciliation=counts,
        excluded_rows=read.excluded,
        unused=read.unused,
        segment_votes=nw.concat(votes) if votes else None,
        labels=None if marks is None else read_labels(space, marks),
    )


def _transactions(space: Workspace, tables: Tables, listed: Attributes | None) -> Transactions:
    if not tables.transactions:
        nothing = space.engine.lazy(pa.unify_schemas([ROWS, PLACE]).empty_table())
        return Transactions(nothing, None, Reconciliation(), Counter(), None, {})
    return read_transactions(space, tables.transactions, tables.roles, listed)


def _listed_currencies(space: Workspace, listed: Attributes) -> Counter[str]:
    table = space.engine.collect(listed.frame.drop_nulls("currency").group_by("currency").agg(count=nw.len()))
    return Counter(dict(zip(table["currency"].to_pylist(), table["count"].to_pylist(), strict=True)))
