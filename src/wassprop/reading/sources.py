"""Files and frames of every kind, opened as far as their headers."""

import gzip
import hashlib
import lzma
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from wassprop.engines.source import Delimited, Irregular, Source, is_spark
from wassprop.errors import WasspropError
from wassprop.reading.encodings import ENCODING_HINT, codec_name
from wassprop.reading.formats import Opener
from wassprop.reading.headers import column_names, find_column, quoted


def open_sources(
    given: Any, label: str, expected: Collection[str], scratch: Path, sheets: Sequence[str], encoding: str | None
) -> list[Source]:
    """A path, a frame or a list of them. A zip, a folder or a workbook gives a source for each of its tables."""
    opener = Opener(expected, scratch, sheets, encoding and codec_name(encoding))
    items = [] if given is None else list(given) if isinstance(given, list | tuple | Iterator) else [given]
    names = Counter(Path(item).name for item in items if isinstance(item, str | os.PathLike))
    sources = []
    for number, item in enumerate(items, 1):
        if isinstance(item, str | os.PathLike):
            path = Path(item).expanduser()
            name = path.name if path.name and names[path.name] == 1 else str(path)
            with reading_file(str(path)):
                sources += opener.open(path, name)
        else:
            sources.append(_open_frame(item, f"the {label} frame" if len(items) == 1 else f"{label} frame {number}"))
    return sources


def named_column(source: Source, name: str, option: str) -> str:
    """The column that the user means by a name."""
    if (found := find_column(source.header, name)) is None:
        raise WasspropError(
            f'{source.name} has no column "{name}" for {option}.',
            f"Its columns are {quoted(source.header)}.{garbling_hint(source)}",
        )
    return found


def garbling_hint(source: Source) -> str:
    """What to add to a message about a missing column, if the header's encoding may be to blame."""
    encoding = source.data.encoding if isinstance(source.data, Delimited) else None
    if not encoding or encoding.startswith("utf") or "".join(source.header).isascii():
        return ""
    return f"\n{source.name} was read as {encoding}. {ENCODING_HINT}"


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
    except FileNotFoundError as error:
        raise WasspropError(f"{error.filename or name} does not exist.") from None
    except UnicodeError as error:
        raise WasspropError(f"{name} cannot be read: {error}.", "Name its encoding with --encoding.") from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError) as error:
        cause = "its checksum fails" if "CRC" in str(error) else error
        raise WasspropError(f"{name} is damaged, and cannot be read: {cause}.", "Fetch or export it again.") from None
    except (OSError, pa.ArrowException, Irregular) as error:
        raise WasspropError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}") from None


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
    header = column_names(frame.column_names if isinstance(frame, pa.Table) else frame.columns, name)
    return Source(name, header, frame, empty=not is_spark(frame) and not len(frame))
