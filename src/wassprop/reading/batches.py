"""Many files as one frame. Planning takes longer than reading a small file, so small ones are cleaned together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from wassprop.engines.duck import DuckDBEngine
from wassprop.engines.engine import Frame, stacked
from wassprop.engines.source import Delimited, Irregular, Source
from wassprop.errors import WasspropError
from wassprop.reading.cells import is_written
from wassprop.reading.columns import FileColumns, InputColumns
from wassprop.reading.staging import stage
from wassprop.reading.workspace import IN_UTC, Workspace

_SMALL_BYTES = 2 * 10**6
_BATCH_FILES = 250
# No header has such names, since spaces around a name are dropped.
_PLACE = (" file", " row")


@dataclass(frozen=True)
class _Part:
    """A small file, with the cells that are needed of it."""

    index: int
    source: Source
    cells: pa.Table


class _Trial(Workspace):
    """A workspace for a batch. One unreadable value in it may be a whole file with another convention."""

    def report(self, source: Source, column: str, bad: Frame, counts: tuple[int, int], what: str, hint: str) -> None:
        raise WasspropError(f'"{column}" is not written alike in {source.name}.')


def stage_all(space: Workspace, sources: Sequence[Source], selection: InputColumns, *, whole: bool = False) -> Frame:
    """The staged rows of every file that can be read. The others' problems are gathered."""
    frames: list[Frame] = []
    small = defaultdict(list)
    for index, source in enumerate(sources):
        size = sum(path.stat().st_size for path in source.files)
        small[(source.header, is_written(source)) if 0 < size < _SMALL_BYTES else index].append(index)
    for indices in small.values():
        columns = selection.columns[sources[indices[0]].header]
        if len(indices) == 1:
            with space.problems.gathered():
                frames.append(stage(space, sources[indices[0]], columns, indices[0], whole=whole))
            continue
        for batch in _batches(space, {index: sources[index] for index in indices}, columns.needed(whole=whole)):
            frames += _stage_batch(space, batch, columns, whole)
    if not frames:
        space.problems.stop()
    return stacked(space.engine, frames)


def _batches(space: Workspace, sources: dict[int, Source], names: list[str]) -> Iterator[list[_Part]]:
    """Files whose cells have the same types. They are decoded on this machine, whatever the engine."""
    indices = list(sources)
    with closing(DuckDBEngine(space.reading)) as engine:
        for start in range(0, len(indices), _BATCH_FILES):
            alike = defaultdict(list)
            batch = {index: sources[index] for index in indices[start : start + _BATCH_FILES]}
            for index, cells in _cells(space, engine, batch, names):
                place = [np.full(len(cells), index, np.int32), np.arange(1, len(cells) + 1)]
                table = pa.table([*cells.columns, *place], names=[*names, *_PLACE])
                alike[table.schema].append(_Part(index, sources[index], table))
            yield from alike.values()


def _cells(
    space: Workspace, engine: DuckDBEngine, sources: dict[int, Source], names: list[str]
) -> Iterator[tuple[int, pa.Table]]:
    files = list(sources.values())
    regular = all(isinstance(file.data, Delimited) and file.data.regular and not file.notes for file in files)
    if regular and len({file.data.separator for file in files}) == 1:
        with suppress(Irregular):
            yield from zip(sources, engine.texts(files, names), strict=True)
            return
    for index, source in sources.items():
        with space.problems.gathered(), engine.releasing():
            cells = replace(space, engine=engine).stage(source, names, lambda raw: raw)
            yield index, _with_zones(engine.collect(cells), source, names)


def _with_zones(cells: pa.Table, source: Source, names: list[str]) -> pa.Table:
    """Staged cells with the types that they had, so that a batch's times keep their zone."""

    def column(name: str) -> pa.ChunkedArray:
        alias, zone = source.alias(name), source.zone(name)
        return cells[alias + IN_UTC].cast(pa.timestamp("us", zone)) if zone else cells[alias]

    return pa.table(list(map(column, names)), names=names)


def _stage_batch(space: Workspace, parts: list[_Part], columns: FileColumns, whole: bool) -> list[Frame]:
    """Files as one table if they are written alike, and else in halves, down to the file that is at fault."""
    first = parts[0].source
    if len(parts) == 1:
        with space.problems.gathered():
            return [stage(space, first, columns, parts[0].index, whole=whole)]
        return []
    table = pa.concat_tables(part.cells for part in parts).combine_chunks()
    files = first.files if is_written(first) else ()
    source = Source(f"{first.name} and {len(parts) - 1:,} more", tuple(table.column_names), table, files)
    trial = _Trial(space.engine, space.reading, space.scratch, [])
    with suppress(WasspropError):
        frame = stage(trial, source, columns, None, whole=whole)
        trial.problems.stop()
        space.notes.extend(trial.notes)
        space.found.update(trial.found)
        return [frame]
    middle = len(parts) // 2
    return [frame for half in (parts[:middle], parts[middle:]) for frame in _stage_batch(space, half, columns, whole)]
