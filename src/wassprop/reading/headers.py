"""Finding the header among title rows, and matching column names however they are spelled."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from wassprop.errors import WasspropError

MOST_COLUMNS = 2_000


def folded(name: str) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name.strip()


def header_row(rows: Sequence[Sequence[str | None]], expected: Collection[str]) -> int | None:
    """Which of a file's first rows is its header: the first full row of words, by choice one with an expected name."""
    filled = [[cell for cell in row if cell and cell.strip()] for row in rows]
    widest = max(map(len, filled), default=0)
    if not widest:
        return None

    def merit(index: int) -> tuple[bool, bool, bool]:
        cells = filled[index]
        named = any(folded(cell) in expected for cell in cells)
        worded = not any(re.fullmatch(r"[\d\W]+", cell) or cell.rstrip().endswith(":") for cell in cells)
        return named and 2 * len(cells) > widest, named and worded, len(cells) >= max(widest - 1, min(widest, 2))

    return max((index for index, cells in enumerate(filled) if cells), key=merit)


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
    shown = [f'"{str(name)[:80]}"' for name in list(names)[:most]]
    return ", ".join(shown) + (f" and {len(names) - most:,} more" if len(names) > most else "")
