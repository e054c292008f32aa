"""Delimited text. A regular file is read by the engine where it lies; any other is first rewritten as one."""

import csv
import gzip
import io
import itertools
import tempfile
from collections import Counter, deque
from collections.abc import Collection, Iterator
from pathlib import Path

from wassprop.engines.source import SEARCHED_ROWS, Delimited
from wassprop.errors import WasspropError
from wassprop.reading.headers import header_row

_SEPARATORS = ",;\t|"
# Each encoding's handicap. Names and codes show little language to judge by, so the likelier encoding wins a near tie.
_ENCODINGS = {"utf_8": -99, "utf_16": -99, "utf_32": -99, "utf_16_le": 0.02, "utf_16_be": 0.02}
_ENCODINGS |= {"cp1252": 0, "cp1251": 0.01, "cp1250": 0.15}
_HEAD_BYTES = 1 << 18


def inspect(path: Path, name: str, expected: Collection[str], *, gzipped: bool) -> Delimited:
    """Find the separator and the header from the start of a file."""
    with _open(path, gzipped) as file:
        head = file.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES:
        # Cut at a line end, so as not to split a character; little-endian UTF-16 has a zero byte after it.
        end = max(head.rfind(b"\n"), head.rfind(b"\r")) + 1 or len(head)
        head = head[: end + (end % 2 if b"\0" in head else 0)]
    encoding = _encoding(head, name)
    text = head.decode(encoding).lstrip("\ufeff")
    tables = {separator: _first_records(text, separator) for separator in _SEPARATORS}
    separator = max(tables, key=lambda separator: _regularity(tables[separator], expected))
    rows = tables[separator]
    index = header_row(rows, expected)
    if index is None:
        raise WasspropError(f"{name} is empty.")
    padded = f'{separator} "' in text
    regular = encoding == "utf_8" and index == 0 and not padded
    known = None if head.isascii() and encoding == "utf_8" else encoding
    return Delimited(path, gzipped, known, separator, index, rows[index:], regular)


def regularize(text: Delimited, name: str, scratch: Path, notes: list[str]) -> Delimited:
    """Copy a file as UTF-8 from its header on, with every row as wide as the header."""
    if (encoding := text.encoding) is None:
        with _open(text.path, text.gzipped) as file:
            start = file.read(256)
            telling = itertools.islice((line for line in file if not line.isascii()), 10_000)
            encoding = _encoding(start + b"".join(telling), name)
    if encoding.startswith("cp"):
        notes.append(f"{name} is not UTF-8, and was read as Windows code page {encoding[2:]}.")
    with (
        io.TextIOWrapper(_open(text.path, text.gzipped), encoding, newline="") as lines,
        tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", dir=scratch, delete=False) as copy,
    ):
        csv.writer(copy, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(_records(lines, text, name, notes))
    return Delimited(Path(copy.name), False, "utf_8", ",", 0, text.first_rows, regular=True)


def _records(lines: Iterator[str], text: Delimited, name: str, notes: list[str]) -> Iterator[list[str]]:
    width, short = len(text.first_rows[0]), []
    reader = csv.reader(lines, delimiter=text.separator, skipinitialspace=True)
    try:
        deque(itertools.islice(reader, text.header_index), maxlen=0)
        line = reader.line_num
        for record in reader:
            if len(record) > width and "".join(record[width:]).strip():
                raise WasspropError(
                    f"Line {reader.line_num:,} of {name} has {len(record)} fields, and the header has {width}.",
                    "A value that contains the separator must be in quotes.",
                )
            if reader.line_num > line + 1 and any(_swallows_rows(field, text.separator, width) for field in record):
                raise WasspropError(f"A quote on line {line + 1:,} of {name} is not closed on that line.")
            line = reader.line_num
            if 1 < len(record) < width and any(text.first_rows[0][len(record) :]):
                short.append(line)
            if "".join(record).strip("\x1a \t"):
                yield (record + [""] * width)[:width]
    except (csv.Error, UnicodeError) as error:
        raise WasspropError(f"{name} cannot be read at line {reader.line_num:,}: {error}.") from None
    if short:
        notes.append(
            f"{len(short):,} rows of {name} stop short of the header (the first on line {short[0]:,}). "
            "Their last cells were read as empty."
        )


def _swallows_rows(field: str, separator: str, width: int) -> bool:
    return any(line.count(separator) >= max(1, width - 1) for line in field.splitlines()[1:])


def _open(path: Path, gzipped: bool) -> gzip.GzipFile | io.BufferedReader:
    return gzip.open(path) if gzipped else path.open("rb")


def _encoding(content: bytes, name: str) -> str:
    import charset_normalizer

    matches = charset_normalizer.from_bytes(content, cp_isolation=list(_ENCODINGS), threshold=99)
    if not matches:
        raise WasspropError(f"{name} is not text, Parquet or a workbook.", "Save it as CSV in UTF-8.")
    # Without a byte order mark, only UTF-16 has zero bytes all through.
    wide = content.count(0) > len(content) // 4
    ranked = [
        (encoding.startswith("utf_16") != wide, match.chaos + _ENCODINGS[encoding], encoding)
        for match in matches
        for encoding in match.could_be_from_charset
        if encoding in _ENCODINGS
    ]
    return min(ranked)[2]


def _first_records(text: str, separator: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        return list(itertools.islice(reader, SEARCHED_ROWS))
    except csv.Error:
        return []


def _regularity(rows: list[list[str]], expected: Collection[str]) -> tuple[bool, int, int]:
    """The right separator splits the header, and most rows into the same number of fields."""
    index = header_row(rows, expected)
    if index is None:
        return False, 0, 0
    widths = Counter(len(row) for row in rows[index:])
    return len(rows[index]) > 1, sum(count for width, count in widths.items() if width > 1), len(rows[index])
