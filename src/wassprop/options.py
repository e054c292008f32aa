"""Options, each declared once: as a dataclass field that carries its default, its rule and its help.

    @dataclass(frozen=True, kw_only=True)
    class Settings(Options):
        seed: int = option("Model", 0, whole(0), "N", "Seed of the folds.")

The record checks its values when it is made, and `cli/groups.py` turns its fields into a command's options.
"""

import difflib
import math
import operator
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, Literal

from wassprop.errors import WasspropError


@dataclass(frozen=True)
class Rule:
    """Which values an option takes. Calling it gives a value's normal form, or raises ValueError or TypeError."""

    wording: str  # completes "must be ..."
    holds: Callable[[Any], object] = lambda value: True  # of the converted value
    convert: Callable[[Any], Any] = lambda value: value
    kind: Any = str  # the type that the command line reads

    def __call__(self, value: Any) -> Any:
        if (isinstance(value, bool) and self.kind is not bool) or not self.holds(converted := self.convert(value)):
            raise ValueError(value)
        return converted

    def check(self, name: str, value: Any) -> Any:
        # NumPy's values become Python's, except its times, which could turn into counts of nanoseconds.
        from_numpy = type(value).__module__ == "numpy" and value.dtype.kind != "M"
        try:
            return self(value.tolist() if from_numpy else value)
        except (TypeError, ValueError, OverflowError):
            raise WasspropError(f"{name} must be {self.wording}, not {value!r}.") from None


def one_of(*choices: str) -> Rule:
    return Rule(f"one of {', '.join(choices)}", choices.__contains__, kind=Literal[choices])


def whole(low: int, high: int | None = None) -> Rule:
    """Without `high`, the limit is the largest whole number that every reader of JSON keeps exact."""
    wording = f"a whole number from {low:,} to {high:,}" if high else f"a whole number of at least {low:,}"
    return Rule(wording, lambda value: low <= value <= (high or 2**53 - 1), operator.index, int)


def number(wording: str, holds: Callable[[float], bool]) -> Rule:
    # The plus sign refuses text, which `float` would read.
    return Rule(wording, lambda value: math.isfinite(value) and holds(value), lambda value: float(+value), float)


def several(item: Rule, *, least: int = 1, form: Callable[[Iterable[Any]], Iterable[Any]] = tuple) -> Rule:
    """One value or a list, held as a tuple after `form` has put it in order. On the command line, it repeats."""

    def convert(given: Any) -> tuple[Any, ...]:
        return tuple(form(map(item, given if isinstance(given, Iterable) and not isinstance(given, str) else [given])))

    wording = f"a list without repeats, each item {item.wording}"
    return Rule(wording, lambda values: least <= len(values) == len(set(values)), convert, list[item.kind])  # type: ignore[name-defined]


def with_commas(item: Rule, **how: Any) -> Rule:
    """Like `several`, but also as text with commas, which is how the command line takes it."""
    listed = several(replace(item, convert=lambda part: item.convert(item.kind(part))), **how)
    return replace(
        listed, convert=lambda given: listed.convert(given.split(",") if isinstance(given, str) else given), kind=str
    )


TEXT = Rule("text", lambda value: isinstance(value, str))
FLAG = Rule("true or false", lambda value: isinstance(value, bool), kind=bool)
POSITIVE = number("a positive number", lambda value: value > 0)
FRACTION = number("a fraction between 0 and 1", lambda value: 0 < value < 1)
SHARE = number("a share from 0 to 1", lambda value: 0 <= value <= 1)


@dataclass(frozen=True)
class Option:
    name: str  # as a keyword
    default: Any
    rule: Rule
    section: str | None = None  # of --help; without one, it is not on the command line
    metavar: str | None = None
    help: str = ""

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"


def option(section: str, default: Any, rule: Rule, metavar: str | None, help: str, *, name: str = "") -> Any:
    """A field that is also on the command line, under its own name unless `name` gives another."""
    return field(default=default, metadata={Option: Option(name, default, rule, section, metavar, help)})


def setting(default: Any, rule: Rule) -> Any:
    """A field that only Python and files can set."""
    return field(default=default, metadata={Option: Option("", default, rule)})


@dataclass(frozen=True)
class Options:
    """A record whose options are checked and held in their normal form. None stands for an option's default."""

    def __post_init__(self) -> None:
        for name, each in self.options().items():
            value = getattr(self, name)
            if value is None and each.default is not MISSING:
                value = each.default
            else:
                value = each.rule.check(each.flag if each.section else f'the setting "{name}"', value)
            object.__setattr__(self, name, value)

    @classmethod
    def options(cls) -> dict[str, Option]:
        """By the name of their field."""
        declared = {each.name: each.metadata[Option] for each in fields(cls) if Option in each.metadata}
        return {name: replace(each, name=each.name or name) for name, each in declared.items()}


def split(given: Mapping[str, Any], *groups: Collection[str]) -> list[dict[str, Any]]:
    """Sort keywords into groups of names, leaving out those that are None. A name in no group is refused."""
    known = sorted(name for group in groups for name in group)
    if unknown := sorted(given.keys() - known):
        near = difflib.get_close_matches(unknown[0], known, n=1)
        guess = f'Did you mean "{near[0]}"? ' if near else ""
        raise WasspropError(f'there is no option "{unknown[0]}".', f"{guess}The options are: {', '.join(known)}.")
    return [{key: value for key, value in given.items() if key in group and value is not None} for group in groups]
