"""Answers for a later file: the stored ones for accounts that a model knows, and new ones for the rest."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import FloatArray, IntArray
from wassprop.engines.blocks import Block
from wassprop.engines.engine import KEY_HASHES
from wassprop.engines.output import LocalOutput, Output
from wassprop.features.accounts import Accounts
from wassprop.features.codes import names_of, positions_in
from wassprop.model.answers import activity
from wassprop.model.columns import numbers, rearranged, table_of
from wassprop.model.model import Model

_MOST_RANKED = 1_000_000


@dataclass(frozen=True)
class Ranking:
    """The sorted deviations that `deviation_rank` compares with: all of them, or about a million drawn by hash."""

    deviations: FloatArray

    @classmethod
    def among(cls, work: Output) -> "Ranking":
        count = work.query(lambda frame: frame.select(nw.col("deviation").count()))[0][0].as_py()
        drawn = nw.col("_key_hash") < int(KEY_HASHES * _MOST_RANKED / max(count, 1))
        found = work.query(lambda frame: frame.select("deviation", "_key_hash").drop_nulls().filter(drawn))
        return cls(np.sort(found["deviation"].to_numpy()))

    def fill(self, work: pa.Table) -> pa.Table:
        """Give each deviation the percentage of those that are no larger."""
        deviations = work["deviation"].to_numpy()
        ranks = 100 * np.searchsorted(self.deviations, deviations, side="right") / (len(self.deviations) or np.nan)
        column = numbers(np.where(np.isnan(deviations), np.nan, ranks))
        return work.set_column(work.column_names.index("deviation_rank"), "deviation_rank", column)


@dataclass(frozen=True)
class Rescorer:
    model: Model
    known: pa.Table  # sorted by account

    @cached_property
    def schema(self) -> pa.Schema:
        """The model's columns, whether it knew the account, and the payments above each percentile."""
        names = self.model.settings.percentile_names if self.model.scale.money else []
        counts = [(("above_" + name, pa.int64()), ("expected_above_" + name, pa.float64())) for name in names]
        return pa.schema(
            [*self.model.work_schema, ("known", pa.bool_()), *(field for pair in counts for field in pair)]
        )

    def work(self, block: Block) -> pa.Table:
        model = self.model
        accounts = Accounts.of(block, model.scale, model.layout.shares)
        known = self._near(accounts.table["account"])
        places = self._places(accounts, known)
        stored, others = np.flatnonzero(places >= 0), np.flatnonzero(places < 0)
        parts = [_take(known, places[stored]), model.profiles(accounts[others])]
        table = rearranged(pa.concat_tables(parts), np.r_[stored, others])
        if model.scale.money:
            table = self._ranking.fill(table)
        columns = (
            dict(zip(table.column_names, table.columns, strict=True)) | activity(accounts) | {"known": places >= 0}
        )
        if model.scale.money:
            names = model.settings.percentile_names
            limits = np.column_stack([table[name].to_numpy() for name in names])
            above = np.where(np.isnan(limits), np.nan, accounts.amounts.above(limits))
            for name, level, counts in zip(names, model.settings.percentiles, above.T, strict=True):
                columns[f"above_{name}"] = numbers(counts)
                columns[f"expected_above_{name}"] = numbers(accounts.amounts.counts * (100 - level) / 100 + 0 * counts)
        return table_of(columns, self.schema)

    def _near(self, keys: pa.ChunkedArray) -> pa.Table:
        """The known rows from the first of these keys to the last, so that a small block costs little."""
        ends, known = pc.min_max(keys).as_py(), self.known["account"]
        return self.known[bisect_left(known, ends["min"], key=str) : bisect_right(known, ends["max"], key=str)]

    def _places(self, accounts: Accounts, known: pa.Table) -> IntArray:
        """Each account's row among the known ones, or -1. One that has no rows is known in whatever currency."""
        places = positions_in(names_of(accounts.table), names_of(known))
        if self.model.layout.has_currency and (idle := (places < 0) & (accounts.n_rows == 0)).any():
            keys = accounts.table["account"].filter(idle).cast(pa.string())
            places = places.copy()
            places[idle] = positions_in(keys, known["account"].combine_chunks())
        return places

    @cached_property
    def _ranking(self) -> Ranking:
        return Ranking.among(LocalOutput(self.known, pa.table))


def _take(table: pa.Table, places: IntArray) -> pa.Table:
    """`Table.take` would first join all chunks of a large table, however few rows are wanted."""
    if len(places) == len(table) and (np.diff(places) > 0).all():
        return table
    batches = table.to_batches()
    starts = np.cumsum([0, *map(len, batches)])
    batch = np.searchsorted(starts, places, side="right") - 1
    parts = [batches[index].take(places[batch == index] - starts[index]) for index in np.unique(batch)]
    return rearranged(pa.Table.from_batches(parts, table.schema), np.argsort(batch, kind="stable"))
