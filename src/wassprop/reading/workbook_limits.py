"""A sheet is read whole into memory, as a rectangle. What would not fit is refused before it is parsed."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from wassprop.errors import WasspropError

MOST_WORKBOOK_BYTES = 1_000_000_000
# Empty cells take 32 bytes each, like any other.
MOST_EMPTY_CELLS = 50_000_000
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>\s*<(?!/)')


def check_size(path: Path, name: str) -> None:
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MOST_WORKBOOK_BYTES:
        raise WasspropError(
            f"{name} unpacks to {size / 1e6:,.0f} MB, and the limit is {MOST_WORKBOOK_BYTES / 1e6:,.0f} MB.",
            "Save it as CSV or Parquet, which have no limit.",
        )


def check_extent(path: Path, name: str, title: str) -> None:
    """Refuse a sheet that a stray cell stretches far beyond its table."""
    xml = _sheet_xml(path, title)
    allowed = MOST_EMPTY_CELLS + len(xml) // 20
    # A quick bound clears nearly every sheet. It also counts cells that only have a format.
    last = re.search(rb' r="(\d+)"', xml[max(xml.rfind(b"row r="), 0) :][:40])
    widest = max(map(_column_number, set(re.findall(rb' r="([A-Z]{2,3})\d', xml))), default=26)
    if widest * (int(last[1]) if last else 2**20) <= allowed:
        return
    lowest = rightmost = (0, 0, b"")
    for cell in _FILLED_CELL.finditer(xml):
        row, column = int(cell[2]), _column_number(cell[1])
        lowest = max(lowest, (row, column, cell[1] + cell[2]))
        rightmost = max(rightmost, (column, row, cell[1] + cell[2]))
    if lowest[0] * rightmost[0] > allowed:
        cells = " and ".join(sorted({lowest[2].decode(), rightmost[2].decode()}))
        raise WasspropError(
            f'In {name}, the sheet "{title}" reaches as far as {cells}, which makes it too large to read.',
            "Delete the stray cells outside the table, or choose another sheet with --sheet.",
        )


def _sheet_xml(path: Path, title: str) -> bytes:
    """Empty for workbooks other than .xlsx."""
    if not zipfile.is_zipfile(path):
        return b""
    with zipfile.ZipFile(path) as archive:
        try:
            book, links = (
                ElementTree.fromstring(archive.read(f"xl/{part}"))
                for part in ("workbook.xml", "_rels/workbook.xml.rels")
            )
            sheets = {sheet.get("name"): sheet.attrib for sheet in book.iterfind("{*}sheets/{*}sheet")}
            ids = [value for key, value in sheets[title].items() if key.endswith("}id")]
            target = {link.get("Id"): link.attrib for link in links}[ids[0]]["Target"]
            return archive.read("xl/" + target.removeprefix("/").removeprefix("xl/"))
        except (LookupError, ElementTree.ParseError):
            return b""


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
