"""One table of input, in a form that an engine can scan."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa
import pyarrow.parquet as pq

SEARCHED_ROWS = 100
LONGEST_LINE = 2_000_000
Partition = dict[str, str | None]


class Irregular(Exception):
    """The engine cannot read a file as it is: ragged rows, mixed line ends, or bytes that are not UTF-8."""


@dataclass(frozen=True)
class Delimited:
    """A text file. It is `regular` if, as far as its first rows show, it is UTF-8 with the header on the first line.

    `encoding` is None if those rows are all ASCII.
    """

    path: Path
    encoding: str | None
    separator: str
    header_index: int
    first_rows: list[list[str]]
    regular: bool


@dataclass(frozen=True)
class ParquetFiles:
    """Parquet files that make one table. An engine reads them where they lie if each has just the columns of `schema`.

    Otherwise Arrow casts them to it, and `partitions` gives each file the values of the columns that it lacks.
    """

    paths: tuple[Path, ...]
    schema: pa.Schema
    partitions: tuple[Partition, ...] = ()

    def dataset(self) -> Any:
        import pyarrow.dataset as ds
        from pyarrow.fs import LocalFileSystem

        conditions = [ds.scalar(True)] * len(self.paths)
        for index, partition in enumerate(self.partitions):
            for key, value in partition.items():
                conditions[index] &= ds.field(key).is_null() if value is None else ds.field(key) == value
        paths = [str(path.absolute()) for path in self.paths]
        return ds.FileSystemDataset.from_paths(
            paths, self.schema, ds.ParquetFileFormat(), LocalFileSystem(), partitions=conditions
        )


@dataclass(frozen=True)
class DeltaRows:
    """The live rows of a `deltalake.DeltaTable`."""

    table: Any
    schema: pa.Schema

    def batches(self, positions: Sequence[int]) -> pa.RecordBatchReader:
        from deltalake.exceptions import DeltaError

        # Several partitions would give the rows in another order each time.
        settings = {"datafusion.execution.target_partitions": "1", "datafusion.execution.batch_size": "122880"}
        names = [self.schema.names[position] for position in positions]
        try:
            return pa.RecordBatchReader.from_stream(self.table.scan(names, session_config=settings))
        except DeltaError as error:
            raise Irregular(str(error).splitlines()[0]) from None


@dataclass(frozen=True)
class Source:
    """One table of input. `data` is a `Delimited`, `ParquetFiles`, `DeltaRows` or a frame.

    `containers` are the folders or archives that `files` came from, and `notes` are what opening them showed.
    An `empty` one has no rows, and may have no header either.
    """

    name: str
    header: tuple[str, ...]
    data: Any
    files: tuple[Path, ...] = ()
    containers: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    empty: bool = False

    def alias(self, column: str) -> str:
        """The name that stands for a column in queries, which therefore never hold a user's names."""
        return f"c{self.header.index(column)}"

    def zone(self, column: str) -> str | None:
        """The zone in which a column of times is shown, if its type has one. In Spark, that is the session's."""
        data, position = self.data, self.header.index(column)
        if is_spark(data):
            is_instant = data.schema[position].dataType.typeName() == "timestamp"
            return data.sparkSession.conf.get("spark.sql.session.timeZone") if is_instant else None
        if isinstance(data, Delimited):
            return None
        typed = isinstance(data, ParquetFiles | DeltaRows)
        kind = data.schema.types[position] if typed else self.to_arrow([column], 0).schema.types[0]
        return getattr(getattr(kind, "value_type", kind), "tz", None)

    def to_arrow(self, columns: Sequence[str], rows: int | None = None) -> pa.Table:
        """Some columns of a frame or of Parquet files in Arrow, under their aliases. The others are not touched."""
        data, positions = self.data, [self.header.index(name) for name in columns]
        if nw.dependencies.is_pandas_dataframe(data):
            head = data if rows is None else data.head(rows)
            arrays = [_from_pandas(head.iloc[:, position]) for position in positions]
        elif isinstance(data, pa.Table):
            arrays = data.slice(0, rows).select(positions).columns
        elif nw.dependencies.is_polars_dataframe(data):
            arrays = [data[:rows, position].to_arrow() for position in positions]
        else:
            names, data = [data.schema.names[position] for position in positions], data.dataset()
            arrays = (data.to_table(names) if rows is None else data.head(rows, names)).columns
        arrays = [array.cast(pa.float64()) if array.type == pa.float16() else array for array in arrays]
        return pa.table(arrays, names=[self.alias(name) for name in columns])

    def first_values(self, columns: Sequence[str]) -> dict[str, list[Any]]:
        """The first few values of some columns, without a query."""
        positions = [self.header.index(name) for name in columns]
        if isinstance(self.data, Delimited):
            values = [[row[p] for row in self.data.first_rows[1:] if p < len(row)] for p in positions]
        elif is_spark(self.data):
            head = self.data.take(SEARCHED_ROWS)
            values = [[row[p] for row in head] for p in positions]
        elif isinstance(self.data, DeltaRows):
            batch = next(filter(len, self.data.batches(positions)), None)
            values = [] if batch is None else [column.to_pylist() for column in batch[:SEARCHED_ROWS].columns]
        elif isinstance(self.data, ParquetFiles) and not self.data.partitions:
            with pq.ParquetFile(self.data.paths[0]) as file:
                batches = file.iter_batches(SEARCHED_ROWS, columns=[file.schema_arrow.names[p] for p in positions])
                batch = next(batches, None)
            values = [] if batch is None else [column.to_pylist() for column in batch.columns]
        else:
            values = [column.to_pylist() for column in self.to_arrow(columns, SEARCHED_ROWS).columns]
        return dict(zip(columns, values, strict=False))


def is_spark(data: Any) -> bool:
    return type(data).__module__.startswith("pyspark.")


def _from_pandas(series: Any) -> pa.Array:
    with suppress(pa.ArrowException, OverflowError):
        array = pa.array(series, from_pandas=True)
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        # Among objects, each time has its own zone, and Arrow would give all of them that of the first.
        own_zones = series.dtype == object and pa.types.is_timestamp(kind) and kind.tz
        if not (own_zones or isinstance(kind, pa.BaseExtensionType)):
            return array
    # Objects may mix numbers and text, and periods and intervals mean nothing outside pandas.
    return pa.array(series.astype("string"), from_pandas=True)
