"""Tables that outlive their ledger: in Arrow here, or on the executors where a Spark DataFrame went in."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import narwhals as nw
import numpy as np
import pyarrow as pa

from wassprop.tables.kinds import FrameKind

Query = Callable[[nw.LazyFrame[Any]], nw.LazyFrame[Any]]

# Rows beyond this size wait on disk, where the system can page them in and out.
_BYTES_IN_MEMORY = 2**30
_POINT = "_point_"


class Output(Protocol):
    @property
    def schema(self) -> pa.Schema: ...

    def __len__(self) -> int: ...

    def query(self, summarize: Query) -> pa.Table:
        """The few rows that a Narwhals query makes of the table, whose columns it calls by their `query_name`."""

    def map(self, function: Callable[[pa.Table], pa.Table]) -> "Output":
        """The table after a change that keeps its schema and treats each row alone. It takes this one's place."""

    def table(self) -> pa.Table:
        """All rows on this machine, in order."""

    def native(self, columns: Sequence[str]) -> Any:
        """Some columns, as the kind of frame that went in."""


@dataclass(frozen=True)
class LocalOutput:
    rows: pa.Table
    kind: FrameKind

    @property
    def schema(self) -> pa.Schema:
        return self.rows.schema

    def __len__(self) -> int:
        return len(self.rows)

    def query(self, summarize: Query) -> pa.Table:
        frame = nw.from_native(self.rows.rename_columns(list(map(query_name, self.schema.names)))).lazy()
        return with_own_names(summarize(frame).collect().to_arrow())

    def map(self, function: Callable[[pa.Table], pa.Table]) -> Output:
        return replace(self, rows=function(self.rows))

    def table(self) -> pa.Table:
        return self.rows

    def native(self, columns: Sequence[str]) -> Any:
        return self.kind(self.rows.select(columns))


def query_name(name: str) -> str:
    """Spark would read the point in p99.5 as a path into a structure."""
    return name.replace(".", _POINT)


def with_own_names(table: pa.Table) -> pa.Table:
    return table.rename_columns([name.replace(_POINT, ".") for name in table.column_names])


def gathered(tables: Iterable[pa.Table], schema: pa.Schema) -> pa.Table:
    """A stream of tables as one, in bounded memory."""
    kept, size, blocks = [], 0, iter(tables)
    for table in blocks:
        kept.append(table)
        if (size := size + table.get_total_buffer_size()) > _BYTES_IN_MEMORY:
            with tempfile.TemporaryFile() as file:
                with pa.ipc.new_stream(file, schema) as writer:
                    for rest in blocks:
                        writer.write_table(rest)
                file.flush()
                kept.append(pa.ipc.open_stream(pa.py_buffer(np.memmap(file, mode="r"))).read_all())
    return pa.concat_tables(kept) if kept else schema.empty_table()
