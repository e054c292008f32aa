"""How DuckDB reads the cells of a file or a frame."""

from collections.abc import Sequence
from pathlib import Path

import duckdb
import narwhals.stable.v2 as nw
import pyarrow as pa

from wassprop.engines import engine
from wassprop.engines.engine import Frame
from wassprop.engines.source import Delimited, DeltaRows, ParquetFiles, Source

_FEW_ROWS = 2_000


def scan(connection: duckdb.DuckDBPyConnection, source: Source, columns: Sequence[str], nulls: Sequence[str]) -> Frame:
    """See `Engine.scan`."""
    data, aliases = source.data, [source.alias(name) for name in source.header]
    wanted, few = [source.alias(name) for name in columns], False
    if isinstance(data, Delimited):
        relation = read_texts(connection, [data], aliases).select(*wanted)
    elif isinstance(data, ParquetFiles) and not data.partitions:
        files = ", ".join(str(duckdb.ConstantExpression(literal_path(path))) for path in data.paths)
        # A column's statistics leave out NaN, and by default DuckDB concludes from them that there is none.
        options = "union_by_name = true, hive_partitioning = false, can_have_nan = true"
        relation = connection.sql(f"FROM read_parquet([{files}], {options})")
        # PyArrow 19 marks a UUID only in its own part of the file, which DuckDB does not read.
        cells = [f"#{at}::UUID" if kind == pa.uuid() else f"#{at}" for at, kind in enumerate(data.schema.types, 1)]
        relation = relation.project(", ".join(f"{cells[aliases.index(name)]} AS {name}" for name in wanted))
    elif isinstance(data, DeltaRows):
        relation = connection.from_arrow(data.batches([*map(source.header.index, columns)]))
        relation = relation.project(", ".join(f"#{at} AS {name}" for at, name in enumerate(wanted, 1)))
    else:
        table = source.to_arrow(columns)
        relation, few = connection.from_arrow(table), len(table) < _FEW_ROWS
    kinds = zip(wanted, relation.types, strict=True)
    cells = [f"{_cell_sql(name, kind.id, nulls, few=few)} AS {name}" for name, kind in kinds]
    return nw.from_native(relation.project(", ".join(cells)))


def read_texts(
    connection: duckdb.DuckDBPyConnection, texts: Sequence[Delimited], names: Sequence[str]
) -> duckdb.DuckDBPyRelation:
    """Regular text files with one header and separator, one after the other."""
    return connection.read_csv(
        [literal_path(text.path) for text in texts],
        columns=dict.fromkeys(names, "VARCHAR"),
        header=True,
        sep=texts[0].separator,
        quotechar='"',
        escapechar='"',
        compression="none",
        auto_detect=False,
        hive_partitioning=False,
    )


def _cell_sql(name: str, kind: str, nulls: Sequence[str], *, few: bool) -> str:
    if kind.startswith(("timestamp", "date")):
        return f"{name}::TIMESTAMP"
    if kind.endswith(("int", "integer")) or kind in ("float", "double", "decimal"):
        return name
    text = f"{name}::VARCHAR"
    trimmed, words = f"trim({text}, '{engine.SPACES}')", ", ".join(f"'{word}'" for word in ("", *nulls))
    cleaned = f"CASE WHEN {trimmed} NOT IN ({words}) THEN {trimmed} END"
    # Trimming is slow, and few cells need it. But on few rows, planning the test takes longer still.
    padded = " OR ".join(f"{start} NOT BETWEEN '!' AND chr(159)" for start in (text, f"reverse({text})"))
    short = f"strlen({text}) <= {max(map(len, nulls), default=0)}"
    return (
        cleaned
        if few
        else f"CASE WHEN {padded} THEN {cleaned} WHEN {short} AND {text} IN ({words}) THEN NULL ELSE {text} END"
    )


def literal_path(path: Path) -> str:
    """DuckDB reads a path as a pattern."""
    return "".join(f"[{character}]" if character in "*?[" else character for character in str(path.absolute()))
