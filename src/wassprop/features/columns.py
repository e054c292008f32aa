"""A matrix of features whose columns know the group that they belong to."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray


class Group(StrEnum):
    """What a feature is made from. Only `OWN` reads the account's amounts, and only those that are visible."""

    ACTIVITY = "activity and repeats"
    TIMING = "timing"
    CATEGORIES = "channels and contexts"
    COUNTERPARTIES = "what others pay its counterparties"
    INCOMING = "incoming payments"
    ATTRIBUTES = "attributes"
    DATES = "dates among the attributes"
    OWN = "its own visible amounts"


Part = tuple[Group, FloatArray | IntArray | BoolArray]


@dataclass(frozen=True)
class Columns:
    values: FloatArray
    groups: tuple[Group, ...]

    @classmethod
    def of(cls, n: int, parts: list[Part]) -> "Columns":
        """From parts that are each (n,) or (n, d)."""
        blocks = [block[:, None] if block.ndim == 1 else block for _, block in parts]
        groups = tuple(group for (group, _), block in zip(parts, blocks, strict=True) for _ in range(block.shape[1]))
        return cls(np.concatenate([np.empty((n, 0)), *blocks], axis=1, dtype=np.float32), groups)

    @classmethod
    def joined(cls, *parts: "Columns") -> "Columns":
        return cls(np.hstack([part.values for part in parts]), tuple(group for part in parts for group in part.groups))

    def __getitem__(self, rows: IntArray | BoolArray) -> "Columns":
        return Columns(self.values.take(rows, axis=0) if rows.dtype != bool else self.values[rows], self.groups)

    def __add__(self, other: "Columns") -> "Columns":
        return Columns.joined(self, other)

    def among(self, *groups: Group) -> BoolArray:
        return np.array([group in groups for group in self.groups], dtype=bool)
