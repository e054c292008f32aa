"""A block of whole accounts: their keys and attributes, their payments, and their amounts on a model's scale."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.engines.blocks import Block
from wassprop.errors import WasspropError
from wassprop.history.codes import Index, text_codes
from wassprop.history.payments import Payments, account_codes
from wassprop.lazy import lazy
from wassprop.transport.amounts import Amounts
from wassprop.transport.scale import Scale

_KEY = pa.schema({"account": pa.string(), "currency": pa.string(), "key_hash": pa.int64()})


@dataclass(frozen=True)
class Accounts:
    """`table` has the key and the attributes of each account of the `payments`."""

    scale: Scale
    table: pa.Table
    payments: Payments
    shares: tuple[str, ...] = ()  # the attributes that hold a histogram, where there are no amounts

    @classmethod
    def of(cls, block: Block, scale: Scale, shares: tuple[str, ...] = ()) -> "Accounts":
        payments, listed = Payments.of(block.rows), block.attributes
        table = block.rows.select(_KEY.names).take(payments.starts).cast(_KEY)
        if listed is None:
            return cls(scale, table, payments, shares)
        new = listed.select(_KEY.names).filter(pc.invert(pc.is_in(listed["account"], table["account"])))
        table = pa.concat_tables([table, new.cast(_KEY)]).sort_by([("account", "ascending"), ("currency", "ascending")])
        attributes = listed.drop_columns(_KEY.names).take(pc.index_in(table["account"], listed["account"]))
        table = pa.table([*table.columns, *attributes.columns], [*table.column_names, *attributes.column_names])
        return cls(scale, table, payments.aligned(*account_codes(table)) if len(new) else payments, shares)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, chosen: IntArray | slice) -> "Accounts":
        table = self.table[chosen] if isinstance(chosen, slice) else self.table.take(chosen)
        return replace(self, table=table, payments=self.payments.of_accounts(chosen))

    def hidden(self) -> "Accounts":
        """The same accounts with every amount hidden."""
        return replace(self, payments=self.payments.hiding())

    def parts(self, rows: int) -> list[slice]:
        """Consecutive accounts with at most about this many rows, an account counting as several.

        Parts are of one size and, unless all is little work, of an even number, so that cores finish together.
        """
        ends = np.cumsum(self.n_rows + 8)
        count = 2 * math.ceil(ends[-1] / (2 * rows)) if ends[-1] > rows / 4 else 1
        edges = np.unique(np.searchsorted(ends, np.linspace(0, ends[-1], count + 1), side="right"))
        return [slice(start, stop) for start, stop in pairwise(edges)]

    @property
    def n_rows(self) -> IntArray:
        return self.payments.counts

    @property
    def owner(self) -> IntArray:
        return self.payments.owner

    @lazy
    def key_hash(self) -> IntArray:
        return self.table["key_hash"].to_numpy()

    @lazy
    def currency(self) -> IntArray:
        return currency_positions(self.scale, self.payments) if self.scale.money else np.zeros(len(self), dtype=np.intp)

    @lazy
    def amount(self) -> FloatArray:
        """Each row's amount: NaN if it is hidden, or in a currency that the scale lacks."""
        return np.where(self.currency[self.owner] >= 0, self.payments.amount, np.nan)

    @lazy
    def amounts(self) -> Amounts:
        return Amounts.of(self.owner, self.amount, len(self))

    @lazy
    def cdf(self) -> FloatArray:
        """Each account's own CDF, zero for one that has none."""
        if not self.shares:
            return self.scale.cdf(self.amounts, self.currency)
        totals = np.cumsum(self._histograms, axis=1)
        return totals[:, :-1] / np.where(totals[:, -1:] > 0, totals[:, -1:], 1)

    def has_profile(self, min_amounts: int) -> BoolArray:
        """Which accounts have at least this many amounts, or a histogram."""
        return self._histograms.sum(axis=1) > 0 if self.shares else self.amounts.counts >= min_amounts

    @lazy
    def _histograms(self) -> FloatArray:
        counts = np.column_stack([self.table[name].cast(pa.float64()).to_numpy() for name in self.shares])
        empty = np.isnan(counts)
        faulty = (empty.any(axis=1) & ~empty.all(axis=1)) | (counts < 0).any(axis=1)
        if faulty.any():
            raise WasspropError(
                f'the shares of account "{self.table["account"][int(faulty.argmax())]}" are negative or partly empty.',
                "Write 0 for a class without payments, and leave all of them empty for a hidden account.",
            )
        return np.nan_to_num(counts)


def currency_positions(scale: Scale, payments: Payments) -> IntArray:
    """Each account's position among the scale's currencies, or -1."""
    return Index(text_codes(pa.array(scale.currencies))).find(payments.currency)
