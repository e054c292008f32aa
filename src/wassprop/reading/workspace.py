"""What the steps of reading share: how a source is staged, and how its unreadable values are reported."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import narwhals.stable.v2 as nw

from wassprop.engines.engine import Engine, Frame, first_rows
from wassprop.engines.source import Delimited, Irregular, Source
from wassprop.errors import WasspropError
from wassprop.reading.delimited import regularize
from wassprop.reading.encodings import codec_name, of_file, statement
from wassprop.reading.options import Reading
from wassprop.reading.problems import Problems
from wassprop.reading.sources import reading_file

# Up to this share of a column's values may be unreadable before the run stops.
TRACE = 0.001
IN_UTC = "_utc"
# What databases, Python and pandas write for an empty cell. The case matters, since Null and Nan are names.
NULLS = ("NULL", "null", "\\N", "NaN", "nan", "None", "NaT", "<NA>")


@dataclass(frozen=True)
class Workspace:
    """What every step of reading needs: the engine, the options, a folder for copies, and the notes so far."""

    engine: Engine
    reading: Reading
    scratch: Path
    notes: list[str]
    text_attributes: Collection[str] = ()
    label: str | None = None  # the column that marks known cases
    cautions: dict[str, float] = field(default_factory=dict)
    problems: Problems = field(default_factory=Problems)
    found: set[tuple[str, str]] = field(default_factory=set)  # options, with the values that the data showed

    def stage(
        self, source: Source, columns: Sequence[str], prepare: Callable[[Frame], Frame], nulls: Sequence[str] = NULLS
    ) -> Frame:
        """Read a source once, keeping what `prepare` makes of some of its columns, with the rows numbered."""
        columns = list(dict.fromkeys(columns))

        def read(source: Source) -> Frame:
            return self.engine.cache(prepare(self._scan(source, columns, nulls)), numbered=True)

        self.notes.extend(note for note in source.notes if note not in self.notes)
        is_text = isinstance(source.data, Delimited)
        if is_text and source.data.regular:
            with suppress(Irregular):
                return read(source)
        with reading_file(source.name):
            if is_text:
                given = self.reading.encoding and codec_name(self.reading.encoding)
                encoding = source.data.encoding or of_file(source.data.path, source.name, given)
                self.notes.extend(statement(source.name, encoding, given))
                source = replace(source, data=regularize(source.data, source.name, encoding, self.scratch, self.notes))
            return read(source)

    def _scan(self, source: Source, columns: Sequence[str], nulls: Sequence[str]) -> Frame:
        """A column of times with a zone comes as its clock, and in naive UTC under its alias with `IN_UTC` after it."""
        frame = self.engine.scan(source, columns, nulls)
        for column, (alias, kind) in zip(columns, frame.collect_schema().items(), strict=True):
            if kind == nw.Datetime and (zone := source.zone(column)):
                frame = frame.with_columns(nw.col(alias).alias(alias + IN_UTC))
                frame = frame if zone == "UTC" else self.engine.with_clock(frame, alias, alias + IN_UTC, zone)
        return frame

    def report(self, source: Source, column: str, bad: Frame, counts: tuple[int, int], what: str, hint: str) -> None:
        """Note a trace of unreadable values (the `text` of `bad`), and stop at more. `counts` are bad and all."""
        shown = "; ".join(f'row {row["row"]:,}: "{row["text"][:80]}"' for row in first_rows(self.engine, bad))
        message = f'In {source.name}, {counts[0]:,} of {counts[1]:,} values of "{column}" are not {what} ({shown}).'
        if counts[0] > TRACE * counts[1]:
            raise WasspropError(message, hint)
        self.notes.append(message)

    def caution(self, message: str, share: float = 1.0) -> None:
        """`share` is how much of the input's accounts or money it touches: all, where that cannot be told."""
        self.cautions[message] = share
