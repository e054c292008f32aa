"""How the columns of a study's tables are spelled."""

from collections.abc import Callable

from wassprop.spelling import number, percent
from wassprop.study.summaries import Row

Columns = dict[str, Callable[[Row], str]]


def text_of(key: str) -> Callable[[Row], str]:
    return lambda row: row[key] or ""


def number_of(key: str, digits: int = 0) -> Callable[[Row], str]:
    return lambda row: number(row.get(key), digits)


def percent_of(key: str, digits: int = 1) -> Callable[[Row], str]:
    return lambda row: percent(row[key], digits)


def interval_of(key: str, digits: int = 3) -> Callable[[Row], str]:
    def spell(row: Row) -> str:
        low, high = row[f"{key}_low"], row[f"{key}_high"]
        return "" if low is None else f"{number(low, digits)} to {number(high, digits)}"

    return spell
