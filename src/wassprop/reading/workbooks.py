"""Excel workbooks: choosing the sheet, and reading it from its header on."""

import logging
import zipfile
from collections.abc import Collection
from pathlib import Path

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.engines.source import SEARCHED_ROWS
from wassprop.errors import WasspropError
from wassprop.reading.headers import column_names, folded, header_row, quoted

# fastexcel warns of every empty column.
logging.getLogger("fastexcel").setLevel(logging.ERROR)
# A workbook is read whole into memory.
MOST_WORKBOOK_BYTES = 1_000_000_000
# Excel keeps 15 digits.
_LOSES_DIGITS = 1e15


def read_workbook(path: Path, name: str, expected: Collection[str], sheet: str | None) -> pa.Table:
    """The named sheet, or else the only one with an expected column."""
    try:
        _check_size(path, name)
        book = fastexcel.read_excel(path.read_bytes())
        if sheet is not None and sheet not in book.sheet_names:
            raise WasspropError(f'{name} has no sheet "{sheet}".', f"Its sheets are {quoted(book.sheet_names)}.")
        headers = {
            title: found
            for title in ([sheet] if sheet else book.sheet_names)
            if (found := _header(book, title, expected))
        }
        if not headers:
            raise WasspropError(f"{name} is empty.")
        fitting = [title for title, (_, cells) in headers.items() if any(folded(c or "") in expected for c in cells)]
        title, *others = fitting or headers
        if others:
            raise WasspropError(
                f"{name} has data in the sheets {quoted([title, *others])}.", "Choose one with --sheet."
            )
        index, cells = headers[title]
        names = column_names(cells, name)
        # Numbers that fill a column stay numbers, so that 1.234 is not in doubt.
        below = book.load_sheet(title, header_row=None, skip_rows=index + 1, schema_sample_rows=None)
        body, errors = below.to_arrow_with_errors()
        # A column of numbers with a few other cells is read again as text: NA may be an account, and #DIV/0! is no gap.
        stray = [error.offset_position for error in errors.errors if "Error(NA)" not in error.detail] if errors else []
        texts = (
            book.load_sheet(title, header_row=None, skip_rows=index + 1, dtypes="string").to_arrow() if stray else body
        )
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        cause = str(error).splitlines()[0]
        raise WasspropError(f"{name} cannot be read as a workbook: {cause}", "Save it again, or as CSV.") from None
    columns = body.columns
    for position, column in enumerate(columns):
        if not pa.types.is_floating(column.type):
            continue
        if (pc.max(column).as_py() or 0) >= _LOSES_DIGITS:
            # In scientific notation, which is fine for an amount and is refused for a key.
            columns[position] = column.cast(pa.string())
        elif rows := [row for row, at in stray if at == position]:
            broken = np.isin(np.arange(len(column)), rows) & texts[position].is_null().to_numpy(zero_copy_only=False)
            columns[position] = pc.if_else(broken, "#ERROR", texts[position])
    return pa.table(columns, names=names)


def _header(book: fastexcel.ExcelReader, title: str, expected: Collection[str]) -> tuple[int, list[str | None]] | None:
    top = book.load_sheet(title, header_row=None, skip_rows=0, n_rows=SEARCHED_ROWS, dtypes="string").to_arrow()
    rows = [list(row.values()) for row in top.to_pylist()]
    index = header_row(rows, expected)
    return None if index is None else (index, rows[index])


def _check_size(path: Path, name: str) -> None:
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MOST_WORKBOOK_BYTES:
        raise WasspropError(
            f"{name} unpacks to {size / 1e6:,.0f} MB, and the limit is {MOST_WORKBOOK_BYTES / 1e6:,.0f} MB.",
            "Save it as CSV or Parquet, which have no limit.",
        )
