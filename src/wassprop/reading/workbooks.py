"""Excel workbooks: choosing the sheet, and reading it from its header on."""

import logging
import zipfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.engines.source import SEARCHED_ROWS, Source
from wassprop.errors import WasspropError
from wassprop.reading.headers import check_header, column_names, folded, has_no_rows, header_row, quoted
from wassprop.reading.workbook_limits import check_extent, check_size
from wassprop.reading.workbook_preview import preview

# fastexcel warns of every empty column.
logging.getLogger("fastexcel").setLevel(logging.ERROR)
# Excel keeps 15 digits.
_LOSES_DIGITS = r"^\d{16,}$"
_FRACTION = r"^-?\d+\.\d+$"
_MAYBE_THOUSANDS = r"^\D{0,5}[1-9]\d{0,2}(\.\d{3})+\D{0,5}$"
_WITH_COMMA = r"^\D{0,5}[\d.,'\s\x{a0}\x{202f}]*\d,\d+(\.\d+)?\D{0,5}$"


@dataclass(frozen=True)
class _Sheet:
    """A sheet that is not blank, parsed as if its first row were the header. `rows` start at the true header."""

    parsed: fastexcel.ExcelSheet
    header_index: int
    rows: list[list[str | None]]
    fits: bool  # whether it has an expected column
    empty: bool  # whether it has only a header or remarks

    @property
    def names(self) -> set[str]:
        return {folded(cell) for cell in self.rows[0] if cell}

    def continues(self, other: "_Sheet") -> bool:
        """Whether it may hold more of another sheet's table: under mostly the same names, or under none."""
        headless = len(self.names) == len(other.names) and any(name.isdigit() for name in self.names)
        return headless or 2 * len(self.names & other.names) > len(other.names)


def read_workbook(path: Path, name: str, expected: Collection[str], titles: Sequence[str]) -> list[Source]:
    """The named sheets, or else the only visible one with an expected column."""
    check_size(path, name)
    content = path.read_bytes()
    try:
        book = fastexcel.read_excel(content)
        if titles and (absent := [title for title in titles if title not in book.sheet_names]):
            raise WasspropError(f"{name} has no sheet {quoted(absent)}.", f"Its sheets are {quoted(book.sheet_names)}.")
        top = preview(path, SEARCHED_ROWS)
        searched, sheets = fastexcel.read_excel(top) if top else book, {}
        for title in titles or book.sheet_names:
            check_extent(path, name, title)
            if found := _open_sheet(searched, title, expected):
                sheets[title] = found
        chosen, sources = titles or [_choose(sheets, name)], []
        for title in chosen:
            label, sheet = f"{name}/{title}" if len(chosen) > 1 else name, sheets.get(title)
            if not sheet or (sheet.empty and not sheet.fits):
                sources.append(Source(label, (), None, (path,), empty=True))
                continue
            check_header(sheet.rows, expected, label)
            parsed = _parse(book, title, sheet.header_index) if top or sheet.header_index else sheet.parsed
            header = column_names(_header(parsed), label)
            table = pa.table(_columns(book, parsed, sheet.header_index), names=header)
            sources.append(Source(label, header, table, (path,), empty=not len(table)))
        if passed := [title for title, sheet in sheets.items() if title not in chosen and not sheet.empty]:
            return [replace(sources[0], notes=(f"In {name}, these sheets were passed over: {quoted(passed)}.",))]
        return sources
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        if "password" in str(error) or "EncryptedPackage".encode("utf-16-le") in content:
            raise WasspropError(f"{name} is an encrypted workbook.", "Save a copy without its password.") from None
        if content.startswith(b"PK") and not zipfile.is_zipfile(path):
            message = f"{name} cannot be read as a workbook or a zip: its end is missing."
            raise WasspropError(message, "Fetch or export it again.") from None
        cause = str(error).splitlines()[0]
        raise WasspropError(f"{name} cannot be read as a workbook: {cause}", "Save it again, or as CSV.") from None


def _open_sheet(book: fastexcel.ExcelReader, title: str, expected: Collection[str]) -> _Sheet | None:
    parsed = _parse(book, title, 0)
    top = [column.cast(pa.string()).to_pylist() for column in parsed.to_arrow().slice(0, SEARCHED_ROWS - 1).columns]
    rows = [_header(parsed), *map(list, zip(*top, strict=True))]
    index = header_row(rows, expected)
    if index is None:
        return None
    fits = any(folded(cell or "") in expected for cell in rows[index])
    return _Sheet(parsed, index, rows[index:], fits, len(rows) < SEARCHED_ROWS and has_no_rows(rows[index:], expected))


def _parse(book: fastexcel.ExcelReader, title: str, header_index: int) -> fastexcel.ExcelSheet:
    """Numbers that fill a column stay numbers, so that 1.234 is not in doubt."""
    options: dict[str, Any] = {"header_row": header_index, "skip_rows": 0, "duplicate_column_separator": "."}
    try:
        return book.load_sheet(title, schema_sample_rows=None, **options)
    except fastexcel.UnsupportedColumnTypeCombinationError:
        return book.load_sheet(title, dtypes="string", **options)


def _header(parsed: fastexcel.ExcelSheet) -> list[str | None]:
    return [None if column.column_name_from == "generated" else column.name for column in parsed.selected_columns]


def _choose(sheets: dict[str, _Sheet], name: str) -> str:
    sheets = {title: sheet for title, sheet in sheets.items() if not sheet.empty or sheet.fits} or sheets
    fitting = [title for title, sheet in sheets.items() if sheet.fits]
    visible = [title for title, sheet in sheets.items() if sheet.parsed.visible == "visible"] or list(sheets)
    tables = [sheets[title] for title in fitting if title in visible]
    alike = [title for title in visible if title in fitting or any(map(sheets[title].continues, tables))]
    candidates = alike or [*visible, *fitting]
    filled = [title for title in candidates if not sheets[title].empty]
    if len(filled) > 1:
        hidden = [title for title in filled if title not in visible]
        remark = f" (hidden: {quoted(hidden)})" if hidden else ""
        every = " ".join(f'--sheet "{title}"' for title in filled)
        raise WasspropError(
            f"{name} has data in the sheets {quoted(filled)}{remark}.",
            f"Choose with --sheet. If they are all parts of one table, give {every}.",
        )
    return next(iter(filled or candidates), "")


def _columns(book: fastexcel.ExcelReader, parsed: fastexcel.ExcelSheet, header_index: int) -> list[pa.Array]:
    """The cells under the header. Only a column of both numbers and text takes a further parse."""

    @cache
    def as_type(dtype: Any) -> pa.RecordBatch:
        # Read from the top, the sheet would have further columns where a title stands left of the table.
        return book.load_sheet(parsed.name, header_row=header_index, skip_rows=0, dtypes=dtype).to_arrow()

    body, errors = parsed.to_arrow_with_errors()
    # NA may be an account, and #DIV/0! is no gap.
    stray = [error.offset_position for error in errors.errors if "Error(NA)" not in error.detail] if errors else []
    columns = body.columns
    for position, column in enumerate(columns):
        rows = [row for row, at in stray if at == position]
        if pa.types.is_floating(column.type) and (rows or (pc.max(column).as_py() or 0) >= 1e15):
            texts, numeric = as_type("string")[position], column.is_valid()
        elif pa.types.is_string(column.type) and pc.any(_like(column, f"{_FRACTION}|{_LOSES_DIGITS}")).as_py():
            # Text such as "1.5" passes for a number, but only a true number passes for a boolean.
            texts, numeric = column, as_type("boolean")[position].is_valid()
        else:
            continue
        broken = np.isin(np.arange(len(column)), rows) & texts.is_null().to_numpy(zero_copy_only=False)
        columns[position] = pc.if_else(broken, "#ERROR", _spelled(texts, numeric))
    return columns


def _spelled(texts: pa.Array, numeric: pa.Array) -> pa.Array:
    """A column as text in which the `numeric` cells can be read in one way only."""
    rounded, fractions = (pc.and_(numeric, _like(texts, pattern)) for pattern in (_LOSES_DIGITS, _FRACTION))
    # Scientific notation is fine for an amount, and is refused for a key.
    scientific = [f"{float(text):.15e}" for text in texts.filter(rounded).to_pylist()]
    texts = pc.replace_with_mask(texts, rounded, pa.array(scientific, pa.string()))
    other_mark = pc.any(_like(texts.filter(pc.invert(numeric)), f"{_WITH_COMMA}|{_MAYBE_THOUSANDS}")).as_py()
    if not other_mark and not pc.all(_like(texts.filter(fractions), _MAYBE_THOUSANDS)).as_py():
        return texts
    # 1234e-3 is the same number under either decimal mark, which the text cells are left to decide.
    parts = (text.split(".") for text in texts.filter(fractions).to_pylist())
    markless = [f"{whole}{decimals}e-{len(decimals)}" for whole, decimals in parts]
    return pc.replace_with_mask(texts, fractions, pa.array(markless, pa.string()))


def _like(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, pattern).fill_null(False)
