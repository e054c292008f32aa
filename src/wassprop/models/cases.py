"""Accounts as a model meets them, in one of three kinds."""

from dataclasses import dataclass, fields
from enum import StrEnum

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.features.accounts import Accounts
from wassprop.features.codes import names_of
from wassprop.features.columns import Columns
from wassprop.transport.amounts import Amounts


class Kind(StrEnum):
    BLANK = "blank"  # a long history without amounts
    SHORT = "short"  # some amounts, or only a few rows
    NEW = "new"  # no rows


@dataclass(frozen=True)
class Cases:
    """`own` holds the amounts that are visible, and `places` what the learner makes of the `features`."""

    names: pa.Array
    draw: IntArray
    currency: IntArray
    n_rows: IntArray
    own: Amounts
    features: Columns
    places: FloatArray

    @classmethod
    def of(cls, accounts: Accounts, n_rows: IntArray, own: Amounts, features: Columns, places: FloatArray) -> "Cases":
        return cls(names_of(accounts.table), accounts.draw, accounts.currency, n_rows, own, features, places)

    @classmethod
    def joined(cls, parts: list["Cases"]) -> "Cases":
        return cls(
            pa.concat_arrays([part.names for part in parts]),
            np.concatenate([part.draw for part in parts]),
            np.concatenate([part.currency for part in parts]),
            np.concatenate([part.n_rows for part in parts]),
            Amounts.joined([part.own for part in parts]),
            Columns(np.vstack([part.features.values for part in parts]), parts[0].features.groups),
            np.vstack([part.places for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.draw)

    def __getitem__(self, chosen: IntArray | BoolArray) -> "Cases":
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Cases(self.names.take(chosen), *(getattr(self, field.name)[chosen] for field in fields(self)[1:]))
