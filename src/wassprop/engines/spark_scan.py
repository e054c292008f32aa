"""How Spark reads the cells of a file or a frame."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import functions, types
from pyspark.sql.pandas.types import from_arrow_type

from wassprop.engines import engine
from wassprop.engines.duck import DuckDBEngine
from wassprop.engines.engine import Frame
from wassprop.engines.resources import Resources
from wassprop.engines.source import ParquetFiles, Source, is_spark
from wassprop.engines.spark_session import Session

# Hadoop takes these for patterns or parts of a URL, and passes over names that start with _ or a dot.
_MISREAD_PATH = re.compile(r"[][{}*?\\:%]|/[_.][^/]*$")


def scan(session: Session, source: Source, columns: Sequence[str], nulls: Sequence[str], resources: Resources) -> Frame:
    """See `Engine.scan`."""
    data, aliases = source.data, [source.alias(name) for name in columns]
    reachable = isinstance(data, ParquetFiles) and session.sees_files
    if is_spark(data):
        data = data.toDF(*map(source.alias, source.header))
    elif reachable and (schema := _native_schema(data, list(map(source.header.index, columns)))):
        data = _in_place(session.spark, data.paths, schema).toDF(*aliases)
    else:
        return nw.from_native(_through_driver(session, source, columns, nulls, resources))
    return nw.from_native(data.select(*(_cell(data, alias, nulls) for alias in aliases)))


def _native_schema(files: ParquetFiles, positions: Sequence[int]) -> Any:
    """These columns in Spark's terms, or None unless Spark reads them from the files just as DuckDB does."""
    names = files.schema.names
    if files.partitions or len({name.lower() for name in names}) < len(names):
        return None
    if any(_MISREAD_PATH.search(str(path.absolute())) for path in files.paths):
        return None
    fields = [files.schema.field(position) for position in positions]
    kinds = [_native_type(field, files.paths) for field in fields]
    if None in kinds:
        return None
    return types.StructType([types.StructField(field.name, kind) for field, kind in zip(fields, kinds, strict=True)])


def _native_type(field: pa.Field, paths: Sequence[Path]) -> Any:
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return types.StringType()
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        # Arrow also shows Spark's own INT96 times as nanoseconds. True nanoseconds, Spark cannot read.
        stored = (column for path in paths for column in pq.read_metadata(path).schema if column.path == field.name)
        return types.TimestampType() if all(column.physical_type == "INT96" for column in stored) else None
    plain = pa.types.is_signed_integer(kind) or pa.types.is_decimal128(kind) or pa.types.is_timestamp(kind)
    if plain or kind in (pa.float32(), pa.float64(), pa.bool_(), pa.date32()):
        return from_arrow_type(kind, prefer_timestamp_ntz=True)
    return None


def _in_place(spark: Any, paths: Sequence[Path], schema: Any) -> Any:
    """The files' columns by name, and their rows in order."""
    data = spark.read.schema(schema).parquet(*(f"file://{path.absolute()}" for path in paths))
    if len(paths) == 1:
        return data
    # Spark starts with the largest file. `paths` are sorted folder by folder, not as whole texts.
    path = functions.url_decode(functions.regexp_replace("_metadata.file_path", r"\+", "%2B"))
    return data.orderBy(functions.split(path, "/"), "_metadata.row_index")


def _through_driver(
    session: Session, source: Source, columns: Sequence[str], nulls: Sequence[str], resources: Resources
) -> Any:
    """Text, workbooks, frames and unusual Parquet are decoded by DuckDB, so that both engines see the same cells."""
    with closing(DuckDBEngine(resources)) as local:
        frame = local.cache(local.scan(source, columns, nulls), numbered=True).drop("row")
        if session.shared is None:
            return session.send([table := local.collect(frame)], table.schema)
        frame.to_native().write_parquet(str(path := session.shared_file()))
    return session.spark.read.parquet(f"file://{path}")


def _cell(data: Any, name: str, nulls: Sequence[str]) -> Any:
    kind = data.schema[name].dataType
    if isinstance(kind, types.TimestampType):
        # A cast would follow the session's zone.
        return functions.expr(f"timestampadd(MICROSECOND, unix_micros({name}), TIMESTAMP_NTZ '1970-01-01')").alias(name)
    if isinstance(kind, types.DateType | types.TimestampNTZType):
        return data[name].cast("timestamp_ntz")
    if isinstance(kind, types.NumericType):
        return data[name]
    text = functions.btrim(data[name].cast("string"), functions.lit(engine.SPACES))
    return functions.when(~text.isin("", *nulls), text).alias(name)
