"""How to read the input: which column plays which role, and the choices that settle what is ambiguous."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

from wassprop.engines.resources import Resources
from wassprop.errors import WasspropError

NONE = "none"
"""In place of a column, this turns an optional role off."""
ALTERNATIVE = "|"
"""This separates the names that one column has in different files."""

_CHOICES = {"sign": ("positive", "negative", "absolute"), "decimal": (".", ","), "date_order": ("dmy", "mdy", "ymd")}


@dataclass(frozen=True)
class Condition:
    """A row is kept if its `column` has one of the `values`, or with `negated`, none of them."""

    column: str
    values: tuple[str, ...]
    negated: bool


@dataclass(frozen=True, kw_only=True)
class Reading(Resources):
    """The reading options of every command. Options that repeat take one value or several, and hold a tuple."""

    account: Sequence[str] = ()
    amount: str | None = None
    counterparty: Sequence[str] = ()
    channel: str | None = None
    time: str | None = None
    currency: str | None = None
    id: str | None = None
    context: Sequence[str] = ()
    where: Sequence[str] | Mapping[str, str] = ()
    missing: Sequence[str] = ()
    as_of: str | date | None = None
    sign: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    default_currency: str | None = None
    sheet: str | None = None
    segment: str | None = None
    rates: Any = None
    exclude_self_transfers: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.where, Mapping):
            object.__setattr__(self, "where", [f"{column}={value}" for column, value in self.where.items()])
        for name in ("account", "counterparty", "context", "where", "missing"):
            given = getattr(self, name)
            values = () if given is None else [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, name, tuple(dict.fromkeys(map(str, values))))
        for name in ("amount", "channel", "time", "currency", "id"):
            if isinstance(given := getattr(self, name), list | tuple):
                object.__setattr__(self, name, ALTERNATIVE.join(given) or None)
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise WasspropError(f'--{name} cannot be "{value}".', f"Choose one of: {'  '.join(choices)}")
        self.conditions()
        self.cutoff()

    def conditions(self) -> list[Condition]:
        """What `where` asks of each column."""
        values: dict[tuple[str, bool], list[str]] = {}
        for condition in self.where:
            column, equals, value = condition.partition("=")
            if not equals or not column.strip():
                raise WasspropError(f'--where "{condition}" is not a condition.', "Use COLUMN=VALUE or COLUMN!=VALUE.")
            values.setdefault((column.removesuffix("!").strip(), column.endswith("!")), []).append(value.strip())
        return [Condition(column, tuple(listed), negated) for (column, negated), listed in values.items()]

    def cutoff(self) -> datetime | None:
        """The last moment that `as_of` admits. A date without a time admits the whole day."""
        if self.as_of is None:
            return None
        text = str(self.as_of).strip()
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise WasspropError(
                f'--as-of "{text}" is not a date.', "Write it as 2024-03-31 or 2024-03-31T18:00."
            ) from None
        if len(text) <= len("2024-03-31"):
            return datetime.combine(moment, time.max)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
