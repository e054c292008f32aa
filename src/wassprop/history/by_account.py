"""Tables that are sorted by account. Of a stored one, only the parts that are asked for are read."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wassprop.columns import table_of
from wassprop.lazy import lazy

Opener = Callable[[], Any]
"""Gives a Parquet file, open for one thread to read."""

_GROUPS_KEPT, _FEW_KEYS = 64, 100


@dataclass(frozen=True)
class InMemory:
    rows: pa.Table

    @property
    def schema(self) -> pa.Schema:
        return self.rows.schema

    def __len__(self) -> int:
        return len(self.rows)

    def of(self, accounts: pa.Array, columns: Sequence[str] | None = None) -> pa.Table:
        return _only(self.read(columns or self.schema.names), accounts)

    def read(self, columns: Sequence[str]) -> pa.Table:
        return self.rows.select(columns)


class ByAccount:
    """The Parquet `files` hold different columns of the same rows, in the same row groups.

    `stored_as` gives the name of a column that is stored under another. One that no file has is empty throughout.
    """

    def __init__(self, files: Sequence[Opener], schema: pa.Schema, stored_as: Mapping[str, str]) -> None:
        self.schema, self._files, self._stored_as = schema, files, stored_as
        self._footers = [pq.read_metadata(file()) for file in files]
        self._kept_groups = lru_cache(_GROUPS_KEPT)(self._read_groups)

    def __reduce__(self) -> tuple[Any, ...]:
        return ByAccount, (self._files, self.schema, self._stored_as)

    def __len__(self) -> int:
        return self._footers[0].num_rows

    def of(self, accounts: pa.Array, columns: Sequence[str] | None = None) -> pa.Table:
        """The rows of these accounts, in order."""
        names, keys = tuple(columns or self.schema.names), sorted(accounts.to_pylist())
        groups = tuple(
            group
            for group, span in enumerate(self._spans)
            if (first := bisect_left(keys, span[0]) if span else 0) < len(keys) and (not span or keys[first] <= span[1])
        )
        # A service asks for a few accounts again and again, whereas a large file needs each group once.
        return _only((self._kept_groups if len(keys) <= _FEW_KEYS else self._read_groups)(groups, names), accounts)

    def read(self, columns: Sequence[str]) -> pa.Table:
        """Some columns of every row."""
        return self._read_groups(tuple(range(len(self._spans))), tuple(columns))

    @lazy
    def _spans(self) -> list[tuple[str, str] | None]:
        """The first and last account of each row group. Parquet keeps no range for very long keys."""
        footer = self._footers[0]
        column = [footer.schema.column(at).path for at in range(footer.num_columns)].index("account")
        spans = (footer.row_group(group).column(column).statistics for group in range(footer.num_row_groups))
        return [(span.min, span.max) if span and span.has_min_max else None for span in spans]

    def _read_groups(self, groups: tuple[int, ...], names: tuple[str, ...]) -> pa.Table:
        wanted = {self._stored_as.get(name, name): name for name in names}
        found: dict[str, pa.ChunkedArray] = {}
        for file, footer in zip(self._files, self._footers, strict=True):
            reader = pq.ParquetFile(file(), metadata=footer, pre_buffer=True)
            if stored := [name for name in reader.schema_arrow.names if name in wanted]:
                table = reader.read_row_groups(groups, stored, use_threads=False)
                found |= {wanted[name]: table[name] for name in stored}
        return table_of(found, pa.schema([self.schema.field(name) for name in names]))


def _only(table: pa.Table, accounts: pa.Array) -> pa.Table:
    wanted = pc.is_in(table["account"], accounts)
    return table if pc.all(wanted).as_py() else table.filter(wanted)
