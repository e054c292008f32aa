"""The Spark engine. Rows stay on the executors; only what is collected reaches the driver."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import narwhals.stable.v2 as nw
import pyarrow as pa
from pyspark.sql import functions, types

from wassprop.engines import engine
from wassprop.engines.blocks import Blocks
from wassprop.engines.duck_sql import instant_sql, time_sql
from wassprop.engines.engine import Frame
from wassprop.engines.kinds import FrameKind, spark_frame
from wassprop.engines.letters import unaccented
from wassprop.engines.output import Output
from wassprop.engines.resources import Resources
from wassprop.engines.source import Source
from wassprop.engines.spark_blocks import SparkBlocks
from wassprop.engines.spark_output import SparkOutput
from wassprop.engines.spark_rows import held_and_numbered, numbered_by_content
from wassprop.engines.spark_scan import scan
from wassprop.engines.spark_session import open_session, without_pandas
from wassprop.engines.spark_storage import Storage

_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


class SparkEngine:
    """`spark` is the session of a DataFrame that went in. Results then stay in it."""

    def __init__(self, resources: Resources, scratch: Path, spark: Any = None) -> None:
        self._resources, self._given, self._stack = resources, spark is not None, ExitStack()
        self._session = self._stack.enter_context(open_session(resources, scratch, spark))
        self._storage = self._session.storage
        self._cached: list[Any] = []

    def scan(self, source: Source, columns: Sequence[str], nulls: Sequence[str] = ()) -> Frame:
        return scan(self._session, source, columns, nulls, self._resources)

    def with_number(self, frame: Frame, name: str, text: str) -> Frame:
        return nw.from_native(frame.to_native().withColumn(name, _number(text)))

    def with_numbers(self, frame: Frame, names: Sequence[str]) -> Frame:
        return nw.from_native(frame.to_native().withColumns({name: _number(name) for name in names}))

    def with_time(self, frame: Frame, name: str, text: str, formats: Sequence[str], *, iso: bool) -> Frame:
        return _time_by_duckdb(frame, name, time_sql(text, formats, iso=iso), [text])

    def with_instant(self, frame: Frame, name: str, time: str, text: str) -> Frame:
        return _time_by_duckdb(frame, name, instant_sql(f'"{time}"', text), [time, text])

    def with_clock(self, frame: Frame, name: str, instant: str, zone: str) -> Frame:
        clock = functions.convert_timezone(functions.lit("UTC"), functions.lit(zone), instant)
        return nw.from_native(frame.to_native().withColumn(name, clock))

    def with_key_hash(self, frame: Frame) -> Frame:
        digest = functions.md5("account")
        digits = functions.concat(*(digest.substr(start, 2) for start in (7, 5, 3, 1)))
        key_hash = functions.conv(digits, 16, 10).cast("long") % engine.KEY_HASHES
        return nw.from_native(frame.to_native().withColumn("key_hash", key_hash))

    def with_unaccented(self, frame: Frame, name: str, text: str) -> Frame:
        # Spark cannot split a letter from its accent, so it gets a table of the alphabets that have accents.
        letters = map(chr, itertools.chain(range(0xC0, 0x500), range(0x1E00, 0x2000), range(0x3040, 0x3100)))
        bases = {letter: base for letter in letters if len(base := unaccented(letter)) == 1 and base != letter}
        plain = functions.translate(functions.lower(text), "".join(bases), "".join(bases.values()))
        plain = functions.regexp_replace(functions.regexp_replace(plain, r"\p{M}", ""), "ß", "ss")
        return nw.from_native(frame.to_native().withColumn(name, plain))

    def cache(self, frame: Frame, *, numbered: bool = False) -> Frame:
        data = frame.to_native()
        if not numbered:
            return nw.from_native(self._hold(data))
        if self._storage is Storage.NONE:
            return nw.from_native(numbered_by_content(data, lambda table: self._session.send([table], table.schema)))
        return nw.from_native(held_and_numbered(data, self._hold))

    def _hold(self, data: Any) -> Any:
        self._cached.append(held := self._storage.hold(data))
        return held

    @contextmanager
    def releasing(self) -> Iterator[None]:
        earlier = len(self._cached)
        yield
        while len(self._cached) > earlier:
            self._storage.release(self._cached.pop())

    def collect(self, frame: Frame) -> pa.Table:
        return frame.to_native().toArrow()

    def lazy(self, table: pa.Table) -> Frame:
        return nw.from_native(spark_frame(self._session.spark, table))

    def blocks(self, rows: Frame, attributes: Frame | None, kind: FrameKind) -> Blocks:
        return SparkBlocks(self, self._session, rows, attributes, kind)

    def keep(self, frame: Frame, schema: pa.Schema, order: Sequence[str], kind: FrameKind) -> Output:
        output = SparkOutput.of(frame.to_native(), schema, order, self._storage)
        if self._given:
            return output
        self._cached.append(output.data)
        return replace(output.local(), kind=kind)

    def close(self) -> None:
        with self._stack:
            for data in self._cached:
                self._storage.release(data)


def _time_by_duckdb(frame: Frame, name: str, sql: str, columns: list[str]) -> Frame:
    """Spark spells date formats differently and reads them more strictly, so the executors call DuckDB."""

    def parse(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with duckdb.connect(config={"threads": 1}) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
            for batch in batches:
                parsed = connection.from_arrow(pa.table(batch.select(columns))).project(sql).to_arrow_table()
                yield batch.append_column("_time", parsed[0].combine_chunks())

    data = frame.to_native()
    schema = types.StructType([*data.schema, types.StructField("_time", types.TimestampNTZType())])
    with without_pandas():
        return nw.from_native(data.mapInArrow(parse, schema).withColumn(name, functions.col("_time")).drop("_time"))


def _number(text: str) -> Any:
    column = functions.col(text)
    number = functions.when(column.rlike(_PLAIN_NUMBER), column.try_cast("double"))
    return functions.when(functions.abs(number) < math.inf, number)
