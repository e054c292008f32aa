"""The words of bank exports in many languages, from words.toml, and how text is matched against them."""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files

from wassprop.engines.letters import unaccented

_TABLE = tomllib.loads(files(__package__).joinpath("words.toml").read_text(encoding="utf-8"))
CODES = frozenset(_TABLE["currencies"]["codes"].split())
SIGNS = {sign: frozenset(codes.split()) for sign, codes in _TABLE["currencies"]["signs"].items()}
ZONES: dict[str, int] = _TABLE["zones"]
_SHORTEST_STEM = 5


@lru_cache(4096)
def words_of(text: str) -> tuple[str, ...]:
    """The words of a text, without case and accents. `cardType` has two."""
    return tuple(re.findall(r"[^\W_]+", unaccented(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))))


def plain(text: str) -> str:
    """Text without its case, accents, spaces and punctuation, unless that is all it has."""
    return "".join(words_of(text)) or text.strip()


@cache
def entries(*kinds: str) -> frozenset[str]:
    """The `plain` entries of some lists."""
    return frozenset(plain(entry) for kind in kinds for entry in _TABLE[kind].split(","))


@cache
def pairs() -> list[set[str]]:
    """The short marks for debit and credit that go together."""
    return [set(pair.split()) for pair in _TABLE["pairs"].split(",")]


def says(text: str, *kinds: str) -> bool:
    """Whether the whole of a text is in one of these lists."""
    return plain(text) in entries(*kinds)


def mentions(text: str, kind: str) -> bool:
    """Whether a text has a word of this list, alone or in a compound such as Originalbetrag."""
    whole = plain(text)
    stems = (entry for entry in entries(kind) if len(entry) >= _SHORTEST_STEM or entry >= "\u2e80")
    return not entries(kind).isdisjoint(words_of(text)) or any(stem in whole for stem in stems)


@cache
def label_pattern(*kinds: str) -> str:
    """For Python, RE2 and Java: `unaccented` text that is an entry of these lists, and at most a date after it.

    What a total is "for" may be anything.
    """
    gap = "[ -/:-@_\u2019]*"

    def choice(kind: str) -> str:
        return "|".join(gap.join(words_of(entry)) for entry in _TABLE[kind].split(","))

    return (
        f"^{gap}(?:{'|'.join(map(choice, kinds))})(?: (?:{choice('as_of')}) )?{gap}(?:[0-9]+[-/.,][ -@]*|\\bfor .*)?$"
    )


def is_currency(text: str) -> bool:
    """Whether text is the code, the sign or the name of a currency."""
    last = words_of(text)[-1:]
    return text.upper() in CODES or text in SIGNS or not _currency_names().isdisjoint(last)


@cache
def _currency_names() -> frozenset[str]:
    return frozenset(map(plain, _TABLE["currencies"]["names"].split(",")))
