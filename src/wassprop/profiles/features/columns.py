"""A matrix of features whose columns each have a name and a group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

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


Part = tuple[Group, str | Sequence[str], FloatArray | IntArray | BoolArray]
"""A group, the name of each column, and (n,) or (n, d) values. One name for several columns is numbered."""


@dataclass(frozen=True)
class Columns:
    values: FloatArray
    groups: tuple[Group, ...]
    names: tuple[str, ...]

    @classmethod
    def of(cls, n: int, parts: Sequence[Part]) -> "Columns":
        blocks: list[NDArray[Any]] = [np.empty((n, 0))]
        groups: list[Group] = []
        names: list[str] = []
        for group, name, values in parts:
            blocks.append(block := values[:, None] if values.ndim == 1 else values)
            groups += [group] * block.shape[1]
            numbered = [f"{name}_{index}" for index in range(block.shape[1])] if values.ndim > 1 else [str(name)]
            names += numbered if isinstance(name, str) else name
        return cls(np.concatenate(blocks, axis=1, dtype=np.float32), tuple(groups), tuple(names))

    @classmethod
    def joined(cls, *parts: "Columns") -> "Columns":
        groups, names = (tuple(chain(*(getattr(part, field) for part in parts))) for field in ("groups", "names"))
        return cls(np.hstack([part.values for part in parts]), groups, names)

    def __getitem__(self, rows: IntArray | BoolArray) -> "Columns":
        return replace(self, values=self.values.take(rows, axis=0) if rows.dtype != bool else self.values[rows])

    def __add__(self, other: "Columns") -> "Columns":
        return Columns.joined(self, other)

    def averaged(self, averaging: sparse.csr_array) -> "Columns":
        return Columns(averaging @ self.values, self.groups, tuple(f"mean_{name}" for name in self.names))

    def names_in(self, *groups: Group) -> tuple[str, ...]:
        return tuple(name for name, group in zip(self.names, self.groups, strict=True) if group in groups)

    def named(self, names: tuple[str, ...]) -> FloatArray:
        """These columns in this order, so that a stored model is not confused by features that were added since."""
        if names == self.names:
            return self.values
        position = {name: index for index, name in enumerate(self.names)}
        return self.values.take(np.array([position[name] for name in names], dtype=np.intp), axis=1)
