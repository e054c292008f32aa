"""Which files of a folder or a zip hold its rows. Writers leave bookkeeping, and superseded parts."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from wassprop.errors import WasspropError
from wassprop.reading.headers import quoted
from wassprop.reading.parquet import is_parquet

_DELTA_LOG, _STREAM_LOG = "_delta_log", "_spark_metadata"
_UNREAD_LOGS = (".hoodie", "metadata/*.metadata.json")  # of Hudi and Iceberg
_BOOKKEEPING = re.compile(
    r"__MACOSX|\._.*|\.DS_Store|Thumbs\.db|desktop\.ini|~\$.*|\.~lock\..*|\.git.*|\.ipynb_checkpoints|\.Trash.*"
    r"|_SUCCESS|_(started|committed)_.*|\..*\.crc|_(common_|spark_)?metadata|_temporary|.*_\$folder\$"
    r"|\.(spark|hive)-staging.*|\..*\.inprogress(\..*)?"
)
_WRITE = re.compile(r"-tid-(\d+)-")


@dataclass(frozen=True)
class Listing:
    """What a folder holds at any depth, in order."""

    files: list[Path] = field(default_factory=list)
    delta_tables: list[Path] = field(default_factory=list)
    uncommitted: list[Path] = field(default_factory=list)


def listing(folder: Path, name: str) -> Listing:
    found = Listing()

    def visit(place: Path) -> None:
        if (place / _DELTA_LOG).is_dir():
            found.delta_tables.append(place)
            return
        if any(any(place.glob(log)) for log in _UNREAD_LOGS):
            raise WasspropError(
                f"{name} holds a Hudi or Iceberg table, and only its log says which rows have been deleted.",
                "Read the table with Spark and pass the frame, or export it to Parquet.",
            )
        entries = [entry for entry in sorted(place.iterdir()) if not _BOOKKEEPING.fullmatch(entry.name)]
        stale = _uncommitted(place, entries, name)
        for entry in entries:
            if not entry.is_dir():
                (found.uncommitted if entry.name in stale else found.files).append(entry)
            elif not entry.is_symlink() or not place.resolve().is_relative_to(entry.resolve()):
                visit(entry)
        if (place / _STREAM_LOG).is_dir():
            logged = _streamed(place / _STREAM_LOG)
            unlogged = {file for file in found.files if file.is_relative_to(place) and file.name not in logged}
            found.uncommitted.extend(sorted(unlogged))
            found.files[:] = [file for file in found.files if file not in unlogged]

    try:
        visit(folder)
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError):
        raise WasspropError(f"The commit log of {name} is damaged.", "Fetch or export it again.") from None
    return found


def check_whole(folder: Path, name: str) -> None:
    """Refuse a part of a table whose log lies above it."""
    logs = (parent / log for parent in folder.resolve().parents for log in (_DELTA_LOG, _STREAM_LOG, ".hoodie"))
    if log := next((log for log in logs if log.is_dir()), None):
        raise WasspropError(
            f"Only {log} says which files of {name} have been deleted.",
            "Name the table's own folder, and choose its rows with --where.",
        )


def is_hidden(path: Path) -> bool:
    return any(part[0] in "_." for part in path.parts)


def parquet_parts(folder: Path, files: Sequence[Path], *, zipped: bool) -> tuple[dict[Path, list[Path]], list[Path]]:
    """The Parquet files that are parts of one table, by its folder, and all other files.

    A zip is a bundle of exports, so in it only partitions make one table. What has a hidden name may be a copy, so it
    is a table of its own, and is compared with the others.
    """
    parts, others = defaultdict(list), []
    for file in files:
        partitions = [above for above in file.relative_to(folder).parents if "=" in above.name]
        if is_parquet(file) and (partitions or not zipped):
            path = file.relative_to(folder)
            hidden = [
                each for each in (path, *path.parents) if each.name.startswith(("_", ".")) and "=" not in each.name
            ]
            roots = [*hidden[-1:], *([partitions[-1].parent] if zipped else [Path()])]
            parts[folder / max(roots, key=lambda root: len(root.parts))].append(file)
        elif partitions and not zipped and not is_hidden(Path(file.name)):
            raise WasspropError(
                f"{file} is not Parquet, so the partition {partitions[0].name} cannot become a column.",
                "Write the table as Parquet, or name the files one by one.",
            )
        else:
            others.append(file)
    return parts, others


def _uncommitted(folder: Path, entries: Sequence[Path], name: str) -> set[str]:
    """The parts that Databricks' markers in one folder rule out. A write without any marker is old, and counts."""
    logs = [json.loads(marker.read_bytes()) for marker in folder.glob("_committed_*")]
    added, removed = ({part for log in logs for part in log[change]} for change in ("added", "removed"))
    names = {entry.name for entry in entries}
    if lost := sorted(added - removed - names):
        raise WasspropError(
            f"{name} lacks parts that its commit log lists: {quoted(lost, 3)}.", "Fetch or export it again."
        )
    markers = [*folder.glob("_started_*"), *folder.glob("_committed_*")]
    writes = {marker.name.rpartition("_")[2] for marker in markers}
    marked = {part for part in names if (write := _WRITE.search(part)) and write[1] in writes}
    return removed | (marked - added)


def _streamed(log: Path) -> set[str]:
    """The parts that a Spark stream has committed. Each batch lists its own, under a line with a version."""
    lines = (line for batch in log.glob("[0-9]*") for line in batch.read_bytes().splitlines()[1:])
    return {unquote(json.loads(line)["path"]).rpartition("/")[2] for line in lines}
