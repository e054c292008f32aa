"""Staged rows counted in groups, in one pass. Most decisions about the whole input need no more."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw

from wassprop.engines.engine import Engine, Frame


@dataclass(frozen=True)
class RowGroup:
    """Rows that agree in all but the last four fields. `sign` is None where the amount is hidden."""

    file: int
    reason: str | None
    sign: int | None
    own: bool | None  # whether the account pays itself
    bare: bool  # whether it lacks what a payment has, as a subtotal does
    label: str | None
    currency: str
    unit: str
    count: int
    money: float | None  # without signs
    largest: float | None
    least_hash: int | None


def tally(engine: Engine, frame: Frame) -> list[RowGroup]:
    size = nw.col("size")
    sized = frame.with_columns(size=nw.col("amount").abs())
    groups = sized.group_by("file", "reason", "sign", "own", "bare", "label", "currency", "unit")
    table = engine.collect(
        groups.agg(count=nw.len(), money=size.sum(), largest=size.max(), least_hash=nw.col("key_hash").min())
    )
    return [RowGroup(**group) for group in table.to_pylist()]


def rows_by(groups: Iterable[RowGroup], field: str) -> Counter[Any]:
    """How many rows have each value of a field."""
    counts: Counter[Any] = Counter()
    for group in groups:
        counts[getattr(group, field)] += group.count
    return counts
