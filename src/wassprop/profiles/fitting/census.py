"""How many rows and amounts each account has, and which few have so many that they would set the scale for all."""

from dataclasses import dataclass

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, IntArray
from wassprop.engines.engine import Frame
from wassprop.engines.ledger import Ledger

LARGEST_HISTORY = 1_000_000
"""A history of more rows is vast."""

# A giant has over a quarter as many amounts as all smaller accounts of its currency together, and 20 times their mean.
_GIANT_SHARE, _GIANT_FACTOR = 0.25, 20
# Fewer of those smaller accounts, or of their amounts, could not set a scale by themselves.
_FEWEST_ACCOUNTS, _FEWEST_AMOUNTS = 10, 100


@dataclass(frozen=True)
class Census:
    """`units` has a row for each account and currency. The arrays count those that are alike, most amounts first."""

    units: Frame
    currency: np.ndarray
    amounts: IntArray  # of each
    vast: BoolArray
    accounts: IntArray
    rows: IntArray  # of all together

    @classmethod
    def of(cls, ledger: Ledger, min_amounts: int, shares: tuple[str, ...]) -> "Census":
        """A histogram counts as `min_amounts` amounts."""
        key, none = ("account", "currency", "key_hash"), nw.lit(0, nw.Int64)
        if shares:
            assert ledger.attributes is not None
            filled = (~nw.col(shares[0]).is_null()).cast(nw.Int64)
            units = ledger.attributes.select(*key, rows=none, amounts=filled * min_amounts)
        else:
            units = ledger.rows.group_by(*key).agg(rows=nw.len(), amounts=nw.col("amount").count())
            units = units.select(*key, nw.col("rows", "amounts").cast(nw.Int64))
            if ledger.attributes is not None:
                new = ledger.attributes.select(*key).join(units, on="account", how="anti")
                units = nw.concat([units, new.with_columns(rows=none, amounts=none)])
        units = ledger.cache(units)
        alike = units.with_columns(vast=nw.col("rows") > LARGEST_HISTORY).group_by("currency", "amounts", "vast")
        counts = alike.agg(accounts=nw.len(), rows=nw.col("rows").sum().cast(nw.Int64))
        table = ledger.collect(counts.sort("amounts", "vast", descending=True))
        return cls(units, **{name: table[name].to_numpy() for name in table.column_names})

    def giants(self, ledger: Ledger) -> pa.Table | None:
        """Each giant's `account` and `currency`, and the `weight` that makes it count like the busiest of the rest."""
        limits = []
        for currency in np.unique(self.currency[self.amounts > 0]):
            among = (self.currency == currency) & (self.amounts > 0)
            if most := _most_ordinary(self.amounts[among], self.accounts[among]):
                limits.append({"currency": currency, "most": most})
        if not limits:
            return None
        units = self.units.join(ledger.lazy(pa.Table.from_pylist(limits)), on="currency")
        giants = units.filter(nw.col("amounts") > nw.col("most"))
        return ledger.collect(giants.select("account", "currency", weight=nw.col("most") / nw.col("amounts")))


def _most_ordinary(amounts: IntArray, accounts: IntArray) -> int | None:
    """The most amounts that any account below the giants has, or None without giants. `amounts` descend."""
    smaller, theirs = (values.sum() - np.cumsum(values) for values in (accounts, accounts * amounts))
    giant = (amounts > _GIANT_SHARE * theirs) & (amounts * smaller > _GIANT_FACTOR * theirs)
    giant &= (smaller >= _FEWEST_ACCOUNTS) & (theirs >= _FEWEST_AMOUNTS)
    return int(amounts[np.flatnonzero(giant)[-1] + 1]) if giant.any() else None
