"""The accounts file: one row for each account, with attributes typed by what they hold."""

from dataclasses import dataclass
from functools import reduce

import narwhals.stable.v2 as nw

from wassprop.engines.engine import Engine, Frame, first_rows, totals
from wassprop.engines.source import Source
from wassprop.errors import WasspropError
from wassprop.reading import cells
from wassprop.reading.headers import find_column, folded, quoted
from wassprop.reading.numerals import has_point, is_number, may_set_off_thousands, parse_numbers
from wassprop.reading.options import NONE
from wassprop.reading.roles import column_for, only_candidate
from wassprop.reading.sources import garbling_hint
from wassprop.reading.times import is_date, parse_times, with_plain_times
from wassprop.reading.workspace import NULLS, Workspace

MOST_ATTRIBUTES = 500
# A column with this share of numbers or dates is meant to hold nothing else.
_MOSTLY = 0.9
# The most joins in one query; planning more takes longer than running them.
_JOINS = 16
# In an attribute, this is no empty cell.
_ANSWER = "None"
_WORDS = nw.col("account").str.contains(" ", literal=True)


@dataclass(frozen=True)
class Attributes:
    """`frame` has `account`, `key_hash`, `currency` (null where the file gives none) and `attribute_0`..."""

    frame: Frame
    names: tuple[str, ...]
    key: tuple[str, ...]
    has_currency: bool
    segments: Frame | None
    marks: Frame | None  # the text of the label, by `account`


def read_attributes(space: Workspace, source: Source, key_names: tuple[str, ...]) -> Attributes:
    """Read an accounts file, whose key goes by the transactions' `key_names` or by a usual name."""
    engine = space.engine
    key = _key_columns(source, key_names)
    mark = find_column(source.header, space.label) if space.label else None
    others = [name for name in source.header if name not in (*key, mark)]
    named = space.reading.currency and column_for(others, space.reading.currency)
    currency = named or (None if space.reading.currency == NONE else only_candidate(others, "currency"))
    names = sorted((n for n in others if n != currency and not n.startswith("Unnamed: ")), key=lambda n: (folded(n), n))
    if len(names) > MOST_ATTRIBUTES:
        raise WasspropError(
            f"{source.name} has {len(names):,} attributes, and the limit is {MOST_ATTRIBUTES}.",
            "Keep those that may say something about payment sizes.",
        )
    segment = find_column(source.header, space.reading.segment) if space.reading.segment else None
    labels = {"currency": currency, "segment": segment, "mark": mark}
    columns = {f"attribute_{index}": name for index, name in enumerate(names)}

    as_text = {find_column(names, name) for name in space.text_attributes}
    inferred = {new: name for new, name in columns.items() if name not in as_text}

    def prepare(raw: Frame) -> Frame:
        schema, missing = raw.collect_schema(), space.reading.missing
        values = {new: cells.value(source.alias(name), schema, missing) for new, name in inferred.items()}
        texts = {new: name for new, name in (columns | labels).items() if new not in inferred}

        def text(name: str | None, *also_missing: str) -> nw.Expr:
            alias = name and source.alias(name)
            return cells.text(alias, schema[alias], [*missing, *also_missing]) if alias else cells.NO_TEXT

        account = cells.key([text(name, _ANSWER) for name in key])
        named = {new: text(name, _ANSWER) if new in labels else text(name) for new, name in texts.items()}
        return raw.select(**values, account=account, **named)

    nulls = [word for word in NULLS if word != _ANSWER]
    frame = space.stage(source, [*key, *filter(None, labels.values()), *names], prepare, nulls)
    account = nw.col("account")
    listed = ~account.is_null() & ~cells.is_total(account) & (account != cells.KEY_SEPARATOR.join(key))
    remark = _is_remark(source, [*columns, *(["currency"] if currency else [])])
    tests = {} if remark is None else {"remarks": listed & remark, "spaced": listed & ~remark & _WORDS}
    counts = totals(engine, frame, listed=listed, other=~listed, mangled=cells.is_mangled(account), **tests)
    if remark is not None and 0 < counts["remarks"] < counts["listed"] and not counts["spaced"]:
        shown = quoted([row["account"][:80] for row in first_rows(engine, frame.filter(listed & remark))])
        space.notes.append(f"{counts['remarks']:,} lines of {source.name} are remarks, and were left out: {shown}.")
        frame = frame.filter(~remark.fill_null(False))
    if not counts["listed"]:
        raise WasspropError(f"{source.name} lists no account.")
    if counts["other"]:
        space.notes.append(f"{counts['other']:,} rows of {source.name} have no account, and were left out.")
        frame = frame.filter(listed)
    if counts["mangled"]:
        frame = cells.repair_keys(space, source, frame, "account", nw.lit(True))
    frame = _retype(space, source, frame, inferred)
    schema = frame.collect_schema()
    frame = frame.select("account", *labels, **{name: _without_gaps(name, schema[name]) for name in columns})
    frame = engine.cache(engine.with_key_hash(frame))
    if counts["listed"] > 1 and _repeated(space, frame):
        frame = engine.cache(frame.unique())
        if repeated := _repeated(space, frame):
            raise WasspropError(
                f"{source.name} has differing rows for the same account, such as {quoted(repeated)}.",
                "Keep one row for each account.",
            )
    segments = frame.select("account", "segment") if segment else None
    marks = frame.select("account", "mark") if mark else None
    frame = frame.select("account", "key_hash", "currency", *columns)
    return Attributes(frame, tuple(names), key, currency is not None, segments, marks)


def _is_remark(source: Source, columns: list[str]) -> nw.Expr | None:
    """In text and workbooks, words alone on a line are a footer, provided that no other key has a space in it."""
    if not columns or not cells.is_written(source):
        return None
    return nw.all_horizontal(_WORDS, nw.col(columns).is_null(), ignore_nulls=False)


def _repeated(space: Workspace, frame: Frame) -> list[str]:
    repeats = frame.group_by("account").agg(count=nw.len()).filter(nw.col("count") > 1)
    return space.engine.collect(repeats.sort("account").head(3))["account"].to_pylist()


def _key_columns(source: Source, names: tuple[str, ...]) -> tuple[str, ...]:
    found = tuple(column for name in names if (column := column_for(source.header, name)))
    if names and len(found) == len(names):
        return found
    if len(names) == 2:
        # IBM's accounts file calls the two parts "Bank ID" and "Account Number".
        banks = [name for name in source.header if folded(name) in ("bank", "bankid", "bankcode", "frombank")]
        if len(banks) == 1 and (number := only_candidate(source.header, "account")):
            return (banks[0], number)
    if column := only_candidate(source.header, "account") or find_column(source.header, "id"):
        return (column,)
    remedy = f"Call it {quoted(names)}" if names else "Name it with --account"
    raise WasspropError(
        f"No column of {source.name} is recognizable as the account.",
        f"{remedy}. The columns are {quoted(source.header)}.{garbling_hint(source)}",
    )


def _retype(space: Workspace, source: Source, frame: Frame, columns: dict[str, str]) -> Frame:
    """Turn columns of text into numbers or times where that is what they hold. Codes such as 007 stay text."""
    engine, schema, value = space.engine, frame.collect_schema(), nw.col("text")
    texts = [name for name in columns if schema[name] == nw.String]
    if not texts:
        return frame
    # Judged by distinct values, which are few in the columns that stay text.
    distinct = frame.select(texts).unpivot(texts, variable_name="name", value_name="text").drop_nulls("text").unique()
    distinct = engine.with_number(distinct, "plain", "text")
    tests = {
        "all": ~value.is_null(),
        "plain": ~nw.col("plain").is_null(),
        "filled": ~cells.is_empty_word(value),
        "numbers": is_number(value),
        "points": has_point(value),
        "doubts": may_set_off_thousands(value),
        "codes": value.str.contains(r"^0\d+$"),
        "percents": value.str.contains(r"^[-+]?\d+([.,]\d+)? ?%$"),
        "dates": is_date(value),
    }
    survey = distinct.group_by("name").agg(**{kind: test.cast(nw.Int64).sum() for kind, test in tests.items()})
    # Each column is parsed apart from the others, or the work would grow with the square of their number.
    plain: list[str] = []
    parsed: dict[str, Frame] = {}
    for counts in sorted(engine.collect(survey).to_pylist(), key=lambda counts: counts["name"]):
        name, enough = counts["name"], max(1, _MOSTLY * int(counts["filled"]))
        percents = counts["percents"] >= enough
        if counts["plain"] == counts["all"] and not counts["codes"] and not 0 < counts["points"] == counts["doubts"]:
            plain.append(name)
        elif percents or (counts["numbers"] >= enough and not counts["codes"]):
            pending = frame.select("row", "account", text=nw.col(name).str.strip_chars(" %"))
            numbers = parse_numbers(space, source, columns[name], pending, nw.lit(True))
            number = nw.col("number") / 100 if percents else nw.col("number")
            parsed[name] = numbers.with_columns(number.alias(name))
        elif counts["dates"] >= enough:
            pending = with_plain_times(space, frame.select("row", "account", text=name), "time", "text")
            times = parse_times(space, source, columns[name], engine.cache(pending), nw.lit(True))
            parsed[name] = times.rename({"time": name})
    if plain:
        frame = engine.with_numbers(frame, plain)
    if not parsed:
        return frame
    # Spark may number rows anew when it loses an executor, so the account is the safer key.
    key = "row" if _repeated(space, frame) else "account"
    parts = [part.select(key, name) for name, part in parsed.items()]
    return frame.drop(list(parsed)).join(_side_by_side(engine, parts, key), on=key)


def _side_by_side(engine: Engine, frames: list[Frame], key: str) -> Frame:
    if len(frames) > _JOINS:
        groups = [frames[start : start + _JOINS] for start in range(0, len(frames), _JOINS)]
        frames = [engine.cache(_side_by_side(engine, group, key)) for group in groups]
    return reduce(lambda left, right: left.join(right, on=key), frames)


def _without_gaps(name: str, dtype: nw.dtypes.DType) -> nw.Expr:
    value = nw.col(name)
    if dtype == nw.Float64:
        return nw.when(value.is_finite()).then(value)
    if dtype == nw.String:
        # NA is also North America, and "none" an answer, and the others are names.
        lower = value.str.to_lowercase()
        filled = ~cells.is_empty_word(value) | lower.is_in(["na", "none"]) | value.is_in(["Nan", "Nat", "Null"])
        return nw.when(lower.is_in(["true", "false"])).then(lower).when(filled).then(value)
    return value
