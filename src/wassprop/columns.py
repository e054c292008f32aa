"""Columns of Arrow as arrays, and arrays as the columns of a table of answers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import BoolArray, FloatArray, IntArray


def as_numbers(values: pa.Array | pa.ChunkedArray) -> FloatArray:
    """Numbers, or times as microseconds since 1970, with NaN for a gap."""
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.int64())
    return pc.cast(values, pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def positions_in(keys: pa.Array | pa.ChunkedArray, known: pa.Array) -> IntArray:
    """Where each key stands among the `known` ones, or -1."""
    return pc.index_in(keys, known).fill_null(-1).to_numpy()


def numbers(values: FloatArray) -> pa.Array:
    """A column in which NaN is empty."""
    return pa.array(values, mask=np.isnan(values))


def words(choices: tuple[str, ...], codes: IntArray) -> pa.Array:
    """The choice that each code stands for. A negative one is empty."""
    return pa.array(map(str, choices)).take(pa.array(codes, mask=codes < 0))


def lists(values: FloatArray) -> pa.ListArray:
    """Each row of a matrix as a list."""
    return pa.ListArray.from_arrays(np.arange(len(values) + 1, dtype=np.int32) * values.shape[1], values.ravel())


def spread_out(values: pa.Array | pa.ChunkedArray, rows: BoolArray) -> pa.Array | pa.ChunkedArray:
    """A column that has these values in some rows, and is empty in the others."""
    return values if rows.all() else values.take(pa.array(np.cumsum(rows) - 1, mask=~rows))


def packed(values: FloatArray) -> pa.Array:
    """Each row of a matrix as bytes, in half precision."""
    halves = np.ascontiguousarray(values, dtype="<f2")
    rows = pa.Array.from_buffers(pa.binary(2 * halves.shape[1]), len(halves), [None, pa.py_buffer(halves)])
    return rows.cast(pa.binary())


def unpacked(column: pa.Array | pa.ChunkedArray, width: int) -> FloatArray:
    """(rows, width) of a `packed` column. An empty cell is a row of NaN."""
    values, present = np.full((len(column), width), np.nan, dtype=np.float16), np.asarray(column.is_valid())
    values[present] = np.frombuffer(b"".join(column.drop_null().to_pylist()), "<f2").reshape(-1, width)
    return values


def taken(table: pa.Table, rows: IntArray) -> pa.Table:
    """`table.take(rows)`. Rows of answers are wide, and often in place already."""
    return table if np.array_equal(rows, np.arange(len(table))) else table.take(rows)


def table_of(columns: Mapping[str, Any], schema: pa.Schema) -> pa.Table:
    """The columns that a schema names, in its order and of its types. Any that is not given is empty."""
    empty = pa.nulls(len(next(iter(columns.values()))))
    return pa.table([columns.get(name, empty) for name in schema.names], names=schema.names).cast(schema)


def columns_of(table: pa.Table) -> dict[str, Any]:
    return dict(zip(table.column_names, table.columns, strict=True))


def matrix(column: pa.ChunkedArray) -> FloatArray:
    """A column of equally long lists as (rows, length)."""
    values = pc.list_flatten(column).to_numpy()
    return values.reshape(len(column), len(values) // max(len(column), 1))
