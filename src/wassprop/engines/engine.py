"""What an engine must do beyond Narwhals."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, Protocol

import narwhals.stable.v2 as nw
import pyarrow as pa

from wassprop.engines.blocks import Block, Blocks
from wassprop.engines.kinds import FrameKind
from wassprop.engines.output import Output
from wassprop.engines.source import Source

Frame = nw.LazyFrame[Any]

SPACES = " \t\r\n\u00a0"
_MOST_STACKED = 32
KEY_HASHES = 2**31
"""An account's `key_hash` is below this."""


class Engine(Protocol):
    """A query engine. Cleaning and aggregation are written in Narwhals; this is the rest."""

    def scan(self, source: Source, columns: Sequence[str], nulls: Sequence[str] = ()) -> Frame:
        """Some of a source's columns, each under its `source.alias`.

        They come as numbers, as times in naive UTC, or else as text without surrounding `SPACES` and null if empty
        or one of `nulls`.
        """

    def with_number(self, frame: Frame, name: str, text: str) -> Frame:
        """Add the column `text` as a finite number, null where it is not plainly one."""

    def with_numbers(self, frame: Frame, names: Sequence[str]) -> Frame:
        """Replace columns of text by their numbers, as `with_number` reads them, in one step."""

    def with_time(self, frame: Frame, name: str, text: str, formats: Sequence[str], *, iso: bool) -> Frame:
        """Add the column `text` as a naive time, by the first format that fits, then ISO 8601 if asked, else null.

        The clock stays as it is written, whatever zone follows it.
        """

    def with_instant(self, frame: Frame, name: str, time: str, text: str) -> Frame:
        """Add the column `time` in naive UTC, by the zone in the `text` that it was read from, or null without one."""

    def with_clock(self, frame: Frame, name: str, instant: str, zone: str) -> Frame:
        """Add the column `instant`, which is in naive UTC, as the clock of a zone shows it."""

    def with_key_hash(self, frame: Frame) -> Frame:
        """Add `key_hash`: the MD5 of `account` as a little-endian number, modulo `KEY_HASHES`."""

    def with_unaccented(self, frame: Frame, name: str, text: str) -> Frame:
        """Add the column `text` as `letters.unaccented` gives it."""

    def cache(self, frame: Frame, *, numbered: bool = False) -> Frame:
        """Compute a frame once and keep it. `numbered` adds `row`, counting from 1 in the source's order.

        Engines promise that order only for a scan and expressions of its columns, so a numbered frame has no join.
        """

    def releasing(self) -> AbstractContextManager[None]:
        """A span at whose end all that was cached within it is dropped."""

    def collect(self, frame: Frame) -> pa.Table:
        """A frame's rows, in Arrow."""

    def lazy(self, table: pa.Table) -> Frame:
        """An Arrow table as a frame of this engine."""

    def blocks(self, rows: Frame, attributes: Frame | None, kind: FrameKind) -> Blocks:
        """Every account once, in blocks."""

    def keep(self, frame: Frame, schema: pa.Schema, order: Sequence[str], kind: FrameKind) -> Output:
        """A frame sorted by the columns `order`, to outlive the engine."""

    def close(self) -> None:
        """Release all that was cached."""


def totals(engine: Engine, frame: Frame, **conditions: nw.Expr) -> dict[str, int]:
    """How many rows meet each condition, in one pass."""
    counts = frame.select(**{name: test.cast(nw.Int64).sum() for name, test in conditions.items()})
    return {name: int(count or 0) for name, count in engine.collect(counts).to_pylist()[0].items()}


def stacked(engine: Engine, frames: Sequence[Frame]) -> Frame:
    """Frames one below the other. Many are joined in stages, since a query can be only so deep."""
    while len(frames) > _MOST_STACKED:
        starts = range(0, len(frames), _MOST_STACKED)
        frames = [engine.cache(nw.concat(frames[start : start + _MOST_STACKED])) for start in starts]
    return nw.concat(frames) if len(frames) > 1 else frames[0]


def first_rows(engine: Engine, frame: Frame, count: int = 3) -> list[dict[str, Any]]:
    """The earliest of some numbered rows, to show in a message."""
    return engine.collect(frame.sort("row").head(count)).to_pylist()


def collect_block(engine: Engine, rows: Frame, attributes: Frame | None) -> Block:
    return Block.of(engine.collect(rows), None if attributes is None else engine.collect(attributes))


def moment(time: datetime) -> nw.Expr:
    """A naive time in a query. Spark would shift a datetime by the machine's zone, so it goes as text."""
    return nw.lit(time.isoformat(" ")).cast(nw.Datetime("us"))


def key_hash_of(account: str) -> int:
    """What `Engine.with_key_hash` gives for one account."""
    return int.from_bytes(hashlib.md5(account.encode(), usedforsecurity=False).digest(), "little") % KEY_HASHES
