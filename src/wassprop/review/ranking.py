"""Ranks from 0 to 100, which take all accounts and so are filled in after the blocks."""

from dataclasses import dataclass

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import FloatArray
from wassprop.columns import numbers
from wassprop.engines.engine import KEY_HASHES
from wassprop.engines.output import Output

DEVIATION, CHANGE = ("deviation", "deviation_rank"), ("_change_score", "change_rank")

_MOST_RANKED = 1_000_000


@dataclass(frozen=True)
class Ranking:
    """The sorted `values` of a column that a rank compares with: all of them, or about a million drawn by hash."""

    column: str
    rank: str
    values: FloatArray

    @classmethod
    def among(cls, profiles: Output, column: str, rank: str) -> "Ranking":
        count = profiles.query(lambda frame: frame.select(nw.col(column).count()))[0][0].as_py()
        drawn = nw.col("_key_hash") < int(KEY_HASHES * _MOST_RANKED / max(count, 1))
        found = profiles.query(lambda frame: frame.select(column, "_key_hash").drop_nulls().filter(drawn))
        return cls(column, rank, np.sort(found[column].to_numpy()))

    def fill(self, profiles: pa.Table) -> pa.Table:
        """Give each value without a rank the percentage of those that are no larger."""
        values = profiles[self.column].to_numpy()
        ranks = 100 * np.searchsorted(self.values, values, side="right") / (len(self.values) or np.nan)
        column = pc.coalesce(profiles[self.rank], numbers(np.where(np.isnan(values), np.nan, ranks)))
        return profiles.set_column(profiles.column_names.index(self.rank), self.rank, column)
