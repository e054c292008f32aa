"""Blocks of whole accounts, in an order that depends on nothing but their content."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import IntArray
from wassprop.engines.output import Output

BLOCK_ROWS = 250_000
BLOCK_ACCOUNTS = 25_000

_TEXT = (pa.string(), pa.large_string())
_LEADING = ("account", "currency", "time", "counterparty", "channel")


@dataclass(frozen=True)
class Block:
    """Whole accounts: all of their rows and their attributes, both sorted by key.

    Text in `rows` is `coded`, so that whatever is done with a value is done once however often it repeats.
    """

    rows: pa.Table
    attributes: pa.Table | None

    @classmethod
    def of(cls, rows: pa.Table, attributes: pa.Table | None) -> "Block":
        """Sort rows by account, currency and time. Ties fall to content, so the order of the input cannot matter."""
        rows = with_coded_text(rows)
        return cls(rows.take(_order(rows)), None if attributes is None else attributes.sort_by("account"))

    def keys(self) -> pa.Array:
        """Its accounts, each once."""
        keys = [self.rows["account"].combine_chunks().dictionary]
        return pa.chunked_array(
            keys + (self.attributes["account"].cast(pa.string()).chunks if self.attributes else [])
        ).unique()


BlockFunction = Callable[[Block], Mapping[str, pa.Table]]
JoinedFunction = Callable[[Block, dict[str, pa.Table]], Mapping[str, pa.Table]]


class Lookup(Protocol):
    """A table on this machine, whose rows are fetched by account."""

    @property
    def schema(self) -> pa.Schema: ...

    def __len__(self) -> int: ...

    def of(self, accounts: pa.Array) -> pa.Table:
        """The rows of these accounts, in order of account."""


class Blocks(Protocol):
    """The blocks of a ledger."""

    def map(self, function: BlockFunction, schemas: Mapping[str, pa.Schema]) -> dict[str, Output]:
        """The named tables that a function makes of each block, in order of key. They outlive the ledger.

        On Spark the function runs on the executors, and its tables stay there if a Spark DataFrame went in.
        """

    def map_joined(
        self, function: JoinedFunction, lookups: Mapping[str, Lookup], schemas: Mapping[str, pa.Schema]
    ) -> dict[str, Output]:
        """As `map`. The function also gets each lookup's rows for the block's accounts, and no others travel."""


def coded(texts: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray:
    """Texts as positions among their distinct values, which ascend."""
    seen = pa.chunked_array(pc.dictionary_encode(texts.cast(pa.string()))).combine_chunks()
    order = pc.sort_indices(seen.dictionary).to_numpy()
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return pa.DictionaryArray.from_arrays(pa.array(places).take(seen.indices), seen.dictionary.take(order), safe=False)


def with_coded_text(rows: pa.Table) -> pa.Table:
    columns = [coded(column) if column.type in _TEXT else column.combine_chunks() for column in rows.columns]
    return pa.table(columns, names=rows.column_names)


def with_plain_text(rows: pa.Table) -> pa.Table:
    columns = [column.cast(pa.string()) if pa.types.is_dictionary(column.type) else column for column in rows.columns]
    return pa.table(columns, names=rows.column_names)


def codes_of(column: pa.ChunkedArray) -> IntArray:
    """The positions of a `coded` column, and -1 for a gap."""
    indices = pa.chunked_array([chunk.indices for chunk in column.chunks], pa.int32())
    return (indices.fill_null(-1) if indices.null_count else indices).to_numpy()


def _order(rows: pa.Table) -> IntArray:
    """One sort of numbers settles most rows, and is many times quicker than a sort by every column."""
    currency, time = codes_of(rows["currency"]), rows["time"].cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy()
    age = time - np.fmin.reduce(time, initial=np.inf)
    moment = np.nan_to_num(age / (2 * np.fmax.reduce(age, initial=1)), nan=0.75)
    rough = codes_of(rows["account"]) * (currency.max(initial=0) + 1.0) + currency + moment
    order = np.argsort(rough)
    repeats = np.diff(rough[order], prepend=np.nan, append=np.nan) == 0
    tied = np.flatnonzero(repeats[1:] | repeats[:-1])

    names = [*_LEADING, *(name for name in rows.column_names if name.startswith("context_")), "amount"]
    names += [name for name in ("id", "file", "row") if name in rows.column_names]
    ties = [column.combine_chunks() for column in rows.select(names).take(order[tied]).columns]
    keys = pa.record_batch([getattr(column, "indices", column) for column in ties], names=names)
    order[tied] = order[tied][pc.sort_indices(keys, [(name, "ascending") for name in names])]
    return order
