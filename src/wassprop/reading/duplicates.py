"""Marking the rows that repeat others. Whole rows are read only once a cheap test has found a reason to."""

from collections.abc import Callable, Sequence

import narwhals.stable.v2 as nw

from wassprop.engines.engine import Frame
from wassprop.engines.ledger import Roles
from wassprop.engines.source import Source
from wassprop.reading import overlaps
from wassprop.reading.columns import InputColumns
from wassprop.reading.tally import RowGroup
from wassprop.reading.workspace import Workspace

_PLACE = ["file", "row"]


def mark_duplicates(
    space: Workspace,
    sources: Sequence[Source],
    roles: Roles,
    selection: InputColumns,
    frame: Frame,
    groups: Sequence[RowGroup],
    columns: Sequence[str],
    restaged: Callable[[], Frame],
) -> Frame:
    """The frame with a `reason` for each copy, or itself if it has none. `restaged` gives it with its `rest`."""
    engine, live = space.engine, nw.col("reason").is_null()
    unsettled = live & nw.col("id").is_null() if "id" in roles else live

    def compared(frame: Frame) -> Frame:
        # Two exports may write one moment in different zones.
        rows = frame.filter(unsettled)
        return rows.with_columns(time=nw.coalesce("instant", "time")) if len(sources) > 1 else rows

    rows = compared(frame)
    pasted = overlaps.may_be_pasted(engine, rows, groups)
    shared = len(sources) > 1 and overlaps.may_overlap(engine, rows)

    copies: dict[str, Frame | None] = {}
    if pasted or shared:
        if any(each.rest for each in selection.columns.values()):
            frame = restaged()
        upper = compared(frame).with_columns(nw.col("currency").str.to_uppercase())
        rows = overlaps.whole_rows(engine, upper, [*columns, "rest"])
        dated = "time" in roles or selection.identified
        if pasted and (within := overlaps.pasted_copies(space, sources, rows, dated)) is not None:
            copies["repeats its own file"], rows = within, rows.join(within, on=_PLACE, how="anti")
        if shared:
            copies["repeats another file"] = overlaps.shared_copies(space, sources, rows, selection.identified)
    if "id" in roles:
        copies["repeats an id"] = overlaps.copies_by_id(space, sources, frame.filter(live), roles["id"][0])
    found = [places.with_columns(copy=nw.lit(reason)) for reason, places in copies.items() if places is not None]
    if not found:
        return frame
    marked = frame.drop("rest").join(nw.concat(found), on=_PLACE, how="left")
    return engine.cache(marked.with_columns(reason=nw.coalesce("reason", "copy")).drop("copy"))
