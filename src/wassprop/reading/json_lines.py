"""JSON Lines, or a JSON list of objects, copied to Parquet. A nested field becomes a column such as `card.id`."""

import json
import tempfile
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import Any

import duckdb

from wassprop.engines.duck_scan import literal_path
from wassprop.errors import WasspropError
from wassprop.reading.headers import column_names
from wassprop.threads import thread_count

# From here on, a float has too few digits.
_LONG_INTEGER = r"-?\d{16,}"


def copy_to_parquet(path: Path, name: str, encoding: str, scratch: Path) -> tuple[tuple[str, ...], Path]:
    """The columns' names, and the copy. Text stays text: DuckDB's own typing would guess the order of day and month."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    plain, copy = folder / "rows.json", folder / "rows.parquet"
    with path.open(encoding=encoding) as source, plain.open("w", encoding="utf-8") as target:
        piece = source.read(1 << 20).lstrip("\ufeff")
        layout = "array" if piece.lstrip().startswith("[") else "unstructured"
        while piece:
            target.write(piece)
            piece = source.read(1 << 20)
    settings: dict[str, Any] = {"threads": thread_count(), "temp_directory": str(folder / "spill")}
    try:
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            objects = connection.sql(f"FROM read_json_objects({_text(literal_path(plain))}, format = '{layout}')")
            survey = rf"json_group_structure(json), bool_or(regexp_matches(json, ':\s*{_LONG_INTEGER}'))"
            outline, has_long_integers = objects.aggregate(survey).fetchall()[0]
            structure = json.loads(outline)
            if not isinstance(structure, dict):
                raise WasspropError(f"{name} is JSON, but not every record is an object.", "Give one for each row.")
            fields = dict(_fields(structure, ()))
            header = column_names([".".join(keys) for keys in fields], name)
            pointers = ["".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys) for keys in fields]
            values = objects.project(f"json_extract(json, [{', '.join(map(_text, pointers))}]) AS cells")
            kinds = {f"cells[{place}]": kind for place, kind in enumerate(fields.values(), 1)}
            if has_long_integers:
                kinds |= dict.fromkeys(_rounded(values, kinds), "JSON")
            cells = (f"{_cell(value, kind)} AS c{place}" for place, (value, kind) in enumerate(kinds.items(), 1))
            values.project(", ".join(cells)).write_parquet(str(copy))
    except duckdb.InvalidInputException:
        where = "" if layout == "array" else _first_broken_line(plain)
        raise WasspropError(
            f"{name} cannot be read as JSON{where}.", "Give one whole object on each line, of at most 16 MB."
        ) from None
    plain.unlink()
    return header, copy


def _first_broken_line(path: Path) -> str:
    """DuckDB's own count of lines is not exact."""
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                json.loads(line.strip() or b"{}")
            except (ValueError, RecursionError):
                return f" at line {number:,}"
    return ""


def _fields(structure: dict[str, Any], above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, kind in structure.items():
        if isinstance(kind, dict):
            yield from _fields(kind, (*above, key))
        else:
            yield (*above, key), kind


def _rounded(values: duckdb.DuckDBPyRelation, kinds: dict[str, Any]) -> list[str]:
    """The fields that DuckDB takes for floats, though they hold integers that a float would round."""
    floats = [value for value, kind in kinds.items() if kind == "DOUBLE"]
    tests = [f"bool_or(regexp_full_match({value}, '{_LONG_INTEGER}'))" for value in floats]
    return list(compress(floats, values.aggregate(", ".join(tests)).fetchall()[0])) if floats else []


def _cell(value: str, kind: Any) -> str:
    text = f"({value} ->> '$')"
    if kind == "DOUBLE":
        return f"{text}::DOUBLE"
    if kind != "JSON":
        return text
    # Among text, whose decimal mark may be the comma, the number 1.234 is written 1234e-3.
    fraction = f"contains({text}, '.') AND NOT contains({text}, 'e')"
    markless = f"replace({text}, '.', '') || 'e-' || length(split_part({text}, '.', 2))"
    number = f"CASE WHEN suffix({text}, '.0') THEN split_part({text}, '.', 1) ELSE {markless} END"
    # Python writes NaN and Infinity, which JSON does not have.
    finite = f"CASE WHEN {fraction} THEN {number} WHEN isfinite({text}::DOUBLE) THEN {text} END"
    return f"CASE WHEN json_type({value}) = 'DOUBLE' THEN {finite} ELSE {text} END"


def _text(value: str) -> str:
    return str(duckdb.ConstantExpression(value))
