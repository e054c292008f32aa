"""One table of transactions, read once into typed columns. Clean values cost one pass; only others are parsed."""

from collections.abc import Sequence
from functools import reduce
from operator import and_, or_

import narwhals.stable.v2 as nw
import pyarrow as pa

from wassprop.engines.engine import Frame, moment, totals
from wassprop.engines.source import Source
from wassprop.reading import balances, cells
from wassprop.reading.cells import NO_TEXT, NO_TIME
from wassprop.reading.columns import FileColumns
from wassprop.reading.currencies import NO_CURRENCY, code_in
from wassprop.reading.directions import AFFIXES, CREDIT_AFFIX, DEBIT_AFFIX
from wassprop.reading.headers import folded
from wassprop.reading.numerals import parse_numbers, points_in_doubt, unit
from wassprop.reading.times import in_time_zone, parse_times, with_plain_times
from wassprop.reading.workspace import IN_UTC, Workspace

ROWS = pa.schema(
    {
        "account": pa.string(),
        "currency": pa.string(),
        "key_hash": pa.int64(),
        "amount": pa.float64(),
        "counterparty": pa.string(),
        "channel": pa.string(),
        "time": pa.timestamp("us"),
    }
)
PLACE = pa.schema({"file": pa.int32(), "row": pa.int64()})
_TEXTS = ("counterparty", "channel", "currency", "amount_text", "time_text", "label", "wording", "rest")
_DEFAULTS = dict.fromkeys(_TEXTS, NO_TEXT) | {"time": NO_TIME, "instant": NO_TIME, "clockless": nw.lit(False)}
_KEYS = ("account", "counterparty")
OTHER_SIDE = "other side of the books"
FOOTER = "total or footer"
BLANK = "blank"  # separators alone, which are not counted as a row
# No payment in any currency lies outside these sizes. Sums of squares must not overflow, and on the log scale one
# vanishing amount would outweigh all others.
SMALLEST, LARGEST = 1e-18, 1e18


def stage(space: Workspace, source: Source, columns: FileColumns, file: int | None, *, whole: bool) -> Frame:
    """A table's rows with their place, signed amounts, and the `reason` to exclude a row that the table alone shows.

    `unit` is a currency written with the amount, `label` says whether the row's text reads as a balance or a sum,
    `instant` is the time in UTC where that is known and needed, and with `whole`, `rest` spells the other cells.
    Without a `file`, the table's last two columns give each row's place.
    """
    engine, roles = space.engine, columns.roles
    place = dict(zip(("file", "file_row"), source.header[-2:], strict=True)) if file is None else {}
    needed = [*columns.needed(whole=whole), *place.values()]
    frame = space.stage(source, needed, lambda raw: _typed(space, source, raw, columns, place, whole))
    absent = {name: default for name, default in _DEFAULTS.items() if name not in frame.columns}
    absent |= {name: NO_TEXT for name, column in columns.copied.items() if not column}
    absent |= {"row": nw.col("file_row")} if place else {"file": nw.lit(file, nw.Int32)}
    named_unit = nw.lit(code_in(roles["amount"][0]))
    frame = frame.with_columns(**absent, unit=named_unit, reason=_first_reason(source, roles, frame.columns))

    live, text = nw.col("reason").is_null(), nw.col("amount_text")
    may_be_sum = nw.col("account").is_null() & text.str.contains(r"\d")
    counts = totals(
        engine,
        frame,
        odd_times=nw.when(~nw.col("time_text").is_null()).then(live),
        odd_amounts=nw.when(~text.is_null() & nw.col("amount").is_null()).then(live | may_be_sum),
        **{name: cells.is_mangled(nw.col(name)) for name in _KEYS},
    )
    if counts["odd_times"]:
        with space.problems.gathered():
            frame = _parse_times(space, source, columns, frame)
    if space.reading.time_zone and "time" in roles:
        frame = in_time_zone(space, frame, space.reading.time_zone)
    if (cutoff := space.reading.cutoff()) is not None:
        late = nw.col("time") > moment(cutoff)
        if in_utc := space.reading.cutoff_in_utc():
            late = nw.coalesce(nw.col("instant") > moment(in_utc), late)
        timeless = _reason(nw.col("time").is_null(), "no time")
        frame = frame.with_columns(reason=nw.coalesce("reason", _reason(late, "after --as-of"), timeless))
    if counts["odd_amounts"] or (
        "amount_text" not in absent and points_in_doubt(space, frame.filter(live), "amount_text")
    ):
        with space.problems.gathered():
            frame = _parse_amounts(space, source, roles["amount"][0], frame)
    for name in filter(counts.get, _KEYS):
        with space.problems.gathered():
            if (repaired := cells.repair_keys(space, source, frame, name, live)) is not frame:
                frame = engine.cache(engine.with_key_hash(repaired))
    if placeholders := cells.numbers_among(space.reading.missing):
        frame = frame.with_columns(amount=nw.when(~nw.col("amount").is_in(placeholders)).then("amount"))
    size = nw.col("amount").abs()
    reasons = [_reason((size > LARGEST) | ((size > 0) & (size < SMALLEST)), "impossible amount")]
    if columns.opposite:
        reasons.append(_reason(nw.col("opposite") & (nw.col("amount").fill_null(0) == 0), OTHER_SIDE))
    names = [*PLACE.names, *ROWS.names, *columns.copied, "instant", "unit", "label", "wording", "rest"]
    return frame.select(*names, reason=nw.coalesce("reason", *reasons))


def _reason(condition: nw.Expr, reason: str) -> nw.Expr:
    return nw.when(condition).then(nw.lit(reason))


def _typed(
    space: Workspace, source: Source, raw: Frame, columns: FileColumns, place: dict[str, str], whole: bool
) -> Frame:
    engine, missing, schema, roles = space.engine, space.reading.missing, raw.collect_schema(), columns.roles

    def cell(name: str) -> nw.Expr:
        return nw.col(source.alias(name))

    amount, time = source.alias(roles["amount"][0]), source.alias(roles["time"][0]) if "time" in roles else ""
    numeric, dated = schema[amount].is_numeric(), bool(time) and schema[time] == nw.Datetime
    typed = {"amount": cells.value(amount, schema, missing)} if numeric else {}
    typed |= {"time": cells.value(time, schema, missing)} if dated else {}
    typed |= {"instant": nw.col(time + IN_UTC)} if columns.instants and time + IN_UTC in schema else {}
    typed |= {new: cell(name) for new, name in place.items()}
    spelled = map(source.alias, columns.needed(whole=whole, without=typed))
    frame = raw.select(*(cells.text(name, schema[name], missing).alias(name) for name in spelled), **typed)

    made = {role: cells.key(list(map(cell, names))) for role, names in roles.items() if role not in ("amount", "time")}
    if "currency" in made:
        made["currency"] = nw.when(~made["currency"].is_in(NO_CURRENCY)).then(made["currency"])
    made |= {new: cell(name) for new, name in columns.copied.items() if name}
    made |= {f"{role}_text": cell(roles[role][0]) for role in ("amount", "time") if role in roles.keys() - typed}
    if tests := [cell(each.column).fill_null("").is_in(each.values) != each.negated for each in columns.conditions]:
        made["selected"] = reduce(and_, tests)
    if columns.opposite:
        made["opposite"] = reduce(or_, (cell(name).str.contains("[1-9]").fill_null(False) for name in columns.opposite))
    if whole and columns.rest:
        made["rest"] = nw.concat_str([_spelled(name, cell(name)) for name in columns.rest])
    texts = {f"description_{index}": name for index, name in enumerate(columns.descriptions)}
    for new, name in texts.items():
        frame = engine.with_unaccented(frame, new, source.alias(name))
    if texts:
        payee_text = next((new for new, name in texts.items() if [name] == roles.get("counterparty")), None)
        made |= balances.labels(list(texts), made.get("counterparty"), payee_text)
    frame = frame.select(*typed, **made)
    if not numeric:
        frame = engine.with_number(frame, "amount", "amount_text")
    if time and not dated:
        frame = with_plain_times(space, frame, "time", "time_text")
        if columns.instants:
            frame = engine.with_instant(frame, "instant", "time", "time_text")
        if space.reading.time_zone and space.reading.date_format != "unix":
            frame = frame.with_columns(clockless=~nw.col("time_text").str.contains(":", literal=True))
        frame = frame.with_columns(time_text=nw.when(nw.col("time").is_null()).then("time_text"))
    return engine.with_key_hash(frame)


def _parse_times(space: Workspace, source: Source, columns: FileColumns, frame: Frame) -> Frame:
    live = nw.col("reason").is_null()
    frame = parse_times(space, source, columns.roles["time"][0], frame.rename({"time_text": "text"}), live)
    if columns.instants:
        frame = space.engine.with_instant(frame, "parsed", "time", "text")
        frame = frame.with_columns(instant=nw.coalesce("instant", "parsed")).drop("parsed")
    return frame.drop("text")


def _spelled(name: str, value: nw.Expr) -> nw.Expr:
    """A cell with its column's name, alike whether it was saved as text or with a type."""
    value = cells.without_trailing_zeros(value).str.replace_all(" 00:00:00$", "")
    return nw.concat_str(nw.lit(f"\x1f{folded(name)}="), value).fill_null("")


def _first_reason(source: Source, roles: dict[str, list[str]], columns: Sequence[str]) -> nw.Expr:
    def empty(*names: str) -> list[nw.Expr]:
        return [nw.col(name).is_null() for name in names if name in columns]

    account = nw.col("account")
    footer, unowned = cells.is_total(account), nw.lit("no account")
    if cells.is_written(source):
        blank = empty(
            *(
                name
                for name in columns
                if name not in ("file", "file_row", "row", "selected", "opposite", "wording", "clockless")
            )
        )
        unowned = nw.when(reduce(and_, blank)).then(nw.lit(BLANK)).otherwise(unowned)
        if "time" in roles:
            # Where rows have dates, a line of text alone is a remark, and a totals row can have any wording.
            footer |= reduce(and_, empty("amount", "amount_text", "currency")) | account.str.contains(r"(?i)\btotal")
    if bare := empty("time", "time_text", "counterparty", "channel"):
        footer = nw.when(reduce(and_, bare)).then(footer)
    reason = nw.when(account.is_null()).then(unowned).when(footer).then(nw.lit(FOOTER))
    if "amount_text" in columns:
        reason = reason.when(nw.col("amount_text") == roles["amount"][0]).then(nw.lit("repeated header"))
    if "label" in columns:
        reason = reason.when(nw.col("label") == balances.SURE).then(nw.lit(balances.BALANCE))
    if "selected" in columns:
        reason = reason.when(~nw.col("selected")).then(nw.lit("not selected by --where"))
    return reason


def _parse_amounts(space: Workspace, source: Source, column: str, frame: Frame) -> Frame:
    text = nw.col("amount_text")
    credit = text.str.contains(CREDIT_AFFIX)
    bare = nw.when(credit | text.str.contains(DEBIT_AFFIX)).then(text.str.replace_all(AFFIXES, "")).otherwise(text)
    frame = parse_numbers(space, source, column, frame.with_columns(text=bare), nw.col("reason").is_null())
    reasons = [_reason(nw.col("unreadable"), "unreadable amount")]
    if space.reading.sign != "absolute":
        reasons.append(_reason(credit, OTHER_SIDE))
    written = nw.when(~nw.col("number").is_null()).then(unit(nw.col("text")))
    frame = frame.with_columns(written=written, amount="number", reason=nw.coalesce("reason", *reasons))
    frame = frame.with_columns(unit=nw.when(nw.col("written") != "").then("written").otherwise("unit"))
    return space.engine.cache(frame.drop("text", "amount_text", "number", "written"))
