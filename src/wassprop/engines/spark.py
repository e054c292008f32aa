"""The Spark engine. Rows stay on the executors; only what is collected reaches the driver."""

import itertools
import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import narwhals as nw
import pyarrow as pa
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession, functions, types

from wassprop.engines import engine
from wassprop.engines.blocks import Blocks
from wassprop.engines.duck import DuckDBEngine, time_sql
from wassprop.engines.engine import Frame
from wassprop.engines.kinds import FrameKind, spark_frame
from wassprop.engines.output import Output
from wassprop.engines.resources import Resources
from wassprop.engines.source import ParquetFiles, Source, is_spark
from wassprop.engines.spark_blocks import SparkBlocks
from wassprop.engines.spark_output import SparkOutput, without_pandas
from wassprop.errors import WasspropError

_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


class SparkEngine:
    """Runs in the session of a DataFrame, or the active one, or else one of its own, which it stops on closing."""

    def __init__(self, resources: Resources, scratch: Path, session: Any = None) -> None:
        self._given = session is not None
        with suppress(PySparkRuntimeError):
            session = session or SparkSession.active()
        self._resources, self._scratch, self._owned = resources, scratch, session is None
        self._session = session or _start(resources)
        self._cached: list[Any] = []

    def scan(self, source: Source, columns: Sequence[str]) -> Frame:
        data = source.data
        if isinstance(data, ParquetFiles):
            data = self._session.read.parquet(*(f"file://{path.absolute()}" for path in data.paths))
        elif not is_spark(data):
            return self._through_driver(source, columns)
        data = data.toDF(*map(source.alias, source.header))
        return nw.from_native(data.select(*(_cell(data, source.alias(name)) for name in columns)))

    def _through_driver(self, source: Source, columns: Sequence[str]) -> Frame:
        """Text, workbooks and frames are decoded by DuckDB, so that both engines see the same cells."""
        with closing(DuckDBEngine(self._resources)) as local:
            frame = local.cache(local.scan(source, columns), numbered=True).drop("row")
            if not self._session.conf.get("spark.master", "").startswith("local"):
                return self.lazy(local.collect(frame))
            path = self._scratch / f"{len(list(self._scratch.iterdir()))}.parquet"
            frame.to_native().write_parquet(str(path))
        return nw.from_native(self._session.read.parquet(f"file://{path}"))

    def with_number(self, frame: Frame, name: str, text: str) -> Frame:
        return nw.from_native(frame.to_native().withColumn(name, _number(text)))

    def with_numbers(self, frame: Frame, names: Sequence[str]) -> Frame:
        return nw.from_native(frame.to_native().withColumns({name: _number(name) for name in names}))

    def with_time(self, frame: Frame, name: str, text: str, formats: Sequence[str], *, iso: bool) -> Frame:
        # Spark spells date formats differently and reads them more strictly, so the executors call DuckDB.
        sql = time_sql("text", formats, iso=iso)

        def parse(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
            with duckdb.connect(config={"threads": 1}) as connection:
                connection.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
                for batch in batches:
                    parsed = connection.from_arrow(pa.table({"text": batch})).project(sql).to_arrow_table()
                    yield parsed[0].combine_chunks()

        function = functions.arrow_udf(parse, types.TimestampNTZType())
        return nw.from_native(frame.to_native().withColumn(name, function(text)))

    def with_key_hash(self, frame: Frame) -> Frame:
        digest = functions.md5("account")
        digits = functions.concat(*(digest.substr(start, 2) for start in (7, 5, 3, 1)))
        key_hash = functions.conv(digits, 16, 10).cast("long") % engine.KEY_HASHES
        return nw.from_native(frame.to_native().withColumn("key_hash", key_hash))

    def cache(self, frame: Frame, *, numbered: bool = False) -> Frame:
        data = frame.to_native()
        if numbered:
            data = data.withColumn("row", functions.monotonically_increasing_id())
        self._cached.append(data := data.persist())
        if numbered:
            # Spark's id holds the partition above bit 33, and the place within it below.
            partition = functions.shiftright("row", 33).cast("int")
            sizes = dict(data.groupBy(partition).count().collect())
            starts = itertools.accumulate((sizes.get(index, 0) for index in range(max(sizes, default=0))), initial=1)
            start = functions.get(functions.lit(list(starts)), partition)
            data = data.withColumn("row", start + functions.col("row") % 2**33)
        return nw.from_native(data)

    @contextmanager
    def releasing(self) -> Iterator[None]:
        earlier = len(self._cached)
        yield
        while len(self._cached) > earlier:
            self._cached.pop().unpersist()

    def collect(self, frame: Frame) -> pa.Table:
        return frame.to_native().toArrow()

    def lazy(self, table: pa.Table) -> Frame:
        return nw.from_native(spark_frame(self._session, table))

    def blocks(self, rows: Frame, attributes: Frame | None, kind: FrameKind) -> Blocks:
        return SparkBlocks(self, rows, attributes, kind)

    def keep(self, frame: Frame, schema: pa.Schema, order: Sequence[str], kind: FrameKind) -> Output:
        output = SparkOutput.of(frame.to_native(), schema, order)
        if self._given:
            return output
        self._cached.append(output.data)
        return replace(output.local(), kind=kind)

    def close(self) -> None:
        for data in self._cached:
            data.unpersist()
        if self._owned:
            self._session.stop()


def _cell(data: Any, name: str) -> Any:
    kind = data.schema[name].dataType
    if isinstance(kind, types.TimestampType):
        # A cast would follow the session's zone.
        return functions.expr(f"timestampadd(MICROSECOND, unix_micros({name}), TIMESTAMP_NTZ '1970-01-01')").alias(name)
    if isinstance(kind, types.DateType | types.TimestampNTZType):
        return data[name].cast("timestamp_ntz")
    if isinstance(kind, types.NumericType):
        return data[name]
    text = functions.btrim(data[name].cast("string"), functions.lit(engine.SPACES))
    return functions.nullif(text, functions.lit("")).alias(name)


def _number(text: str) -> Any:
    column = functions.col(text)
    number = functions.when(column.rlike(_PLAIN_NUMBER), column.try_cast("double"))
    return functions.when(functions.abs(number) < math.inf, number)


def _start(resources: Resources) -> Any:
    master = resources.master or f"local[{resources.threads or '*'}]"
    settings = {
        "spark.sql.session.timeZone": "UTC",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        # Both spend seconds on the driver for each query of many columns.
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.sql.constraintPropagation.enabled": "false",
    }
    if resources.memory:
        settings["spark.driver.memory"] = f"{resources.memory_bytes() >> 20}m"
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        settings |= {
            "spark.ui.enabled": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.sql.shuffle.partitions": str(4 * (resources.threads or os.cpu_count() or 1)),
        }
    try:
        with without_pandas():
            return SparkSession.builder.master(master).appName("wassprop").config(map=settings).getOrCreate()
    except Exception as error:  # Java's failures arrive under several unrelated types.
        raise WasspropError(
            f'Spark did not start with the master "{master}": {" ".join(str(error).splitlines()[:2])}',
            "It needs Java 17 or later.",
        ) from None
