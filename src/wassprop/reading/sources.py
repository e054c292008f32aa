"""Files and frames of every kind, opened as far as their headers."""

import hashlib
import os
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import narwhals as nw
import pyarrow as pa
import pyarrow.parquet as pq

from wassprop.engines.source import Irregular, ParquetFiles, Source, is_spark
from wassprop.errors import WasspropError
from wassprop.reading import delimited
from wassprop.reading.headers import column_names, find_column, quoted


def open_sources(
    given: Any, label: str, expected: Collection[str], sheet: str | None = None, encoding: str | None = None
) -> list[Source]:
    """A path, a frame or a list of them. `expected` holds folded names by which to tell a header from a title."""
    items = [] if given is None else list(given) if isinstance(given, list | tuple | Iterator) else [given]
    sources = []
    for number, item in enumerate(items, 1):
        if isinstance(item, str | os.PathLike):
            path = Path(item).expanduser()
            alone = sum(isinstance(other, str | os.PathLike) and Path(other).name == path.name for other in items) == 1
            name = path.name if alone and path.name else str(path)
            with reading_file(str(path)):
                sources.append(_open_path(path, name, expected, sheet))
        else:
            sources.append(_open_frame(item, f"the {label} frame" if len(items) == 1 else f"{label} frame {number}"))
    return sources


def named_column(source: Source, name: str, option: str) -> str:
    """The column that the user means by a name."""
    if (found := find_column(source.header, name)) is None:
        raise WasspropError(
            f'{source.name} has no column "{name}" for {option}.', f"Its columns are {quoted(source.header)}."
        )
    return found


def fingerprint(source: Source) -> dict[str, Any]:
    """A source's name, and for files their size and SHA-256."""
    if not source.files:
        return {"name": source.name, "bytes": None, "sha256": None}
    digest = hashlib.sha256()
    for path in source.files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return {"name": source.name, "bytes": sum(p.stat().st_size for p in source.files), "sha256": digest.hexdigest()}


@contextmanager
def reading_file(name: str) -> Iterator[None]:
    """Turn the ways in which a file can be missing or damaged into one message."""
    try:
        yield
    except FileNotFoundError:
        raise WasspropError(f"{name} does not exist.") from None
    except (OSError, EOFError, zlib.error, pa.ArrowException, Irregular) as error:
        raise WasspropError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}") from None


def _open_path(path: Path, name: str, expected: Collection[str], sheet: str | None) -> Source:
    if path.is_dir():
        return _open_folder(path, name)
    if path.exists() and not path.is_file():
        raise WasspropError(f"{path} is not a regular file.", "Input is read more than once, so save it to a file.")
    magic = _magic(path)
    if magic == b"PAR1":
        return Source(name, column_names(pq.read_schema(path).names, name), ParquetFiles((path,)), (path,))
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        from wassprop.reading.workbooks import read_workbook

        table = read_workbook(path, name, expected, sheet)
        return Source(name, tuple(table.column_names), table, (path,))
    text = delimited.inspect(path, name, expected, gzipped=magic.startswith(b"\x1f\x8b"))
    return Source(name, column_names(text.first_rows[0], name), text, (path,))


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _open_folder(path: Path, name: str) -> Source:
    import pyarrow.dataset as ds

    # Names that start with _ or . are a writer's bookkeeping.
    shown = (file for file in path.rglob("*") if not any(part[0] in "_." for part in file.relative_to(path).parts))
    files = tuple(sorted(file for file in shown if file.is_file()))
    if not files or any(_magic(file) != b"PAR1" for file in files):
        raise WasspropError(f"The folder {name} is not a folder of Parquet files.", "Name other files one by one.")
    schemas = [pq.read_schema(file) for file in files]
    for file, schema in zip(files, schemas, strict=True):
        if set(schema.names) != set(schemas[0].names):
            raise WasspropError(
                f"In {name}, {file.name} and {files[0].name} have different columns.", "Name the files one by one."
            )
    keys = dict.fromkeys(part.split("=")[0] for part in files[0].relative_to(path).parts[:-1] if "=" in part)
    if not keys:
        return Source(name, column_names(schemas[0].names, name), ParquetFiles(files), files)
    # Partition values are text: a bank's code in a folder's name keeps its leading zeros.
    partitioning = ds.partitioning(pa.schema(dict.fromkeys(keys, pa.string())), flavor="hive")
    dataset = ds.dataset(path, format="parquet", partitioning=partitioning)
    return Source(name, column_names(dataset.schema.names, name), dataset, files)


def _open_frame(frame: Any, name: str) -> Source:
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        frame = frame.to_native()
    if nw.dependencies.is_polars_lazyframe(frame):
        frame = frame.collect()
    if nw.dependencies.is_pandas_dataframe(frame):
        if levels := [level for level in frame.index.names if level is not None and level not in frame.columns]:
            frame = frame.reset_index(levels)
    elif not is_spark(frame) and not nw.dependencies.is_polars_dataframe(frame):
        if not hasattr(frame, "__arrow_c_stream__") or nw.dependencies.is_into_series(frame):
            raise WasspropError(
                f"A {type(frame).__name__} is not a table.", "Pass paths, or a pandas, Polars, Arrow or Spark frame."
            )
        frame = frame if isinstance(frame, pa.Table) else pa.table(frame)
    return Source(name, column_names(frame.column_names if isinstance(frame, pa.Table) else frame.columns, name), frame)
