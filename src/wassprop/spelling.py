"""Numbers and text as a reader wants them, in pages, alerts and the terminal."""

import math
import re

ABSENT = "\N{EN DASH}"
# Control codes, line and paragraph separators, and the marks that reorder text from right to left.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

RAREST = 1e6
"""No forecast can tell smaller chances than one in this many apart."""


def printable(value: object) -> str:
    """The value on one line, with its control codes spelled out."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def shortened(value: object, most: int = 200) -> str:
    """A name without its middle, if it would fill a screen. Names that differ tend to do so at one end."""
    text = str(value)
    return text if len(text) <= most else f"{text[: most // 2]}\N{HORIZONTAL ELLIPSIS}{text[-most // 4 :]}"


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


def roughly(count: float) -> str:
    """An expected count: whole, to three digits at most, and to one decimal under 10."""
    return number(float(f"{count:.3g}")) if count >= 9.95 else f"{round(count, 1):g}"


def compact(amount: float) -> str:
    """A headline's amount, such as 4,250, 618k and 1.37M."""
    return short(float(f"{amount:.3g}")) if amount >= 1e5 else money(amount)


def short(value: float) -> str:
    """A tick's label, such as 0.5, 20, 3k and 1.5M."""
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def times(ratio: float) -> str:
    """Such as "just over", "1.4 times" and "240 times"."""
    return "just over" if 1 < ratio < 1.05 else f"{_two_digits(ratio)} times"


def one_in(chance: float) -> str:
    """Such as "1 in 4,000"."""
    return "under 1 in a million" if chance < 1 / RAREST else f"1 in {_two_digits(1 / chance)}"


def rarity(chance: float, outcome: str = "be as large") -> str:
    """Such as "About 1 in 4,000 would be as large."."""
    odds = one_in(chance)
    return f"{'About ' + odds if odds[0].isdigit() else odds.capitalize()} would {outcome}."


def _two_digits(value: float) -> str:
    rounded = float(f"{value:.2g}")
    return number(rounded) if rounded >= 10 else f"{rounded:g}"
