"""Everything that reaches the terminal: plain text, in which users' text cannot act as markup or control codes."""

import logging
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from wassprop.spelling import printable


def say(text: str = "", *, err: bool = False) -> None:
    """Print one or more lines. Letters that the terminal's encoding lacks are spelled out."""
    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"
    safe = "\n".join(printable(line) for line in text.split("\n"))
    print(safe.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def paragraph(*sentences: str) -> None:
    """Print sentences that may hold users' text. They wrap on a terminal, and stay on one line in a log."""
    text = printable(" ".join(filter(None, sentences)))
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else sys.maxsize
    for line in textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False):
        say(line)


def table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
    """Print indented columns, with numbers to the right. Without a header it suits pairs of label and value."""
    from rich.cells import cell_len

    from wassprop.report.page import is_numeric

    body = [[printable(cell) for cell in row] for row in rows]
    lines = [[printable(name) for name in header], *body] if header else body
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    numeric = [all(is_numeric(line[index]) for line in body) for index in range(len(widths))]
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [gap + cell if right else cell + gap for cell, gap, right in zip(line, gaps, numeric, strict=True)]
        say(f"  {'  '.join(cells)}".rstrip())


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage(), err=True)


@contextmanager
def progress() -> Iterator[None]:
    """Show what the package logs on stderr, which leaves stdout to the results."""
    logger, handler = logging.getLogger("wassprop"), _Progress()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
