"""What `--by` names: the columns or parts of a time that put each payment in a group."""

from collections.abc import Sequence
from dataclasses import dataclass

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import IntArray
from wassprop.engines.blocks import coded
from wassprop.engines.ledger import Ledger
from wassprop.errors import WasspropError
from wassprop.history.codes import numbered
from wassprop.history.layout import Layout
from wassprop.reading.headers import find_column, quoted
from wassprop.runs import representatives

MOST_GROUPS = 1000
"""The most groups that the columns may make together."""

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_TIME_PARTS = {"hour": pc.hour, "weekday": pc.day_of_week, "month": pc.month}


@dataclass(frozen=True)
class Grouping:
    sources: dict[str, str]  # for each name in the results, a column of the ledger or a part of the time

    @classmethod
    def of(cls, by: Sequence[str], roles: dict[str, tuple[str, ...]]) -> "Grouping":
        """A column's own name wins over the same word for a role or a part of the time."""
        known = {part: part for part in _TIME_PARTS if "time" in roles}
        known |= dict.fromkeys(("channel", *roles["channel"]), "channel") if "channel" in roles else {}
        known |= {name: f"context_{index}" for index, name in enumerate(roles.get("context", ()))}
        names = {}
        for name in by:
            if (found := find_column(list(known), name)) is None:
                role = "time" if name.lower() in _TIME_PARTS else "channel" if name.lower() == "channel" else None
                remedy = f"Name the column with --{role}." if role else f'To group by a column, add --context "{name}".'
                offer = f" Here --by takes {quoted(list(known))}." if known else ""
                raise WasspropError(f'the payments cannot be grouped by "{name}".', remedy + offer)
            names[known[found]] = found
        return cls({name: source for source, name in names.items()})

    @property
    def types(self) -> dict[str, pa.DataType]:
        return {
            name: pa.int64() if source in ("hour", "month") else pa.string() for name, source in self.sources.items()
        }

    @property
    def columns(self) -> set[str]:
        """The ledger's columns that it reads."""
        return {"time" if source in _TIME_PARTS else source for source in self.sources.values()}

    def codes(self, tables: Sequence[pa.Table]) -> tuple[IntArray, dict[str, pa.Array]]:
        """The group of each row of the tables in turn, and each group's values. Groups are numbered in their order."""
        columns = {name: _coded(tables, source) for name, source in self.sources.items()}
        codes = numbered(*(positions for _, positions in columns.values()))
        some = representatives(codes)
        order = np.lexsort([positions[some] for _, positions in reversed(columns.values())])
        found = {name: values.take(positions[some[order]]) for name, (values, positions) in columns.items()}
        return np.argsort(order).take(codes), found


def check_groups(ledger: Ledger, by: Sequence[str], layout: Layout | None = None) -> None:
    """Refuse what cannot group, before any work is done. `layout` is that of the model that a ledger is aligned to."""
    if not by:
        return
    sources, time = Grouping.of(by, layout.roles if layout else ledger.roles).sources, nw.col("time")
    parts = {"hour": time.dt.hour(), "weekday": time.dt.weekday(), "month": time.dt.month()}
    groups = ledger.rows.select(**{source: parts.get(source, nw.col(source)) for source in sources.values()}).unique()
    found = ledger.collect(groups.head(MOST_GROUPS + 1))
    if len(found) > MOST_GROUPS:
        raise WasspropError(
            f"--by {quoted(list(sources))} makes more than {MOST_GROUPS:,} groups, which is the limit.",
            "Group by fewer columns, or by one with fewer values.",
        )
    if not layout and "hour" in found.column_names and not pc.max(found["hour"]).as_py():
        raise WasspropError("--by hour needs times of day, and these are dates alone.", "Try weekday or month.")


def _coded(tables: Sequence[pa.Table], source: str) -> tuple[pa.Array, IntArray]:
    """Values, of which the first is the gap, and the position among them of each row."""
    if source not in _TIME_PARTS:
        texts = coded(pa.concat_arrays([table[source].cast(pa.string()).combine_chunks() for table in tables]))
        return pa.concat_arrays([pa.nulls(1, pa.string()), texts.dictionary]), texts.indices.fill_null(
            -1
        ).to_numpy() + 1
    parts = [_TIME_PARTS[source](table["time"]).fill_null(-1).to_numpy() for table in tables]
    return pa.array([None, *(_WEEKDAYS if source == "weekday" else range(24))]), np.concatenate(parts) + 1
