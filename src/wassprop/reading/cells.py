"""Cells as text and as keys, whatever type their column has."""

import re
from collections.abc import Mapping, Sequence

import narwhals.stable.v2 as nw

from wassprop.engines.engine import Frame, first_rows, totals
from wassprop.engines.source import DeltaRows, ParquetFiles, Source
from wassprop.errors import WasspropError
from wassprop.reading.workspace import Workspace

KEY_SEPARATOR = "/"
NO_TEXT = nw.lit(None, nw.String)
NO_TIME = nw.lit(None, nw.Datetime("us"))
# Lower-case spellings of an empty cell, in columns of amounts, times and attributes. A key can be most of them.
EMPTY_WORDS = (
    "null",
    "n/a",
    "na",
    "#n/a",
    "n.a.",
    "nan",
    "nat",
    "none",
    "<na>",
    "\\n",
    "-",
    "--",
    "\u2013",
    "\u2014",
    "?",
)
_TOTALS = r"(?i)^(grand |sub)?(totals?|totaal|totale|sum|summe|gesamt):?$"
_ROUNDED = r"(^|/)\d((\.\d+)?[eE]\+\d+|\.\d+E\d\d)($|/)"
_EXACT_FLOATS = 2.0**53


def text(name: str, dtype: nw.dtypes.DType, missing: Sequence[str] = ()) -> nw.Expr:
    """A scanned column as text, with placeholders null."""
    column = nw.col(name)
    value: nw.Expr
    if dtype.is_float():
        # Whole numbers become floats in a spreadsheet, and in pandas beside a gap.
        whole = (column == column.floor()) & (column.abs() < _EXACT_FLOATS)
        value = nw.when(column.is_finite()).then(
            nw.when(whole).then(column.cast(nw.Int64).cast(nw.String)).otherwise(column.cast(nw.String))
        )
    elif dtype.is_decimal():
        # Databases export whole numbers as decimals: 4711.0000000000.
        value = without_trailing_zeros(column.cast(nw.String))
    else:
        value = column if dtype == nw.String else column.cast(nw.String)
    return nw.when(~value.is_in(list(missing))).then(value) if missing else value


def without_trailing_zeros(value: nw.Expr) -> nw.Expr:
    """Text with 12.50 as 12.5, and 4711.00 as 4711."""
    return nw.when(value.str.contains(r"^-?\d+\.\d*0$")).then(value.str.replace_all(r"\.?0+$", "")).otherwise(value)


def key(parts: Sequence[nw.Expr]) -> nw.Expr:
    """One key from columns of text, null if any is. Separators inside are escaped, so different keys stay different."""
    *leading, last = parts
    escaped = [
        nw.when(part.str.contains(KEY_SEPARATOR, literal=True) | part.str.contains("\\", literal=True))
        .then(part.str.replace_all("\\", "\\\\", literal=True).str.replace_all("/", "\\/", literal=True))
        .otherwise(part)
        for part in leading
    ]
    return nw.concat_str([*escaped, last], separator=KEY_SEPARATOR) if leading else last


def is_empty_word(value: nw.Expr) -> nw.Expr:
    """Whether text only says that there is no value, as N/A and *** do."""
    return value.str.to_lowercase().is_in(EMPTY_WORDS) | value.str.contains(r"^\*+$")


def is_total(value: nw.Expr) -> nw.Expr:
    """Whether text is the label of a totals row."""
    return value.str.contains(_TOTALS)


def is_mangled(key: nw.Expr) -> nw.Expr:
    """Whether a key looks as if it has been through a spreadsheet as a number."""
    return nw.when(key.str.contains(".", literal=True)).then(key.str.contains(rf"\d\.0($|/)|{_ROUNDED}"))


def repair_keys(space: Workspace, source: Source, frame: Frame, column: str, among: nw.Expr) -> Frame:
    """Undo a spreadsheet's 4711.0, and refuse its 4.71E+15, whose digits are lost."""
    value = nw.col(column)
    rounded = among & value.str.contains(_ROUNDED)
    floated = value.str.contains(r"^(\d+\.0/|[^./]*/)*(\d+\.0|[^./]*)$") & value.str.contains(".", literal=True)
    decimal = among & ~floated & value.str.contains(r"(^|/)\d+\.\d+($|/)")
    counts = totals(space.engine, frame, rounded=rounded, floated=among & floated, decimal=decimal)
    if counts["rounded"]:
        row = first_rows(space.engine, frame.filter(rounded))[0]
        raise WasspropError(
            f'In {source.name}, row {row["row"]:,}, the {column} "{row[column]}" is a number that has lost digits.',
            "Export the file again with that column as text.",
        )
    # Beside 1.1, the key 1.0 is just a key. A merchant's name says nothing either way.
    if not counts["floated"] or counts["decimal"]:
        return frame
    space.notes.append(f"In {source.name}, {column} keys written like 4711.0 were read as 4711.")
    return frame.with_columns(
        nw.when(floated).then(value.str.replace_all(".0", "", literal=True)).otherwise(value).alias(column)
    )


def numbers_among(placeholders: Sequence[str]) -> list[float]:
    """The placeholders that are numbers: -1 also stands for -1.00."""
    return [float(value) for value in placeholders if re.fullmatch(r"-?\d+(\.\d*)?", value)]


def value(name: str, schema: Mapping[str, nw.dtypes.DType], missing: Sequence[str]) -> nw.Expr:
    """A column as numbers or times if it has that type, else as text; empty cells and placeholders are null."""
    if schema[name] == nw.Datetime:
        return nw.col(name).cast(nw.Datetime("us"))
    if not schema[name].is_numeric():
        return text(name, schema[name], missing)
    number = nw.col(name).cast(nw.Float64)
    usable = ~number.is_nan()
    if placeholders := numbers_among(missing):
        usable &= ~number.is_in(placeholders)
    return nw.when(usable).then(number)


def is_written(source: Source) -> bool:
    """Whether a source is text or a workbook, and so may have lines that are meant for people."""
    return bool(source.files) and not isinstance(source.data, ParquetFiles | DeltaRows)
