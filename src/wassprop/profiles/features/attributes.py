"""Features from the accounts file: numbers, dates, categories, and the gaps in each."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.columns import as_numbers
from wassprop.history.accounts import Accounts
from wassprop.history.codes import Index, commonest, text_codes
from wassprop.learning.cross_fitting import FOLDS
from wassprop.profiles.features.columns import Columns, Group, Part
from wassprop.profiles.features.lookup import Entries, FoldSums
from wassprop.profiles.features.screening import cross_fitted_ridge, evidence
from wassprop.profiles.features.target_encoding import UNIT
from wassprop.threads import in_parallel, one_blas_thread

FEWEST_AMOUNTS = 3
"""An account with so many amounts shows something of what its attributes mean."""

_LEVELS = np.linspace(0, 1, 21)
# Numbers are held within this size, so that their differences and ratios stay finite.
_VAST = 1e150
# Of more attributes than the first number, the networks read a pool of all, and at most the second number singly.
_MOST_UNPOOLED, _MOST_SINGLE = 100, 48
# In standard errors: of the targets, or of what the pool leaves of them. The networks would overfit weaker attributes.
_CLEAR_EVIDENCE = (7.0, 4.5)

Term = tuple[int, IntArray | int, FloatArray | float]
"""An attribute in a linear model: its number of columns, the one that each account fills, and the value there."""


@dataclass(frozen=True)
class NumberEncoder:
    """A number or a date, as its rank and its size."""

    column: str
    quantiles: FloatArray
    date: bool

    def encode(self, table: pa.Table, fold: IntArray) -> Part:
        numbers, knots = _bounded(_values(table, self.column)), self.quantiles
        size = np.arcsinh((numbers - knots[10]) / (spread if (spread := knots[18] - knots[2]) > 1 / _VAST else 1))
        group = Group.DATES if self.date else Group.ATTRIBUTES
        names = [f"{self.column}_{name}" for name in ("rank", "size", "gap")]
        columns = np.column_stack([self._rank(numbers), size, np.isnan(numbers)])
        return group, names, np.nan_to_num(columns, posinf=0, neginf=0)

    def term(self, table: pa.Table) -> Term:
        """The rank, with a variance of 1."""
        return 1, 0, np.sqrt(12) * self._rank(_bounded(_values(table, self.column)))

    def _rank(self, numbers: FloatArray) -> FloatArray:
        """From -0.5 to 0.5, and 0 for a gap."""
        knots = self.quantiles
        rank = (np.interp(numbers, knots, _LEVELS) + np.interp(-numbers, -knots[::-1], _LEVELS[::-1])) / 2
        return np.nan_to_num(rank - 0.5)


@dataclass(frozen=True)
class CategoryEncoder:
    """A category, as one of its commonest values and as the mean targets of other folds' accounts that share it."""

    column: str
    common: Index
    encoding: FoldSums
    prior_weight: float = 3  # of the overall mean, in accounts

    def encode(self, table: pa.Table, fold: IntArray) -> Part:
        codes = text_codes(_values(table, self.column))
        sums = self.encoding(self.encoding.keys.find(codes), fold)
        count = sums[:, :1]
        chosen = self.common.find(codes)[:, None] == np.arange(len(self.common))
        return (
            Group.ATTRIBUTES,
            self.column,
            np.hstack([chosen, sums[:, 1:] / (count + self.prior_weight), 1 / (1 + count)]),
        )

    def term(self, table: pa.Table) -> Term:
        """One column for each common value, after one for all others."""
        return len(self.common) + 1, self.common.find(text_codes(_values(table, self.column))) + 1, 1.0


Single = NumberEncoder | CategoryEncoder


@dataclass(frozen=True)
class PoolEncoder:
    """Many attributes as a few numbers: the targets that a ridge regression on the other folds predicts from them."""

    members: tuple[Single, ...]
    slopes: FloatArray  # (columns of the design, folds, targets)
    intercepts: FloatArray

    def encode(self, table: pa.Table, fold: IntArray) -> Part:
        products = _design(self.members, table) @ self.slopes.reshape(len(self.slopes), -1)
        by_fold = products.reshape(len(table), *self.intercepts.shape) + self.intercepts
        return Group.ATTRIBUTES, "attribute_pool", by_fold[np.arange(len(table)), fold]


Attribute = Single | PoolEncoder


def _values(table: pa.Table, column: str) -> pa.ChunkedArray:
    """An attribute that the accounts lack is a gap."""
    return table[column] if table.schema.get_field_index(column) >= 0 else pa.chunked_array([pa.nulls(len(table))])


def _bounded(values: pa.ChunkedArray) -> FloatArray:
    return np.clip(as_numbers(values), -_VAST, _VAST)


def fit_attributes(
    accounts: Accounts, fold: IntArray, lends: BoolArray, teaches: BoolArray, targets: FloatArray
) -> tuple[Attribute, ...]:
    """The encoders of the attributes, which learn from the `targets` of the accounts that `lends` marks.

    Many attributes need every example to be had, and learn from the wider group that `teaches` marks.
    """
    table = accounts.table
    names = [name for name in table.column_names if name.startswith("attribute_") and name not in accounts.shares]
    names = [name for name in names if table[name].null_count < len(table)]
    among = teaches if len(names) > _MOST_UNPOOLED else lends
    fold, targets = fold[among], targets[among]
    targets = targets - targets.sum(axis=0) / max(len(targets), 1)
    each = tuple(_encoder(name, table[name], among, fold, targets) for name in names)
    if len(each) <= _MOST_UNPOOLED or not among.any():
        return each[:_MOST_UNPOOLED]
    return _pooled(each, table.filter(among), fold, targets)


def _pooled(each: tuple[Single, ...], table: pa.Table, fold: IntArray, targets: FloatArray) -> tuple[Attribute, ...]:
    """The attributes that clearly tell, and a pool of all."""
    with one_blas_thread():  # its rounding depends on its threads
        pool = PoolEncoder(each, *cross_fitted_ridge(_design(each, table), targets, fold))
    both = np.hstack([targets, targets - pool.encode(table, fold)[2]])
    found = np.array(in_parallel(lambda item: evidence(_clues(item, table, fold), both), each))
    merit = (found / np.repeat(_CLEAR_EVIDENCE, targets.shape[1])).max(axis=1)
    return *(each[at] for at in np.sort(np.argsort(-merit, kind="stable")[:_MOST_SINGLE]) if merit[at] > 1), pool


def _encoder(name: str, values: pa.ChunkedArray, lends: BoolArray, fold: IntArray, targets: FloatArray) -> Single:
    """`fold` and the centered `targets` are those of the accounts that lend."""
    if pa.types.is_floating(values.type) or pa.types.is_timestamp(values.type):
        return NumberEncoder(name, np.nanquantile(_bounded(values), _LEVELS), pa.types.is_timestamp(values.type))
    codes = text_codes(values.filter(lends))
    keys, key = np.unique(codes, return_inverse=True)
    cells, cell = np.unique(key * FOLDS + fold, return_inverse=True)
    terms = np.round(UNIT * np.column_stack([np.ones(len(targets)), targets]))
    sums = np.column_stack([np.bincount(cell, column, len(cells)) for column in terms.T]).astype(float)
    encoding = Entries(Index(keys), cells // FOLDS, cells % FOLDS, sums).lookup(UNIT)
    return CategoryEncoder(name, commonest(codes, least=3), encoding)


def _clues(item: Single, table: pa.Table, fold: IntArray) -> FloatArray:
    """An attribute's features. A number may also tell by being far from the middle."""
    _, _, features = item.encode(table, fold)
    return np.hstack([features, features[:, :1] ** 2] if isinstance(item, NumberEncoder) else [features], dtype=float)


def _design(members: tuple[Single, ...], table: pa.Table) -> sparse.csr_array:
    """The members' terms, side by side."""
    shape, start = (len(members), len(table)), 0
    columns, values = np.empty(shape, dtype=np.int32), np.empty(shape, dtype=np.float32)
    for at, member in enumerate(members):
        width, column, values[at] = member.term(table)
        columns[at], start = start + column, start + width
    starts = np.arange(len(table) + 1) * len(members)
    return sparse.csr_array((values.T.ravel(), columns.T.ravel(), starts), shape=(len(table), start))


def encode_attributes(attributes: tuple[Attribute, ...], accounts: Accounts, fold: IntArray) -> Columns:
    return Columns.of(len(accounts), [item.encode(accounts.table, fold) for item in attributes])
