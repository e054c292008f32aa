"""Numbers and text as a reader wants them, in pages, alerts and the terminal."""

import math
import re

ABSENT = "\N{EN DASH}"
# Control codes, line and paragraph separators, and the marks that reorder text from right to left.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(value: object) -> str:
    """The value on one line, with its control codes spelled out."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def counted(count: int, noun: str) -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float | None, digits: int = 0) -> str:
    """A number with thousands separators and `digits` decimals, or a dash where there is none."""
    if value is None or math.isnan(value):
        return ABSENT
    return f"{value:z,.{digits}f}" if abs(value) < 1e15 else f"{value:.2e}"


def percent(share: float | None, digits: int = 0) -> str:
    """A fraction as a percentage, or a dash where there is none."""
    return ABSENT if share is None or math.isnan(share) else f"{share:z,.{digits}%}"


def money(amount: float | None) -> str:
    """An amount in whole units from 100 up, to the cent from 1 up, and to three significant digits below."""
    if amount is not None and 0 < abs(amount) < 1:
        return f"{amount:#.3g}"
    return number(amount, 2 if amount is not None and abs(amount) < 100 else 0)


def times(ratio: float) -> str:
    """Such as "1.4 times" and "240 times"."""
    return f"{_two_digits(ratio)} times"


def one_in(chance: float) -> str:
    """Such as "1 in 4,000". No forecast can tell smaller chances than one in a million apart."""
    return "under 1 in a million" if chance < 1e-6 else f"1 in {_two_digits(1 / chance)}"


def _two_digits(value: float) -> str:
    rounded = float(f"{value:.2g}")
    return number(rounded) if rounded >= 10 else f"{rounded:g}"
