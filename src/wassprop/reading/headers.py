"""Finding the header among title rows, and matching column names however they are spelled."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from wassprop.errors import WasspropError
from wassprop.spelling import printable

MOST_COLUMNS = 2_000
Rows = Sequence[Sequence[str | None]]
_AMOUNT = re.compile(r"-?\d+[.,]\d\d")
_NO_LETTERS = re.compile(r"[\d\W]+")
_VALUE_ROWS = 4
# An amount within a line of text: not a part of a date, and not the total of nothing.
_MONEY = re.compile(r"(?<![\d./-])-?(?!0[.,]00)\d+[.,]\d\d(?![\d./-])")
_REMARK = re.compile(r"(?i)\W*(no|0|keine|aucune?|geen|nothing) [^\d]+")
_DATED_REMARKS = 2


def folded(name: str) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name.strip()


def header_row(rows: Rows, expected: Collection[str]) -> int | None:
    """Which of a file's first rows is its header: the first full row of words, by choice one with an expected name."""
    filled = [[cell for cell in row if cell and cell.strip()] for row in rows]
    widest = max(map(len, filled), default=0)
    if not widest:
        return None
    worded = [not any(_NO_LETTERS.fullmatch(cell) or cell.rstrip().endswith(":") for cell in cells) for cells in filled]

    def merit(index: int) -> tuple[bool, bool, bool]:
        cells = filled[index]
        # A row with figures, under a row of words that is as wide, is data even if it holds a word such as "card".
        named = is_named(rows[index], rows, expected) and not (
            any(map(_is_figure, cells))
            and any(worded[above] and len(filled[above]) >= len(cells) for above in range(index))
        )
        full = len(cells) >= max(widest - 1, min(widest, 2))
        return named and 2 * len(cells) > widest, named and worded[index], full

    return max((index for index, cells in enumerate(filled) if cells), key=merit)


def is_named(row: Sequence[str | None], rows: Rows, expected: Collection[str]) -> bool:
    """Whether a row has an expected name. One that several different rows have in that column is just a value."""
    return any(
        len({tuple(other) for other in rows if len(other) == len(row) and other[place] == cell}) < _VALUE_ROWS
        for place, cell in enumerate(row)
        if cell and folded(cell) in expected
    )


def has_no_rows(rows: Rows, expected: Collection[str]) -> bool:
    """Whether a whole table, from its header on, has nothing but titles and remarks such as "No records found"."""
    filled = [[cell.strip() for cell in row if cell and cell.strip()] for row in rows]
    if rows and is_named(rows[0], rows, expected) and len(filled[0]) > 1:
        return all(len(cells) == 1 and _REMARK.fullmatch(cells[0]) for cells in filled[1:] if cells)
    lines = [" ".join(cells) for cells in filled]
    wide = [cells for cells in filled if len(cells) > 1 and not cells[0].endswith(":")]
    # One row of words is a header under other names. Lines with figures may be a table with another separator.
    if len(wide) > 1 or any(_is_figure(cell) for cells in wide for cell in cells) or any(map(_MONEY.search, lines)):
        return False
    is_list = bool(rows) and is_named(rows[0], rows, expected) and any(filled[1:])
    return not is_list and sum(bool(re.search(r"\d", line)) for line in lines) <= _DATED_REMARKS


def check_header(rows: Rows, expected: Collection[str], file: str) -> None:
    """Refuse a table whose first row is data. Names may be figures, as years and classes are, beside a known name."""
    cells = [cell.strip() for cell in rows[0] if cell and cell.strip()]
    figures = [cell for cell in cells if _is_figure(cell)]
    # pandas numbers the columns that have no names.
    if not figures or any(cells == [str(start + place) for place in range(len(cells))] for start in (0, 1)):
        return
    below = {_shape(cell) for row in rows[1:] if list(row) != list(rows[0]) for cell in row if cell}
    words = [cell for cell in cells if cell not in figures and _shape(cell) not in below]
    named = any(folded(word) in expected for word in words) or (words and all(map(str.isdigit, figures)))
    # Classes come in several columns, so a lone amount is no name.
    if not named or sum(bool(_AMOUNT.fullmatch(figure)) for figure in figures) == 1:
        raise WasspropError(
            f"{file} has no header: its first row is {quoted(cells, 6)}.", "Add a first row that names the columns."
        )


def _is_figure(cell: str) -> bool:
    return bool(_NO_LETTERS.fullmatch(cell) and re.search(r"\d", cell))


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell.strip())


def column_names(cells: Sequence[object], file: str) -> tuple[str, ...]:
    """Distinct names for a header's cells. As in pandas, a second `Account` is `Account.1`."""
    if len(cells) > MOST_COLUMNS:
        raise WasspropError(
            f"{file} has {len(cells):,} columns, and the limit is {MOST_COLUMNS:,}.", "Export only those you need."
        )
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for position, cell in enumerate(cells):
        name = stem = " ".join(str("" if cell is None else cell).split()).lstrip("\ufeff") or f"Unnamed: {position}"
        while name in names:
            repeats[stem] += 1
            name = f"{stem}.{repeats[stem]}"
        names[name] = None
    return tuple(names)


def find_column(header: Sequence[str], name: str) -> str | None:
    """The column that a name means: spelled the same, or else the only one that differs in case and punctuation."""
    if name in header:
        return name
    alike = [column for column in header if folded(column) == folded(name)]
    return alike[0] if len(alike) == 1 else None


def quoted(names: Collection[object], most: int = 30) -> str:
    """Names or values for a message."""
    shown = [f'"{printable(str(name)[:80])}"' for name in list(names)[:most]]
    return ", ".join(shown) + (f" and {len(names) - most:,} more" if len(names) > most else "")
