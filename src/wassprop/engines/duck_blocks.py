"""Blocks from DuckDB: ranges of keys, one for each core at a time."""

import math
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from wassprop.engines import blocks
from wassprop.engines.blocks import Block, BlockFunction, JoinedFunction, Lookup
from wassprop.engines.engine import Engine, Frame
from wassprop.engines.kinds import FrameKind
from wassprop.engines.output import Collector, Output
from wassprop.threads import stream

_MOST_SCANS, _COPIES = 24, 4
_FEW_ROWS = 2_000

Unsorted = tuple[pa.Table, pa.Table | None]


@dataclass(frozen=True)
class DuckDBBlocks:
    """`copy` stores a frame for the span of a `with`. Each core works on a block, up to `most_at_once`."""

    engine: Engine
    copy: Callable[[Frame], AbstractContextManager[Frame]]
    rows: Frame
    attributes: Frame | None
    kind: FrameKind
    bytes_kept: int
    most_at_once: int | None

    def map(self, function: BlockFunction, schemas: Mapping[str, pa.Schema]) -> dict[str, Output]:
        collector = Collector(schemas, self.bytes_kept)
        with closing(self._all()) as unsorted:
            stream(lambda tables: function(Block.of(*tables)), unsorted, collector.add, self.most_at_once)
        return dict(collector.outputs(self.kind))

    def map_joined(
        self, function: JoinedFunction, lookups: Mapping[str, Lookup], schemas: Mapping[str, pa.Schema]
    ) -> dict[str, Output]:
        def joined(block: Block) -> Mapping[str, pa.Table]:
            keys = block.keys()
            return function(block, {name: lookup.of(keys) for name, lookup in lookups.items()})

        return self.map(joined, schemas)

    def _all(self) -> Generator[Unsorted, None, None]:
        rows, attributes = self.rows, self.attributes
        few = min(blocks.BLOCK_ROWS, blocks.BLOCK_ACCOUNTS, _FEW_ROWS)
        first = self._collect(rows.head(few), attributes and attributes.head(few))
        if (size := sum(len(table or ()) for table in first)) >= few:
            yield from self._within(rows, attributes, _key_ranges(rows, attributes))
        elif size:
            yield first

    def _collect(self, rows: Frame, attributes: Frame | None) -> Unsorted:
        return self.engine.collect(rows), None if attributes is None else self.engine.collect(attributes)

    def _within(self, rows: Frame, attributes: Frame | None, ranges: list[tuple[str, str]]) -> Iterator[Unsorted]:
        """Each range of keys costs a scan of the rows, so many ranges are served from copies of a part at a time."""
        step = 1 if len(ranges) <= _MOST_SCANS else math.ceil(len(ranges) / _COPIES)
        for start in range(0, len(ranges), step):
            group = ranges[start : start + step]
            keys = nw.col("account").is_between(nw.lit(group[0][0]), nw.lit(group[-1][1]))
            listed = None if attributes is None else attributes.filter(keys)
            if len(group) == 1:
                yield self._collect(rows.filter(keys), listed)
                continue
            with self.copy(rows.filter(keys)) as copy:
                yield from self._within(copy, listed, group)


def _key_ranges(rows: Frame, attributes: Frame | None) -> list[tuple[str, str]]:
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
