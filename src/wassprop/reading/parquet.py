"""Parquet files as one table: their partitions, and one type for each column."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from wassprop.engines.source import ParquetFiles, Partition

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def open_file(path: Path) -> ParquetFiles:
    return ParquetFiles((path,), _schema(path))


def has_rows(files: ParquetFiles) -> bool:
    return any(pq.read_metadata(path).num_rows for path in files.paths)


def open_files(folder: Path, files: Sequence[Path]) -> list[ParquetFiles]:
    """The files under a folder, as one table for each set of columns and of their time zones."""
    alike = defaultdict(list)
    for file in files:
        schema = _schema(file)
        # Polars writes a partition's column into the files as well, and there it has its type.
        partition = _partition(file.relative_to(folder).parts[:-1])
        partition = {key: value for key, value in partition.items() if key not in schema.names}
        zones = [(field.name, field.type.tz) for field in schema if getattr(field.type, "tz", None)]
        alike[frozenset([*schema.names, *partition, *zones])].append((file, schema, partition))
    return [_table(*zip(*parts, strict=True)) for parts in alike.values()]


def _table(files: tuple[Path, ...], schemas: Sequence[pa.Schema], partitions: tuple[Partition, ...]) -> ParquetFiles:
    names = [*schemas[0].names, *partitions[0]]
    types: dict[str, set[pa.DataType]] = {column: set() for column in names}
    for schema, partition in zip(schemas, partitions, strict=True):
        # Partition values are text: a bank's code in a folder's name keeps its leading zeros.
        for column, kind in [*zip(schema.names, schema.types, strict=True), *((key, pa.string()) for key in partition)]:
            types[column].add(kind)
    # The engines match the columns of several files without regard to case.
    distinct = len({column.lower() for column in names}) == len(names)
    if distinct and not any(partitions) and all(len(kinds) == 1 for kinds in types.values()):
        return ParquetFiles(files, schemas[0])
    return ParquetFiles(files, pa.schema({column: _widest(list(types[column])) for column in names}), partitions)


def _schema(path: Path) -> pa.Schema:
    """With UUIDs as such, which PyArrow 19 takes for plain bytes."""
    with pq.ParquetFile(path) as file:
        uuids = {column.path for column in file.schema if column.logical_type.type == "UUID"}
        return pa.schema(field.with_type(pa.uuid()) if field.name in uuids else field for field in file.schema_arrow)


def _partition(folders: Sequence[str]) -> Partition:
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs}


def _widest(kinds: Sequence[pa.DataType]) -> pa.DataType:
    """The type that holds the values of all: text, if no other does."""
    if len(kinds) == 1:
        return kinds[0]
    plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
    # Arrow's common type of a decimal and an integer is a digit short.
    plain = [pa.float64() if pa.types.is_decimal(kind) else kind for kind in plain]
    with suppress(pa.ArrowException):
        return pa.unify_schemas([pa.schema({"": kind}) for kind in plain], promote_options="permissive").types[0]
    return pa.large_string()
