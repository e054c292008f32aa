"""Delimited text. A regular file is read by the engine where it lies; any other is first rewritten as one."""

import csv
import io
import itertools
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from wassprop.engines.source import LONGEST_LINE, SEARCHED_ROWS, Delimited, Source
from wassprop.errors import WasspropError
from wassprop.reading.encodings import UTF_8
from wassprop.reading.headers import check_header, column_names, has_no_rows, header_row, is_named

_SEPARATORS = ",;\t|"
_QUOTE_HINT = 'Close it or remove it. A quote within a quoted value is written twice, as in "12"" pipe".'


def inspect(
    path: Path, name: str, head: str, encoding: str | None, expected: Collection[str], *, whole: bool
) -> Source:
    """Find the separator and the header from the start of a file, which may be the `whole` of it."""
    tables = {separator: _first_records(head, separator) for separator in _SEPARATORS}
    separator = max(tables, key=lambda separator: _regularity(tables[separator], expected))
    rows = tables[separator]
    index = header_row(rows, expected)
    if index is None or any(_swallows_rows(cell, separator, len(rows[index])) for cell in rows[index][-1:]):
        # The fault, if there is one, lies in the first row.
        with path.open(encoding=encoding or UTF_8, errors="replace", newline="") as file:
            next(_numbered_records(file, separator, name), None)
    header = () if index is None else column_names(rows[index], name)
    empty = whole and len(rows) < SEARCHED_ROWS and has_no_rows(rows[index:], expected)
    if index is None or (empty and not is_named(rows[index], rows, expected)):
        return Source(name, (), None, (path,), empty=True)
    check_header(rows[index:], expected, name)
    plain = encoding in (None, UTF_8) and index == 0 and f'{separator} "' not in head
    text = Delimited(path, encoding, separator, index, rows[index:], regular=plain and not _has_long_line(path))
    return Source(name, header, text, (path,), empty=empty)


def regularize(text: Delimited, name: str, encoding: str, scratch: Path, notes: list[str]) -> Delimited:
    """Copy a file as UTF-8 from its header on, with every row as wide as the header."""
    with (
        text.path.open(encoding=encoding, newline="") as file,
        tempfile.NamedTemporaryFile("w", encoding=UTF_8, newline="", dir=scratch, delete=False) as copy,
    ):
        csv.writer(copy, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(_records(file, text, name, notes))
    return Delimited(Path(copy.name), UTF_8, ",", 0, text.first_rows, regular=True)


def _records(file: TextIO, text: Delimited, name: str, notes: list[str]) -> Iterator[list[str]]:
    width, short = len(text.first_rows[0]), []
    for first, last, record in itertools.islice(_numbered_records(file, text.separator, name), text.header_index, None):
        if last > first and any(_swallows_rows(field, text.separator, width) for field in record):
            raise _open_quote(first, name)
        if len(record) > width and "".join(record[width:]).strip():
            if last > first:
                raise _open_quote(first, name)
            raise WasspropError(
                f"Line {first:,} of {name} has {len(record)} fields, and the header has {width}.",
                "A value that contains the separator must be in quotes.",
            )
        if 1 < len(record) < width and any(text.first_rows[0][len(record) :]):
            short.append(last)
        if "".join(record).strip("\x1a \t"):
            yield record if len(record) == width else (record + [""] * width)[:width]
    if short:
        notes.append(
            f"{len(short):,} rows of {name} stop short of the header (the first on line {short[0]:,}). "
            "Their last cells were read as empty."
        )


def _numbered_records(file: TextIO, separator: str, name: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each record, after its first and last line."""
    first, ended = 1, False

    def lines() -> Iterator[str]:
        nonlocal ended
        line = file.readline(LONGEST_LINE).lstrip("\ufeff")
        while line:
            if len(line) == LONGEST_LINE:
                raise csv.Error
            yield line
            line = file.readline(LONGEST_LINE)
        ended = True

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    try:
        for record in reader:
            # Only an open quote makes the reader look past the last line for the rest of a record.
            if ended:
                raise _open_quote(first, name)
            yield first, reader.line_num, record
            first = reader.line_num + 1
    except csv.Error:
        if reader.line_num > first:
            raise _open_quote(first, name) from None
        raise WasspropError(
            f"Line {first:,} of {name} is too long: the limit is {csv.field_size_limit():,} characters for a value, "
            f"and {LONGEST_LINE:,} for a line.",
            "Remove that line, or export the table without its longest column.",
        ) from None
    except UnicodeError:
        raise WasspropError(
            f"{name} is not {file.encoding} throughout: it fails on or after line {first:,}.",
            "Name its encoding with --encoding, or save it as UTF-8.",
        ) from None


def _open_quote(line: int, name: str) -> WasspropError:
    return WasspropError(f"A quote on line {line:,} of {name} is not closed on that line.", _QUOTE_HINT)


def _swallows_rows(field: str, separator: str, width: int) -> bool:
    return any(line.count(separator) >= max(1, width - 1) for line in field.splitlines()[1:])


def _has_long_line(path: Path) -> bool:
    """DuckDB may drop a line that outgrows its buffer. A look every few megabytes finds any such line."""
    with path.open("rb") as file:
        for start in range(0, path.stat().st_size - LONGEST_LINE, LONGEST_LINE):
            file.seek(start)
            if len(line := file.readline(LONGEST_LINE)) == LONGEST_LINE and b"\r" not in line:
                return True
    return False


def _first_records(text: str, separator: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    records: list[list[str]] = []
    # A fault is reported, with its line, when the whole file is read.
    with suppress(csv.Error):
        records.extend(itertools.islice(reader, SEARCHED_ROWS))
    return records


def _regularity(rows: list[list[str]], expected: Collection[str]) -> tuple[bool, int, int]:
    """The right separator splits the header, and most rows into the same number of fields."""
    index = header_row(rows, expected)
    if index is None:
        return False, 0, 0
    widths = Counter(len(row) for row in rows[index:])
    return len(rows[index]) > 1, sum(count for width, count in widths.items() if width > 1), len(rows[index])
