"""One file of transactions, read once into typed columns. Clean values cost one pass; only others are parsed."""

from collections.abc import Sequence
from functools import reduce
from operator import and_

import narwhals as nw
import pyarrow as pa

from wassprop.engines.engine import Frame, moment, totals
from wassprop.engines.ledger import Roles
from wassprop.engines.source import ParquetFiles, Source
from wassprop.errors import WasspropError
from wassprop.reading import cells
from wassprop.reading.cells import NO_TEXT, NO_TIME
from wassprop.reading.directions import opposite_column, side
from wassprop.reading.headers import find_column, quoted
from wassprop.reading.numerals import parse_numbers, points_in_doubt, unit
from wassprop.reading.sources import named_column
from wassprop.reading.times import parse_times, with_plain_times
from wassprop.reading.workspace import Workspace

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
_DEFAULTS = dict.fromkeys(("counterparty", "channel", "currency", "segment", "amount_text", "time_text"), NO_TEXT) | {
    "time": NO_TIME,
}
_NO_CURRENCY = ("NULL", "null", "N/A", "n/a", "NA", "#N/A", "\\N", "-")
_LABELS = ("channel", "currency", "segment")
_KEYS = ("account", "counterparty")
# No payment in any currency lies outside these sizes. Sums of squares must not overflow, and on the log scale one
# vanishing amount would outweigh all others.
SMALLEST, LARGEST = 1e-18, 1e18


def context_columns(roles: Roles) -> list[str]:
    return [f"context_{index}" for index in range(len(roles.get("context", ())))]


def stage(space: Workspace, source: Source, roles: Roles, markers: Sequence[str]) -> Frame:
    """A file's rows, numbered, with signed amounts and the `reason` to exclude a row that the file alone shows.

    `markers` are columns that may mark debits and credits; each becomes `side_0`...
    """
    engine = space.engine
    found = {role: [c for name in names if (c := find_column(source.header, name))] for role, names in roles.items()}
    where = {named_column(source, name, "--where"): values for name, values in space.reading.conditions().items()}
    found["opposite"] = opposite_column(source.header, found["amount"][0])
    segment = space.reading.segment and find_column(source.header, space.reading.segment)
    found["segment"] = [segment] if segment else []
    sides = [find_column(source.header, name) for name in markers]
    columns = [*(name for names in found.values() for name in names), *where, *filter(None, sides)]
    frame = space.stage(source, columns, lambda raw: _typed(space, source, raw, found, where, sides))

    absent = {name: default for name, default in _DEFAULTS.items() if name not in frame.columns}
    frame = frame.with_columns(**absent, reason=_first_reason(source, found, frame.columns))
    live, text = nw.col("reason").is_null(), nw.col("amount_text")
    counts = totals(
        engine,
        frame,
        odd_times=nw.when(~nw.col("time_text").is_null()).then(live),
        odd_amounts=nw.when(~text.is_null() & nw.col("amount").is_null()).then(live),
        **{name: cells.is_mangled(nw.col(name)) for name in _KEYS},
    )
    if counts["odd_times"]:
        frame = parse_times(space, source, found["time"][0], frame.rename({"time_text": "text"}), live).drop("text")
    if (cutoff := space.reading.cutoff()) is not None:
        late = nw.when(nw.col("time") > moment(cutoff)).then(nw.lit("after --as-of"))
        frame = frame.with_columns(reason=nw.coalesce("reason", late, _reason(nw.col("time").is_null(), "no time")))
    if counts["odd_amounts"] or (
        "amount_text" not in absent and points_in_doubt(space, frame.filter(live), "amount_text")
    ):
        frame = _parse_amounts(space, source, found["amount"][0], frame)
    for name in _KEYS:
        if counts[name] and (repaired := cells.repair_keys(space, source, frame, name, live)) is not frame:
            frame = engine.cache(engine.with_key_hash(repaired))
    if placeholders := cells.numbers_among(space.reading.missing):
        frame = frame.with_columns(amount=nw.when(~nw.col("amount").is_in(placeholders)).then("amount"))
    size = nw.col("amount").abs()
    reasons = [_reason((size > LARGEST) | ((size > 0) & (size < SMALLEST)), "impossible amount")]
    if found["opposite"]:
        reasons.append(_reason(nw.col("opposite") & (nw.col("amount").fill_null(0) == 0), "other side of the books"))
    return frame.select(
        "row",
        "segment",
        *ROWS.names,
        *context_columns(roles),
        *(f"side_{index}" for index in range(len(markers))),
        reason=nw.coalesce("reason", *reasons),
    )


def _reason(condition: nw.Expr, reason: str) -> nw.Expr:
    return nw.when(condition).then(nw.lit(reason))


def _typed(
    space: Workspace,
    source: Source,
    raw: Frame,
    found: dict[str, list[str]],
    where: dict[str, list[str]],
    sides: Sequence[str | None],
) -> Frame:
    engine, missing, schema = space.engine, space.reading.missing, raw.collect_schema()
    aliases = {role: [source.alias(name) for name in names] for role, names in found.items() if names}
    amount, time = aliases["amount"][0], aliases.get("time", [""])[0]
    numeric, dated = schema[amount].is_numeric(), bool(time) and schema[time] == nw.Datetime
    typed = {"amount": cells.value(amount, schema, missing)} if numeric else {}
    typed |= {"time": cells.value(time, schema, missing)} if dated else {}
    spelled = [name for role, names in found.items() if role not in typed for name in names]
    spelled = list(dict.fromkeys(map(source.alias, [*spelled, *where, *filter(None, sides)])))
    frame = raw.select(*(cells.text(name, schema[name], missing).alias(name) for name in spelled), **typed)
    columns = {
        role: cells.key([nw.col(name) for name in aliases[role]]) for role in (*_KEYS, *_LABELS) if role in aliases
    }
    if "currency" in columns:
        columns["currency"] = nw.when(~columns["currency"].is_in(_NO_CURRENCY)).then(columns["currency"])
    columns |= {f"context_{index}": nw.col(name) for index, name in enumerate(aliases.get("context", ()))}
    columns |= {f"side_{i}": side(nw.col(source.alias(name))) if name else NO_TEXT for i, name in enumerate(sides)}
    columns |= {
        f"{role}_text": nw.col(aliases[role][0]) for role in ("amount", "time") if role in aliases.keys() - typed
    }
    if allowed := [nw.col(source.alias(name)).fill_null("").is_in(values) for name, values in where.items()]:
        columns["selected"] = nw.all_horizontal(*allowed, ignore_nulls=False)
    if "opposite" in aliases:
        columns["opposite"] = nw.col(aliases["opposite"][0]).str.contains("[1-9]").fill_null(False)
    frame = frame.select(*typed, **columns)
    if not numeric:
        frame = engine.with_number(frame, "amount", "amount_text")
    if time and not dated:
        frame = with_plain_times(space, frame, "time", "time_text")
        frame = frame.with_columns(time_text=nw.when(nw.col("time").is_null()).then("time_text"))
    return engine.with_key_hash(frame)


def _first_reason(source: Source, found: dict[str, list[str]], columns: Sequence[str]) -> nw.Expr:
    def empty(*names: str) -> list[nw.Expr]:
        return [nw.col(name).is_null() for name in names if name in columns]

    account = nw.col("account")
    footer = cells.is_total(account)
    if "time" in found and source.files and not isinstance(source.data, ParquetFiles):
        # Where rows have dates, a line of text alone is a remark, and a totals row can have any wording.
        footer |= reduce(and_, empty("amount", "amount_text", "currency")) | account.str.contains(r"(?i)\btotal")
    if bare := empty("time", "time_text", "counterparty", "channel"):
        footer = nw.when(reduce(and_, bare)).then(footer)
    reason = nw.when(account.is_null()).then(nw.lit("no account")).when(footer).then(nw.lit("total or footer"))
    if "amount_text" in columns:
        reason = reason.when(nw.col("amount_text") == found["amount"][0]).then(nw.lit("repeated header"))
    if "selected" in columns:
        reason = reason.when(~nw.col("selected")).then(nw.lit("not selected by --where"))
    return reason


def _parse_amounts(space: Workspace, source: Source, column: str, frame: Frame) -> Frame:
    live = nw.col("reason").is_null()
    frame = parse_numbers(space, source, column, frame.rename({"amount_text": "text"}), live)
    unlabeled = frame.filter(live & ~nw.col("number").is_null() & nw.col("currency").is_null())
    units = sorted(filter(None, space.engine.collect(unlabeled.select(unit(nw.col("text"))).unique())[0].to_pylist()))
    if len(units) > 1:
        raise WasspropError(
            f'In {source.name}, "{column}" has amounts in {quoted(units)}, which cannot be pooled.',
            "Put each row's currency in a column, and name it with --currency.",
        )
    return frame.with_columns(
        amount="number", reason=nw.coalesce("reason", _reason(nw.col("unreadable"), "unreadable amount"))
    )
