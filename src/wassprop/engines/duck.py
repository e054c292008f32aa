"""The embedded engine: DuckDB, in memory, spilling to a temporary folder."""

import atexit
import functools
import itertools
import math
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import narwhals as nw
import numpy as np
import pyarrow as pa

from wassprop.engines import blocks, engine
from wassprop.engines.blocks import Block, BlockFunction, Blocks
from wassprop.engines.engine import Frame, collect_block
from wassprop.engines.kinds import FrameKind
from wassprop.engines.output import BYTES_KEPT, LocalOutput, Output
from wassprop.engines.resources import Resources
from wassprop.engines.source import Delimited, Irregular, ParquetFiles, Source
from wassprop.errors import WasspropError
from wassprop.threads import ahead

_MOST_SCANS, _COPIES = 16, 4
_FEW_ROWS = 2_000
_BLOCKS_AHEAD = 4
# The model, the blocks in flight and the answers take this much of --memory, or at most half.
_BYTES_BESIDE = 3 * 10**9
_ANSWERS_SHARE = 0.1


def number_sql(text: str) -> str:
    """SQL for a column of text as a finite number, or null."""
    number = f"try_cast({text} AS DOUBLE)"
    return f"CASE WHEN isfinite({number}) AND NOT contains({text}, '_') THEN {number} END"


def time_sql(text: str, formats: Sequence[str], *, iso: bool) -> str:
    """SQL for a column of text as naive UTC, or null."""
    count = f"try_cast({text} AS DOUBLE)"
    counted = {
        "excel": f"try(TIMESTAMP '1899-12-30' + to_seconds(round({count} * 86400)))",
        "unix": f"try(TIMESTAMP '1970-01-01' + to_seconds({count}))",
    }
    spelled = "try_strptime({}, {})::TIMESTAMP"
    attempts = [counted.get(form) or spelled.format(text, duckdb.ConstantExpression(form)) for form in formats]
    if iso:
        # The plain cast is much faster, but drops whatever follows the time: a zone, or PM.
        bare = f"strlen({text}) IN (10, 16) AND NOT suffix({text}, 'M') AND NOT suffix({text}, 'm')"
        attempts.append(
            f"CASE WHEN {bare} OR {text} LIKE '________________:__' THEN try_cast({text} AS TIMESTAMP)"
            f" ELSE try(try_cast({text} AS TIMESTAMPTZ)::TIMESTAMP) END"
        )
    # Both casts and %Y would take 01-02-03 for the year 1.
    likely = "CASE WHEN ({0}) BETWEEN '1000-01-01' AND '9999-12-31 23:59:59' THEN {0} END"
    return likely.format(attempts[0]) if len(attempts) == 1 else f"coalesce({', '.join(map(likely.format, attempts))})"


def _cell_sql(name: str, kind: str, *, few: bool) -> str:
    if kind.startswith(("timestamp", "date")):
        return f"{name}::TIMESTAMP"
    if kind.endswith(("int", "integer")) or kind in ("float", "double", "decimal"):
        return name
    text = f"{name}::VARCHAR"
    trimmed = f"nullif(trim({text}, '{engine.SPACES}'), '')"
    # Trimming is slow, and few cells need it. But on few rows, planning the test takes longer still.
    padded = " OR ".join(f"{start} NOT BETWEEN '!' AND chr(159)" for start in (text, f"reverse({text})"))
    return trimmed if few else f"CASE WHEN {padded} THEN {trimmed} ELSE {text} END"


def check_date_format(form: str) -> None:
    """Refuse a format that DuckDB, which reads dates for both engines, does not understand."""
    try:
        duckdb.execute("SELECT " + time_sql("''", [form], iso=False))
    except duckdb.Error:
        raise WasspropError(
            f'--date-format "{form}" is not a date format.', 'Use strptime codes, such as "%d/%m/%Y %H:%M".'
        ) from None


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
        self._threads, self._preparer = threads, ThreadPoolExecutor(1)
        self._bytes_kept = min(int(limit * _ANSWERS_SHARE) or BYTES_KEPT, BYTES_KEPT)
        self._names = (f"cached_{number}" for number in itertools.count())
        self._cached: list[str] = []

    def scan(self, source: Source, columns: Sequence[str]) -> Frame:
        data, aliases = source.data, [source.alias(name) for name in source.header]
        wanted, few = [source.alias(name) for name in columns], False
        if isinstance(data, Delimited):
            relation = self._connection.read_csv(
                _literal_path(data.path),
                columns=dict.fromkeys(aliases, "VARCHAR"),
                header=True,
                sep=data.separator,
                quotechar='"',
                escapechar='"',
                compression="gzip" if data.gzipped else "none",
                auto_detect=False,
                hive_partitioning=False,
            ).select(*wanted)
        elif isinstance(data, ParquetFiles):
            files = [_literal_path(path) for path in data.paths]
            relation = self._connection.read_parquet(files, union_by_name=True, hive_partitioning=False)
            relation = relation.project(", ".join(f"#{aliases.index(name) + 1} AS {name}" for name in wanted))
        else:
            table = source.to_arrow(columns)
            relation, few = self._connection.from_arrow(table), len(table) < _FEW_ROWS
        kinds = zip(wanted, relation.types, strict=True)
        cells = (f"{_cell_sql(name, kind.id, few=few)} AS {name}" for name, kind in kinds)
        return nw.from_native(relation.project(", ".join(cells)))

    def with_number(self, frame: Frame, name: str, text: str) -> Frame:
        return _with_column(frame, name, number_sql(text))

    def with_numbers(self, frame: Frame, names: Sequence[str]) -> Frame:
        numbers = ", ".join(f"{number_sql(name)} AS {name}" for name in names)
        return nw.from_native(frame.to_native().project(f"* REPLACE ({numbers})"))

    def with_time(self, frame: Frame, name: str, text: str, formats: Sequence[str], *, iso: bool) -> Frame:
        return _with_column(frame, name, time_sql(text, formats, iso=iso))

    def with_draw(self, frame: Frame) -> Frame:
        return _with_column(frame, "draw", f"(md5_number(account) & {engine.DRAWS - 1})::BIGINT")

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
        waiting = self._all_blocks(rows, attributes)
        if self._threads != 1:
            waiting = ahead(waiting, self._preparer, _BLOCKS_AHEAD)
        return _Blocks(waiting, kind, self._bytes_kept)

    def _all_blocks(self, rows: Frame, attributes: Frame | None) -> Iterator[Block]:
        few = min(blocks.BLOCK_ROWS, blocks.BLOCK_ACCOUNTS, _FEW_ROWS)
        first = collect_block(self, rows.head(few), attributes and attributes.head(few))
        if (size := len(first.rows) + len(first.attributes or ())) >= few:
            yield from self._blocks(rows, attributes, self._key_ranges(rows, attributes))
        elif size:
            yield first

    def _blocks(self, rows: Frame, attributes: Frame | None, ranges: list[tuple[str, str]]) -> Iterator[Block]:
        """Each range of keys costs a scan of the rows, so many ranges are served from copies of a part at a time."""
        step = 1 if len(ranges) <= _MOST_SCANS else math.ceil(len(ranges) / _COPIES)
        for start in range(0, len(ranges), step):
            group = ranges[start : start + step]
            keys = nw.col("account").is_between(nw.lit(group[0][0]), nw.lit(group[-1][1]))
            listed = None if attributes is None else attributes.filter(keys)
            if len(group) == 1:
                yield collect_block(self, rows.filter(keys), listed)
                continue
            copy = self._store(rows.filter(keys))
            yield from self._blocks(nw.from_native(self._connection.sql(f"FROM {copy}")), listed, group)
            self._connection.execute(f"DROP TABLE {copy}")

    def _key_ranges(self, rows: Frame, attributes: Frame | None) -> list[tuple[str, str]]:
        weights = rows.select("account", weight=nw.lit(1))
        if attributes is not None:
            weights = nw.concat([weights, attributes.select("account", weight=nw.lit(0))])
        sizes = weights.to_native().aggregate("account, sum(weight)::BIGINT AS size").order("account").to_arrow_table()
        keys, ends = sizes["account"], np.cumsum(sizes["size"].to_numpy())
        ranges, start = [], 0
        while start < len(keys):
            room = blocks.BLOCK_ROWS + (ends[start - 1] if start else 0)
            stop = int(np.clip(np.searchsorted(ends, room, side="right"), start + 1, start + blocks.BLOCK_ACCOUNTS))
            ranges.append((keys[start].as_py(), keys[stop - 1].as_py()))
            start = stop
        return ranges

    def keep(self, frame: Frame, schema: pa.Schema, order: Sequence[str], kind: FrameKind) -> Output:
        tables = map(pa.table, frame.sort(order).to_native().to_arrow_reader())
        return LocalOutput.gathered(tables, schema, kind, self._bytes_kept)

    def close(self) -> None:
        self._preparer.shutdown(cancel_futures=True)
        self._connection.close()


@dataclass(frozen=True)
class _Blocks:
    waiting: Iterator[Block]
    kind: FrameKind
    bytes_kept: int

    def map(self, function: BlockFunction, schema: pa.Schema) -> Output:
        return LocalOutput.gathered(map(function, self.waiting), schema, self.kind, self.bytes_kept)


def _with_column(frame: Frame, name: str, sql: str) -> Frame:
    others = f'* EXCLUDE ("{name}")' if name in frame.columns else "*"
    return nw.from_native(frame.to_native().project(f'{others}, {sql} AS "{name}"'))


def _literal_path(path: Path) -> str:
    """DuckDB reads a path as a pattern."""
    return "".join(f"[{character}]" if character in "*?[" else character for character in str(path.absolute()))
