"""Blocks on Spark: buckets of keys, each handed to a function on an executor."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from wassprop.engines import blocks
from wassprop.engines.blocks import Block, BlockFunction, JoinedFunction, Lookup
from wassprop.engines.engine import Engine, Frame
from wassprop.engines.kinds import FrameKind, spark_frame
from wassprop.engines.output import Output
from wassprop.engines.spark_output import packed, unpacked
from wassprop.engines.spark_session import Session, without_pandas

# Blocks are drawn by hash, so their sizes vary: aim below the limits.
_FILL = 0.9
# A row's place in its block's table, which orders the rows of one account as on DuckDB.
_PLACE = pa.field("_place", pa.int64())
_ROWS_PER_PIECE = 16_384
_KEYS_AT_ONCE = 32_768
# Spark takes one table from a function and gives it two, so any number of them travel as bytes.
_PIECES = pa.schema({"name": pa.string(), "packed": pa.binary()})
_JOINED = _PIECES.append(pa.field("block", pa.int64()))


@dataclass(frozen=True)
class SparkBlocks:
    engine: Engine
    session: Session
    rows: Frame
    attributes: Frame | None
    kind: FrameKind

    def map(self, function: BlockFunction, schemas: Mapping[str, pa.Schema]) -> dict[str, Output]:
        return self.map_joined(lambda block, _: function(block), {}, schemas)

    def map_joined(
        self, function: JoinedFunction, lookups: Mapping[str, Lookup], schemas: Mapping[str, pa.Schema]
    ) -> dict[str, Output]:
        pieces, _ = self.session.storage.computed(self._pieces(function, lookups, list(schemas)))
        try:
            return {name: self._output(pieces.filter(pieces.name == name), schema) for name, schema in schemas.items()}
        finally:
            self.session.storage.release(pieces)

    def _pieces(self, function: JoinedFunction, lookups: Mapping[str, Lookup], names: list[str]) -> Any:
        sides = [frame.to_native() for frame in (self.rows, self.attributes) if frame is not None]
        accounts = sum(side.select(functions.approx_count_distinct("account")).first()[0] for side in sides)
        count = math.ceil(max(sides[0].count() / blocks.BLOCK_ROWS, accounts / blocks.BLOCK_ACCOUNTS, 1) / _FILL)
        # Not by the key's own hash: a sample taken by that would fill only some of the blocks.
        bucket = functions.pmod(functions.xxhash64("account"), functions.lit(count))
        rows, *others = sides = [side.toDF(*side.columns).withColumn("block", bucket) for side in sides]
        if any(map(len, lookups.values())):
            keys = reduce(_stacked, (side.select("account", "block") for side in sides)).distinct().toArrow()
            others.append(self.session.send(_looked_up(lookups, keys.sort_by("account")), _JOINED))
        listed = None if self.attributes is None else self.attributes.columns
        empty = {name: lookup.schema.empty_table() for name, lookup in lookups.items()}

        def apply(rows: pa.Table, rest: pa.Table) -> pa.Table:
            attributes = rest.select(listed).filter(rest["account"].is_valid()) if listed else None
            tables = function(Block.of(rows.drop_columns("block"), attributes), _joined(rest, empty))
            placed = {name: tables[name].append_column(_PLACE, [np.arange(len(tables[name]))]) for name in names}
            pieces = [(name, packed(batch)) for name in names for batch in placed[name].to_batches(_ROWS_PER_PIECE)]
            return pa.Table.from_pylist([{"name": name, "packed": piece} for name, piece in pieces], _PIECES)

        rest = reduce(_stacked, others, spark_frame(self.session.spark, _JOINED.empty_table()))
        left, right = (side.repartition(count, "block").groupBy("block") for side in (rows, rest))
        with without_pandas():
            return left.cogroup(right).applyInArrow(apply, from_arrow_schema(_PIECES))

    def _output(self, pieces: Any, schema: pa.Schema) -> Output:
        result = from_arrow_schema(schema.append(_PLACE), prefer_timestamp_ntz=True)
        carried = to_arrow_schema(result)

        def unpack(batches: Any) -> Any:
            for batch in batches:
                for piece in batch["packed"]:
                    yield from unpacked(piece.as_buffer()).cast(carried).to_batches()

        with without_pandas():
            table = nw.from_native(pieces.mapInArrow(unpack, result))
        return self.engine.keep(table, schema, ["account", _PLACE.name], self.kind)


def _stacked(above: Any, below: Any) -> Any:
    return above.unionByName(below, allowMissingColumns=True)


def _looked_up(lookups: Mapping[str, Lookup], keys: pa.Table) -> Iterator[pa.Table]:
    """The rows of these accounts, in pieces for their blocks. The keys ascend, so each lookup is read through once."""
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        accounts, homes = (column.combine_chunks() for column in keys.slice(start, _KEYS_AT_ONCE).columns)
        for name, lookup in lookups.items():
            rows = lookup.of(accounts)
            block = homes.take(pc.index_in(rows["account"], accounts)).to_numpy()
            rows = rows.take(np.argsort(block, kind="stable"))
            numbers, sizes = np.unique(block, return_counts=True)
            parts = map(rows.slice, np.cumsum(sizes) - sizes, sizes)
            yield pa.table([[name] * len(sizes), [packed(part, "zstd") for part in parts], numbers], schema=_JOINED)


def _joined(pieces: pa.Table, empty: Mapping[str, pa.Table]) -> dict[str, pa.Table]:
    """One piece has all the rows of an account, and the sort keeps their order."""
    parts = {name: [table] for name, table in empty.items()}
    for piece in pieces.select(_PIECES.names).drop_null().to_pylist():
        parts[piece["name"]].append(unpacked(piece["packed"]))
    return {name: pa.concat_tables(tables).sort_by("account") for name, tables in parts.items()}
