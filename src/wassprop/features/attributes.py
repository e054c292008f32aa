"""Features from the accounts file: numbers, dates, categories, and the gaps in each."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.features.accounts import Accounts
from wassprop.features.codes import as_numbers, as_text, common_values, positions_in, sorted_codes
from wassprop.features.columns import Columns, Group, Part
from wassprop.features.cross_fitting import FOLDS
from wassprop.features.lookup import Entries, Lookup
from wassprop.features.target_encoding import UNIT

_LEVELS = np.linspace(0, 1, 21)
# Numbers are held within this size, so that their differences and ratios stay finite.
_VAST = 1e150


@dataclass(frozen=True)
class NumberEncoder:
    """A number or a date, as its rank and its size."""

    column: str
    quantiles: FloatArray
    date: bool

    def encode(self, values: pa.ChunkedArray, fold: IntArray) -> Part:
        numbers, knots = _bounded(values), self.quantiles
        rank = (np.interp(numbers, knots, _LEVELS) + np.interp(-numbers, -knots[::-1], _LEVELS[::-1])) / 2
        size = np.arcsinh((numbers - knots[10]) / (spread if (spread := knots[18] - knots[2]) > 1 / _VAST else 1))
        group = Group.DATES if self.date else Group.ATTRIBUTES
        names = [f"{self.column}_{name}" for name in ("rank", "size", "gap")]
        return group, names, np.nan_to_num(np.column_stack([rank - 0.5, size, np.isnan(numbers)]), posinf=0, neginf=0)


@dataclass(frozen=True)
class CategoryEncoder:
    """A category, as one of its commonest values and as the mean targets of other folds' accounts that share it."""

    column: str
    common: pa.Array
    encoding: Lookup
    prior_weight: float = 3  # of the overall mean, in accounts

    def encode(self, values: pa.ChunkedArray, fold: IntArray) -> Part:
        sums = self.encoding(self.encoding.find(as_text(values)), fold)
        count = sums[:, :1]
        chosen = positions_in(as_text(values), self.common)[:, None] == np.arange(len(self.common))
        return (
            Group.ATTRIBUTES,
            self.column,
            np.hstack([chosen, sums[:, 1:] / (count + self.prior_weight), 1 / (1 + count)]),
        )


Attribute = NumberEncoder | CategoryEncoder


def _bounded(values: pa.ChunkedArray) -> FloatArray:
    return np.clip(as_numbers(values), -_VAST, _VAST)


def fit_attributes(accounts: Accounts, fold: IntArray, lends: BoolArray, targets: FloatArray) -> tuple[Attribute, ...]:
    """An encoder for each attribute. Categories are encoded by the `targets` of the accounts that `lends` marks."""
    lent = targets[lends]
    terms = np.round(UNIT * np.column_stack([np.ones(len(lent)), lent - lent.sum(axis=0) / max(len(lent), 1)]))
    attributes: list[Attribute] = []
    for name in accounts.table.column_names:
        values = accounts.table[name]
        if not name.startswith("attribute_") or name in accounts.shares or values.null_count == len(values):
            continue
        if pa.types.is_floating(values.type) or pa.types.is_timestamp(values.type):
            attributes.append(
                NumberEncoder(name, np.nanquantile(_bounded(values), _LEVELS), pa.types.is_timestamp(values.type))
            )
            continue
        keys, key = sorted_codes(as_text(values).filter(lends))
        cells, cell = np.unique(key * FOLDS + fold[lends], return_inverse=True)
        sums = np.column_stack([np.bincount(cell, column, len(cells)) for column in terms.T]).astype(float)
        encoding = Entries(keys, cells // FOLDS, cells % FOLDS, sums).lookup(UNIT)
        attributes.append(CategoryEncoder(name, common_values(values.filter(lends), least=3), encoding))
    return tuple(attributes)


def encode_attributes(attributes: tuple[Attribute, ...], accounts: Accounts, fold: IntArray) -> Columns:
    """An attribute that the accounts lack is a gap."""
    table = accounts.table
    gaps = pa.chunked_array([pa.nulls(len(table))])
    parts = [
        item.encode(table[item.column] if item.column in table.column_names else gaps, fold) for item in attributes
    ]
    return Columns.of(len(accounts), parts)
