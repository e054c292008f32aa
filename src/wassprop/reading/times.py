"""Dates as people write them. The order of day and month is decided for a whole column, and never guessed."""

import re

import narwhals.stable.v2 as nw

from wassprop.engines.engine import Frame, first_rows, totals
from wassprop.engines.source import Source
from wassprop.errors import WasspropError
from wassprop.reading.cells import is_empty_word
from wassprop.reading.words import ZONES
from wassprop.reading.workspace import Workspace

# A shape is a value with every digit written 0. Those with a month's name or a leading year have one reading.
_CLOCK = re.compile(r"(?P<gap>,? |T)00?:00(?P<seconds>:00(?P<fraction>\.0+)?)?(?P<half> ?[AaPp][Mm])?(?P<zone>.*)$")
_ZONES = {"": "", "Z": "Z", " UTC": " UTC", " GMT": " GMT"}
_CLOCK_ALONE = re.compile(r"00?:00(:00(\.0+)?)?( ?[AaPp][Mm])?")
_NAMED_ZONE = re.compile(r":00(?:\.0+)?(?: ?[AaPp][Mm])? ?(?!UTC|GMT|[AP]M)([A-Z]{3,5})$")
_NAMED_PARTS = {"0000": "%Y", "00": "%y"}
_MOST_SHAPES = 500
_HINT = (
    'Give their spelling with --date-format, such as "%d/%m/%Y %H:%M" or unix, or name a placeholder with --missing.'
)


def with_plain_times(space: Workspace, frame: Frame, name: str, text: str) -> Frame:
    """Add the times that need no decision: those in the user's format, and ISO 8601."""
    given = space.reading.date_format
    # The engine would convert from the name of a zone, by a list of its own in which BST is Bangladesh.
    return space.engine.with_time(frame, name, text, [given] if given and "%Z" not in given else [], iso=True)


def parse_times(space: Workspace, source: Source, column: str, frame: Frame, among: nw.Expr) -> Frame:
    """Fill the gaps in `time` from `text`, judging by the rows `among`. A zone's name becomes an offset in `text`."""
    engine, value = space.engine, nw.col("text")
    # Java writes the name of the zone after the offset.
    unbracketed = value.str.replace_all(r"\[[\w/+-]+\]$", "")
    frame = frame.with_columns(text=nw.when(nw.col("time").is_null() & ~is_empty_word(value)).then(unbracketed))
    pending = among & ~value.is_null()
    shapes = frame.filter(pending).select(shape=value.str.replace_all(r"\d", "0")).unique().sort("shape")
    found = engine.collect(shapes.head(_MOST_SHAPES))["shape"].to_pylist()
    if not found:
        return frame
    if all(_CLOCK_ALONE.fullmatch(shape) for shape in found):
        raise WasspropError(
            f'In {source.name}, "{column}" holds a time of day, and no day.',
            "Name a column of dates with --time, or do without by --time none.",
        )
    for zone in sorted({match[1] for shape in found if (match := _NAMED_ZONE.search(shape))}):
        offset = _offset(space, source, column, zone)
        frame = frame.with_columns(text=value.str.replace_all(f" ?{zone}$", offset))
        found = [re.sub(f" ?{zone}$", offset and " +00:00", shape) for shape in found]
    readings = {
        order: tuple(sorted({f for shape in found for f in _formats(shape, order)})) for order in _orders(space)
    }
    orders = list({formats: order for order, formats in readings.items() if formats}.values())
    if any("excel" in formats for formats in readings.values()):
        space.notes.append(f'In {source.name}, numbers in "{column}" were read as Excel\'s day numbers.')
    for order in orders:
        frame = engine.with_time(frame, order, "text", readings[order], iso=False)
    if orders:
        frame = engine.cache(frame)
        order = _best_order(space, source, column, frame.filter(pending), orders)
        frame = frame.with_columns(time=nw.coalesce("time", order)).drop(orders)
    bad = pending & nw.col("time").is_null()
    counts = totals(engine, frame, bad=bad, filled=bad | (among & ~nw.col("time").is_null()))
    if counts["bad"]:
        space.report(source, column, frame.filter(bad), (counts["bad"], counts["filled"]), "dates", _HINT)
    return frame


def _offset(space: Workspace, source: Source, column: str, zone: str) -> str:
    """What an abbreviation stands for. One with several meanings matters only if the times are to be converted."""
    if zone in ZONES:
        return f" {ZONES[zone]:+03}:00"
    if space.reading.time_zone:
        raise WasspropError(
            f'In {source.name}, "{column}" has times in the zone "{zone}", which may mean several.',
            "Write it as an offset, such as +05:30, or keep the times as written by leaving out --time-zone.",
        )
    return ""


def in_time_zone(space: Workspace, frame: Frame, zone: str) -> Frame:
    """The frame with each `time` on the clock of a zone. One that has no `instant` is in UTC, unless it is a date.

    A date is midnight in a file whose every time is midnight, or in a row that is `clockless`.
    """
    engine, time = space.engine, nw.col("time")
    timed = time != time.dt.date().cast(nw.Datetime("us"))
    files = engine.collect(frame.filter(timed).select("file").unique())["file"].to_pylist()
    in_utc = timed | (nw.col("file").is_in(files) & ~nw.col("clockless")) if files else timed
    frame = frame.with_columns(instant=nw.coalesce("instant", nw.when(in_utc).then(time)))
    frame = engine.with_clock(frame, "clock", "instant", zone)
    return engine.cache(frame.with_columns(time=nw.coalesce("clock", "time")).drop("clock"))


def is_date(value: nw.Expr) -> nw.Expr:
    """Whether text has the outline of a date."""
    day = r"\d{1,2}[-/.]\d{1,2}[-/.]\d{4}|\d{1,2}[-/]\d{1,2}[-/]\d\d|\d{4}[-/.]\d{1,2}[-/.]\d{1,2}"
    month = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
    return value.str.contains(rf"^(?:{day}|\d{{1,2}}[- ]{month}[- ]\d{{2,4}}|{month} \d{{1,2}},? \d{{4}})(?:$|[ T,])")


def _orders(space: Workspace) -> list[str]:
    given = "".join(re.findall(r"%-?([dmyY])", space.reading.date_format or "")).lower()
    return [given] if given in ("dmy", "mdy", "ymd") else ["ymd", "mdy", "dmy"]


def _formats(shape: str, order: str) -> list[str]:
    """The formats that could spell a shape, if its numbers come in this order."""
    clock = _CLOCK.search(shape)
    day, time = shape, ""
    if clock:
        zone = _ZONES.get(clock["zone"], " %z" if clock["zone"].startswith(" ") else "%z")
        day = shape[: clock.start()]
        time = clock["gap"] + ("%I:%M" if clock["half"] else "%H:%M") + (":%S" if clock["seconds"] else "")
        time += (".%f" if clock["fraction"] else "") + re.sub("[A-Za-z]+", "%p", clock["half"] or "") + zone
    if re.fullmatch(r"00000(\.0+)?", shape):
        return ["excel"]
    if day == "00000000":
        return ["%Y%m%d" + time]
    if match := re.fullmatch(r"0000([-/.])00?\1(00?)", day):
        return [match[1].join(["%Y", "%m", "%d"]) + time]
    if match := re.fullmatch(r"(00?)([-/.] ?)00?\2(0000|00)", day):
        if order == "ymd" and (match[3] == "0000" or match[1] == "0"):
            return []
        return [match[2].join(_NAMED_PARTS[match[3]] if part == "y" else f"%{part}" for part in order) + time]
    if match := re.fullmatch(r"00?(\.? |-|/|)[A-Za-z]{3,9}(,? |-|/|)(0000|00)", day):
        return [f"%d{match[1]}{month}{match[2]}{_NAMED_PARTS[match[3]]}{time}" for month in ("%b", "%B")]
    if match := re.fullmatch(r"[A-Za-z]{3,9}([ -])00?(,? |-)0000", day):
        return [f"{month}{match[1]}%d{match[2]}%Y{time}" for month in ("%b", "%B")]
    return []


def _best_order(space: Workspace, source: Source, column: str, frame: Frame, orders: list[str]) -> str:
    """The order that reads the most values, unless another reads as many and differently."""
    read = totals(space.engine, frame, **{order: ~nw.col(order).is_null() for order in orders})
    best, *rivals = [order for order in reversed(orders) if read[order] == max(read.values())]
    if space.reading.date_order in rivals:
        return space.reading.date_order
    if not rivals and len(orders) > 1:
        space.found.add(("date_order", best))
    for rival in rivals if best != space.reading.date_order else ():
        for row in first_rows(space.engine, frame.filter(nw.col(best) != nw.col(rival)), 1):
            raise WasspropError(
                f'In {source.name}, "{row["text"]}" (row {row["row"]:,} of "{column}") could be '
                f"{row[best]:%d %B %Y} or {row[rival]:%d %B %Y}, and no other value settles it.",
                'Give the order with --date-order dmy or mdy, or the spelling with --date-format, such as "%d/%m/%Y".',
            )
    return best
