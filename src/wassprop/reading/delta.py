"""The live files of a Delta table. Its folder also holds deleted ones, and only the log tells them apart."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow.parquet as pq

from wassprop.engines.source import Partition
from wassprop.errors import WasspropError

LOG = "_delta_log"
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet")
# Reader features that leave the data files plain Parquet, or whose use shows in the log and is refused there.
_HARMLESS = {"timestampNtz", "typeWidening", "vacuumProtocolCheck", "deletionVectors", "columnMapping"}


def live_files(folder: Path, name: str) -> dict[Path, Partition]:
    """The files of the latest version, each with its partition values."""
    live: dict[str, dict[str, Any]] = {}
    latest: dict[str, Any] = {"protocol": {}, "metaData": {}}
    try:
        for actions in _versions(folder / LOG, name):
            # Within a version, a file that is both removed and added stays.
            for action in sorted(actions, key=lambda action: not action.get("remove")):
                if removed := action.get("remove"):
                    live.pop(unquote(removed["path"]), None)
                if added := action.get("add"):
                    live[unquote(added["path"])] = added
                latest |= {kind: action[kind] for kind in latest if action.get(kind)}
    except (json.JSONDecodeError, KeyError, AttributeError):
        raise _unreadable(name, "a damaged log") from None
    if features := set(latest["protocol"].get("readerFeatures") or ()) - _HARMLESS:
        raise _unreadable(name, f"the feature {min(features)}")
    if dict(latest["metaData"].get("configuration") or {}).get("delta.columnMapping.mode", "none") != "none":
        raise _unreadable(name, "column mapping")
    if any(added.get("deletionVector") for added in live.values()):
        raise _unreadable(name, "deletion vectors")
    if any(re.match(r"/|\w+:/", path) or ".." in Path(path).parts for path in live):
        raise _unreadable(name, "files outside its folder")
    if not live:
        raise WasspropError(f"The Delta table {name} is empty.")
    return {folder / path: dict(added.get("partitionValues") or {}) for path, added in live.items()}


def _versions(log: Path, name: str) -> Iterator[list[dict[str, Any]]]:
    """The actions of the last whole checkpoint, then those of each commit after it."""
    parts: dict[tuple[int, int], list[Path]] = {}
    for path in log.iterdir():
        if match := _CHECKPOINT.fullmatch(path.name):
            parts.setdefault((int(match[1]), int(match[2] or 1)), []).append(path)
    start, count = max((key for key, paths in parts.items() if len(paths) == key[1]), default=(-1, 0))
    commits = sorted(path for path in log.glob("[0-9]" * 20 + ".json") if int(path.stem) > start)
    if [int(path.stem) - start for path in commits] != list(range(1, len(commits) + 1)) or not (commits or count):
        raise _unreadable(name, "versions missing from its log")
    yield [action for path in parts.get((start, count), ()) for action in pq.ParquetFile(path).read().to_pylist()]
    for path in commits:
        yield [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def _unreadable(name: str, cause: str) -> WasspropError:
    return WasspropError(
        f"{name} is a Delta table with {cause}, so its live rows cannot be told here.",
        'Pass the frame from spark.read.format("delta") or polars.read_delta, or export the table to Parquet.',
    )
