"""What a model knows of some accounts, as one of three cohorts."""

from dataclasses import dataclass, fields, replace
from enum import StrEnum

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.profiles.features.columns import Columns
from wassprop.transport.amounts import Amounts


class Cohort(StrEnum):
    BLANK = "blank"  # a long history without amounts
    SHORT = "short"  # some amounts, or only a few rows
    NEW = "new"  # no rows


@dataclass(frozen=True)
class Inputs:
    account: IntArray  # as in `Payments`
    key_hash: IntArray
    currency: IntArray
    fold: IntArray  # in which the account taught the profile learners, if it did
    n_rows: IntArray
    own: Amounts  # those that are visible
    features: Columns
    predicted: FloatArray  # the CDF that a learner predicts from the features; without a learner it has no columns
    traits: IntArray  # codes of its usual counterparties, usual categories and attributes; -1 for none

    @classmethod
    def joined(cls, parts: list["Inputs"]) -> "Inputs":
        return cls(
            np.concatenate([part.account for part in parts]),
            np.concatenate([part.key_hash for part in parts]),
            np.concatenate([part.currency for part in parts]),
            np.concatenate([part.fold for part in parts]),
            np.concatenate([part.n_rows for part in parts]),
            Amounts.joined([part.own for part in parts]),
            replace(parts[0].features, values=np.vstack([part.features.values for part in parts])),
            np.vstack([part.predicted for part in parts]),
            np.vstack([part.traits for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.key_hash)

    def __getitem__(self, chosen: IntArray | BoolArray) -> "Inputs":
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Inputs(*(getattr(self, field.name)[chosen] for field in fields(self)))
