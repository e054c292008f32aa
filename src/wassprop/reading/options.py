"""How to read the input: which column plays which role, and the choices that settle what is ambiguous."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from functools import partial
from pathlib import Path
from typing import Any

from wassprop.engines.resources import Resources
from wassprop.options import FLAG, Rule, one_of, option, several
from wassprop.reading.clocks import is_zone, local_clock

NONE = "none"
"""In place of a column, this turns an optional role off."""
ALTERNATIVE = "|"
"""This separates the names that one column has in different files."""

_NAME = Rule("text", convert=str)
_NAMES = several(_NAME, least=0, form=dict.fromkeys)
_COLUMN = replace(_NAMES, convert=lambda names: ALTERNATIVE.join(_NAMES(names)) or None, holds=lambda name: True)
_CONDITIONS = replace(
    _NAMES,
    wording="conditions, each COLUMN=VALUE or COLUMN!=VALUE",
    convert=lambda given: _NAMES(map("{}={}".format, given, given.values()) if isinstance(given, Mapping) else given),
    holds=lambda conditions: all(text.strip().find("=") > 0 for text in conditions),
)
_MOMENT = Rule("a date such as 2024-03-31 or 2024-03-31T18:00", lambda day: datetime.fromisoformat(str(day).strip()))
_SIGN, _MARK, _ORDER = one_of("negative", "positive", "absolute"), one_of(".", ","), one_of("dmy", "mdy", "ymd")
_ZONE = Rule("the name of a zone, such as Europe/London or UTC", is_zone, str)
_TABLE = Rule("a file or a frame", kind=Path)

_role = partial(option, "Columns (recognized unless given; 'A|B' lists names, and none turns a role off)")
_rows, _format = partial(option, "Rows"), partial(option, "Formats and currencies")


@dataclass(frozen=True)
class Condition:
    """A row is kept if its `column` has one of the `values`, or with `negated`, none of them."""

    column: str
    values: tuple[str, ...]
    negated: bool


@dataclass(frozen=True, kw_only=True)
class Reading(Resources):
    """The reading options of every command. Options that repeat take one value or several, and hold a tuple."""

    account: Sequence[str] = _role((), _NAMES, "COLUMN", "Who pays. Repeat for a compound key.")
    amount: str | None = _role(None, _COLUMN, "COLUMN", "The size of the payment. An empty amount is a hidden one.")
    counterparty: Sequence[str] = _role((), _NAMES, "COLUMN", "Who is paid. Repeat for a compound key.")
    channel: str | None = _role(None, _COLUMN, "COLUMN", "The kind of payment, such as card, cash or wire.")
    time: str | None = _role(None, _COLUMN, "COLUMN", "The date or time of the payment.")
    currency: str | None = _role(None, _COLUMN, "COLUMN", "The currency of the amount. Each gets its own profile.")
    id: str | None = _role(None, _COLUMN, "COLUMN", "The payment's id. It settles duplicates, and marks output rows.")
    context: Sequence[str] = _role((), _NAMES, "COLUMN", "Another categorical column to learn from. Repeats.")
    segment: str | None = option("Model", None, _NAME, "COLUMN", "Also report the error for each value of this column.")

    where: Sequence[str] = _rows((), _CONDITIONS, "COLUMN=VALUE", "Keep these rows, or with != all others. Repeats.")
    missing: Sequence[str] = _rows((), _NAMES, "VALUE", "Treat a placeholder, such as -1, as empty. Repeats.")
    as_of: str | date | None = _rows(None, _MOMENT, "DATE", "Leave out rows after this date, written as 2024-12-31.")
    sign: str | None = _rows(None, _SIGN, "SIGN", "Which of mixed amounts are payments: negative, positive, absolute.")
    exclude_self_transfers: bool = _rows(False, FLAG, None, "Leave out the rows in which an account pays itself.")

    decimal: str | None = _format(None, _MARK, "MARK", "The decimal mark, '.' or ',', where 1,234 could be either.")
    date_format: str | None = _format(None, _NAME, "FORMAT", "How dates are written, such as %d/%m/%Y.")
    date_order: str | None = _format(None, _ORDER, "ORDER", "dmy, mdy or ymd, where 01/02/03 could be any of them.")
    time_zone: str | None = _format(None, _ZONE, "ZONE", "The payers' zone, such as Europe/London, for times in UTC.")
    encoding: str | None = _format(None, _NAME, "NAME", "The encoding of text files, such as cp1250.")
    sheet: Sequence[str] = _format((), _NAMES, "NAME", "The sheet to read from each workbook. Repeats.")
    default_currency: str | None = _format(None, _NAME, "CURRENCY", "The currency of rows and files that name none.")
    rates: Any = _format(None, _TABLE, "FILE", "Convert currencies, by a table of currency, rate and optionally date.")

    def conditions(self) -> list[Condition]:
        """What `where` asks of each column."""
        values: dict[tuple[str, bool], list[str]] = {}
        for condition in self.where:
            column, _, value = condition.partition("=")
            values.setdefault((column.removesuffix("!").strip(), column.endswith("!")), []).append(value.strip())
        return [Condition(column, tuple(listed), negated) for (column, negated), listed in values.items()]

    def cutoff(self) -> datetime | None:
        """The last moment that `as_of` admits, on the payer's clock. A date without a time admits the whole day."""
        if self.as_of is None:
            return None
        text = str(self.as_of).strip()
        moment = datetime.fromisoformat(text)
        if len(text) <= len("2024-03-31"):
            return datetime.combine(moment, time.max)
        return local_clock(moment, self.time_zone) if moment.tzinfo else moment

    def cutoff_in_utc(self) -> datetime | None:
        """The same in naive UTC, if `as_of` has an offset."""
        if self.as_of is None:
            return None
        moment = datetime.fromisoformat(str(self.as_of).strip())
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else None
