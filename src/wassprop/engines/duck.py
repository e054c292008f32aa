"""The embedded engine: DuckDB, in memory, spilling to a temporary folder."""

import atexit
import functools
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from wassprop.engines import engine
from wassprop.engines.blocks import Blocks
from wassprop.engines.duck_blocks import DuckDBBlocks
from wassprop.engines.duck_scan import read_texts, scan
from wassprop.engines.duck_sql import clock_sql, instant_sql, number_sql, time_sql
from wassprop.engines.engine import Frame
from wassprop.engines.kinds import FrameKind
from wassprop.engines.letters import UNSPLITTABLE
from wassprop.engines.output import BYTES_KEPT, LocalOutput, Output
from wassprop.engines.resources import Resources
from wassprop.engines.source import Irregular, Source
from wassprop.errors import WasspropError

# The model, the blocks in flight and the answers take this much of --memory, or at most half.
_BYTES_BESIDE = 3 * 10**9
_ANSWERS_SHARE = 0.1
# Of --memory, for each block in flight. The block itself takes a fifth of that.
_BYTES_PER_BLOCK = 2 * 10**9


@contextmanager
def engine_errors() -> Iterator[None]:
    """Turn the failures that are the user's to put right into messages."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise WasspropError("The work does not fit in memory.", "Raise --memory, or lower --threads.") from None
    except duckdb.IOException as error:
        raise WasspropError(str(error).splitlines()[0]) from None
    except duckdb.FatalException:
        # The database is past use, and the next ledger must not inherit it.
        _database.cache_clear()
        raise
    except RuntimeError as error:
        # This is how DuckDB passes on Ctrl-C.
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


@functools.cache
def _database(threads: int | None, memory: str | None, process: int) -> duckdb.DuckDBPyConnection:
    """One database for each process, since starting one takes longer than scoring an account."""
    spill = tempfile.mkdtemp(prefix=f"wassprop-{process}-")
    atexit.register(shutil.rmtree, spill, ignore_errors=True)
    settings: dict[str, Any] = {"temp_directory": spill, "threads": threads, "memory_limit": memory}
    settings["autoinstall_known_extensions"] = False
    # Rows are numbered in the order of a scan. A join does not promise to keep it, and a long IN would become one.
    settings |= {"preserve_insertion_order": True, "disabled_optimizers": "in_clause"}
    database = duckdb.connect(config={name: value for name, value in settings.items() if value is not None})
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
    return database


class DuckDBEngine:
    """Each engine is a connection of its own, whose temporary tables no other can see."""

    def __init__(self, resources: Resources) -> None:
        threads, limit = resources.threads, resources.memory_bytes()
        memory = f"{max(limit - _BYTES_BESIDE, limit // 2)}B" if limit else None
        self._connection = _database(threads, memory, os.getpid()).cursor()
        self._connection.execute("SET enable_progress_bar = false")
        self._blocks_at_once = max(limit // _BYTES_PER_BLOCK, 1) if limit else None
        self._bytes_kept = min(int(limit * _ANSWERS_SHARE) or BYTES_KEPT, BYTES_KEPT)
        self._names = (f"cached_{number}" for number in itertools.count())
        self._cached: list[str] = []

    def scan(self, source: Source, columns: Sequence[str], nulls: Sequence[str] = ()) -> Frame:
        return scan(self._connection, source, columns, nulls)

    def texts(self, sources: Sequence[Source], columns: Sequence[str]) -> list[pa.Table]:
        """Some columns of regular text files that are written alike, as they stand. One query serves them all."""
        first = sources[0]
        try:
            relation = read_texts(self._connection, [each.data for each in sources], [*map(first.alias, first.header)])
            table = relation.project(
                ", ".join([*map(first.alias, columns), "file_index::INT AS file"])
            ).to_arrow_table()
        except (duckdb.DataError, duckdb.ProgrammingError, duckdb.IOException) as error:
            raise Irregular(str(error).splitlines()[0]) from None
        starts = np.searchsorted(table["file"].to_numpy(), range(len(sources) + 1))
        return [table.drop_columns("file")[start:stop] for start, stop in itertools.pairwise(starts)]

    def with_number(self, frame: Frame, name: str, text: str) -> Frame:
        return _with_column(frame, name, number_sql(text))

    def with_numbers(self, frame: Frame, names: Sequence[str]) -> Frame:
        numbers = ", ".join(f"{number_sql(name)} AS {name}" for name in names)
        return nw.from_native(frame.to_native().project(f"* REPLACE ({numbers})"))

    def with_time(self, frame: Frame, name: str, text: str, formats: Sequence[str], *, iso: bool) -> Frame:
        return _with_column(frame, name, time_sql(text, formats, iso=iso))

    def with_instant(self, frame: Frame, name: str, time: str, text: str) -> Frame:
        return _with_column(frame, name, instant_sql(f'"{time}"', text))

    def with_clock(self, frame: Frame, name: str, instant: str, zone: str) -> Frame:
        return _with_column(frame, name, clock_sql(instant, zone))

    def with_key_hash(self, frame: Frame) -> Frame:
        return _with_column(frame, "key_hash", f"(md5_number(account) & {engine.KEY_HASHES - 1})::BIGINT")

    def with_unaccented(self, frame: Frame, name: str, text: str) -> Frame:
        bases = f"strip_accents(lower({text}))"
        for letter, base in UNSPLITTABLE.items():
            bases = f"replace({bases}, '{letter}', '{base}')"
        is_ascii = f"strlen({text}) = length({text})"
        return _with_column(frame, name, f"CASE WHEN {is_ascii} THEN lower({text}) ELSE {bases} END")

    def cache(self, frame: Frame, *, numbered: bool = False) -> Frame:
        try:
            name = self._store(frame)
        except duckdb.Error as error:
            if not numbered or not isinstance(error, duckdb.DataError | duckdb.ProgrammingError | duckdb.IOException):
                raise
            raise Irregular(str(error).splitlines()[0]) from None
        self._cached.append(name)
        return nw.from_native(self._connection.sql(f"SELECT *{', rowid + 1 AS row' if numbered else ''} FROM {name}"))

    def _store(self, frame: Frame) -> str:
        # DuckDB finds `pending` among the local variables, in half the time that a view takes.
        name, pending = next(self._names), frame.to_native()  # noqa: F841
        self._connection.execute(f"CREATE TEMP TABLE {name} AS FROM pending")
        return name

    @contextmanager
    def releasing(self) -> Iterator[None]:
        earlier = len(self._cached)
        yield
        while len(self._cached) > earlier:
            self._connection.execute(f"DROP TABLE {self._cached.pop()}")

    def collect(self, frame: Frame) -> pa.Table:
        return frame.to_native().to_arrow_table()

    def lazy(self, table: pa.Table) -> Frame:
        return nw.from_native(self._connection.from_arrow(table))

    def blocks(self, rows: Frame, attributes: Frame | None, kind: FrameKind) -> Blocks:
        return DuckDBBlocks(self, self._copy, rows, attributes, kind, self._bytes_kept, self._blocks_at_once)

    @contextmanager
    def _copy(self, frame: Frame) -> Iterator[Frame]:
        name = self._store(frame)
        yield nw.from_native(self._connection.sql(f"FROM {name}"))
        self._connection.execute(f"DROP TABLE {name}")

    def keep(self, frame: Frame, schema: pa.Schema, order: Sequence[str], kind: FrameKind) -> Output:
        tables = map(pa.table, frame.sort(order).to_native().to_arrow_reader())
        return LocalOutput.gathered(tables, schema, kind, self._bytes_kept)

    def close(self) -> None:
        self._connection.close()


def _with_column(frame: Frame, name: str, sql: str) -> Frame:
    others = f'* EXCLUDE ("{name}")' if name in frame.columns else "*"
    return nw.from_native(frame.to_native().project(f'{others}, {sql} AS "{name}"'))
