"""Where data begins and ends. A few rows dated far from all the others, as by a typing error, move neither."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa

from wassprop.arrays import IntArray
from wassprop.spelling import counted

# Rows at either end are strays if they are this few, and this much sparser than the rest, for a week or longer.
_MOST_SHARE, _FEW = 0.01, 2
_SPARSE, _SHORTEST = 0.02, 7


@dataclass(frozen=True)
class Span:
    first: datetime
    last: datetime
    strays: int  # the rows outside it

    @classmethod
    def of(cls, days: pa.Table, end: datetime | None = None) -> "Span | None":
        """From `Ledger.days`. `end` is the last moment that the data covers, if that is known."""
        if not len(days := days.drop_null()):
            return None
        first, last = (days[name].cast(pa.timestamp("us")).to_numpy() for name in ("first", "last"))
        dates, rows = first.astype("M8[D]").astype(np.int64), days["rows"].to_numpy()
        low, high = np.quantile(dates, [0.1, 0.9], weights=rows, method="inverted_cdf")
        daily = rows[(dates >= low) & (dates <= high)].sum() / (high - low + 1)
        start = _stray_days(dates, rows, daily)
        stop = len(dates) - (0 if end else _stray_days(-dates[start:][::-1], rows[start:][::-1], daily))
        return cls(first[start].item(), end or last[stop - 1].item(), int(rows.sum() - rows[start:stop].sum()))


def span_notes(days: pa.Table, span: Span | None = None) -> list[str]:
    """Which rows of `Ledger.days` the totals leave out: those without a time, and any outside the `span`."""
    notes = []
    if untimed := sum(days["rows"].filter(days["first"].is_null()).to_pylist()):
        notes.append(f"The totals leave out {counted(untimed, 'row')} without a time.")
    if span and span.strays:
        notes.append(
            f"The totals take the data to run from {span.first.date()} to {span.last.date()}, and leave out "
            f"{counted(span.strays, 'row')} dated far from the rest. --as-of sets another end."
        )
    return notes


def _stray_days(dates: IntArray, rows: IntArray, daily: float) -> int:
    """How many of the first dates are strays: the stretch that falls furthest short of even sparse data."""
    before, length = np.cumsum(rows) - rows, dates - dates[0]
    possible = (before <= max(_MOST_SHARE * rows.sum(), _FEW)) & (length >= _SHORTEST)
    return int(np.argmax(possible * (_SPARSE * daily * length - before)))
