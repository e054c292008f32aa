"""How the columns of a study's tables are spelled."""

from collections.abc import Callable, Sequence

from wassprop.report.page import Table
from wassprop.spelling import number, percent
from wassprop.study.summaries import Row

Columns = dict[str, Callable[[Row], str]]


def table_of(rows: Sequence[Row], columns: Columns, caption: str) -> Table:
    """A table whose caption carries the rows' cautions."""
    warned = [(row.get("regime") or row["regime_b"], row["caution"]) for row in rows if row.get("caution")]
    cautions = [f" Caution on {regime}: {caution}." for regime, caution in dict.fromkeys(warned)]
    return Table.of(rows, columns, caption + "".join(cautions))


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
