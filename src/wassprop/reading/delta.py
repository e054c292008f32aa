"""A Delta table at its latest version. Its folder also holds deleted rows, and only its log tells them apart."""

import re
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from wassprop.engines.source import DeltaRows, Source
from wassprop.errors import WasspropError
from wassprop.reading.headers import column_names

_BY_SPARK = 'Pass the frame from spark.read.format("delta"), or export the table to Parquet.'


def open_delta(folder: Path, name: str) -> Source:
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise WasspropError(f"{name} is a Delta table.", 'Install its reader with: pip install ".[delta]"') from None
    try:
        table = DeltaTable(folder.resolve().as_uri())
        paths = sorted(map(unquote, pa.table(table.get_add_actions())["path"].to_pylist()))
        # A log may name any file or address, and only what the user named is to be read.
        if any(re.match(r"/|\w+:/", path) or ".." in Path(path).parts for path in paths):
            raise WasspropError(f"{name} is a Delta table with files outside its folder.", _BY_SPARK)
        files = tuple((folder / path).resolve(strict=True) for path in paths)
        rows = DeltaRows(table, pa.schema(table.schema().to_arrow()))
    except DeltaError as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise WasspropError(f"{name} cannot be read as a Delta table: {cause}.", _BY_SPARK) from None
    return Source(name, column_names(rows.schema.names, name), rows, files, empty=not files)
