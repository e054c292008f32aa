"""How Spark reads the cells of a file or a frame."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import narwhals as nw
from pyspark.sql import functions, types

from wassprop.engines import engine
from wassprop.engines.duck import DuckDBEngine
from wassprop.engines.engine import Frame
from wassprop.engines.kinds import spark_frame
from wassprop.engines.resources import Resources
from wassprop.engines.source import ParquetFiles, Source, is_spark


def scan(session: Any, source: Source, columns: Sequence[str], resources: Resources, scratch: Path) -> Frame:
    """See `Engine.scan`."""
    data = source.data
    if isinstance(data, ParquetFiles):
        data = session.read.parquet(*(f"file://{path.absolute()}" for path in data.paths))
    elif not is_spark(data):
        return nw.from_native(_through_driver(session, source, columns, resources, scratch))
    data = data.toDF(*map(source.alias, source.header))
    return nw.from_native(data.select(*(_cell(data, source.alias(name)) for name in columns)))


def _through_driver(session: Any, source: Source, columns: Sequence[str], resources: Resources, scratch: Path) -> Any:
    """Text, workbooks and frames are decoded by DuckDB, so that both engines see the same cells."""
    with closing(DuckDBEngine(resources)) as local:
        frame = local.cache(local.scan(source, columns), numbered=True).drop("row")
        if not session.conf.get("spark.master", "").startswith("local"):
            return spark_frame(session, local.collect(frame))
        path = scratch / f"{len(list(scratch.iterdir()))}.parquet"
        frame.to_native().write_parquet(str(path))
    return session.read.parquet(f"file://{path}")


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
