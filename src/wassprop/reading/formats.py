"""A path's format, told from its content, and the sources that it holds."""

import io
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from wassprop.engines.source import ParquetFiles, Source
from wassprop.errors import WasspropError
from wassprop.reading import archives, delimited, encodings, folders, json_lines, parquet
from wassprop.reading.delta import open_delta
from wassprop.reading.headers import column_names, folded, quoted

_HEAD_BYTES = 1 << 18
_EXPORT, _UNPACK = "Export the table as CSV, a workbook or Parquet.", "Unpack it, and name the files."
_OTHER_FORMATS = {
    rb"(?s).{257}ustar(\x00| {2}\x00)": ("a tar archive", _UNPACK),
    rb"7z\xbc\xaf|Rar!\x1a\x07": ("a 7z or RAR archive", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("compressed with Zstandard", _UNPACK),
    rb"%PDF-": ("a PDF", _EXPORT),
    rb"SQLite format 3\x00": ("an SQLite database", _EXPORT),
    rb"ARROW1\x00": ("an Arrow file", _EXPORT),
}
_OTHER_TEXTS = {
    r"(?i)\s*<(!doctype html|html|table)\b": "HTML",
    r"\s*(<\?xml|<!|<[\w:]+(\s[^<>]*)?>\s*<)": "XML",
    r"\s*OFXHEADER:": "an OFX statement",
}
_JSON = r'\s*(\[\s*)?\{\s*"'
_NOTHING = r"\s*(\[\s*\]\s*)?$"
_DOCUMENT = re.compile(r"(?i)(readme|licen[sc]e)(\.\w+)?|.*\.(pdf|md|docx?)")
_TABLE = re.compile(r"(?i)\.(csv|tsv|jsonl|ndjson|xlsx?|parquet|gz|bz2|xz|zip)$")
# A gzipped table in a zip is two levels deep.
_DEEPEST = 2


@dataclass(frozen=True)
class Opener:
    """`expected` holds folded names by which to tell a header from a title. Unpacked copies go into `scratch`."""

    expected: Collection[str]
    scratch: Path
    sheets: Sequence[str]
    encoding: str | None

    def open(self, path: Path, name: str, depth: int = 0) -> list[Source]:
        if path.is_dir():
            folders.check_whole(path, name)
            return [replace(source, containers=(path,)) for source in self._members(path, name, depth, zipped=False)]
        if path.exists() and not path.is_file():
            raise WasspropError(f"{path} is not a regular file.", "Input is read more than once, so save it to a file.")
        if depth > _DEEPEST:
            raise WasspropError(f"{name} is an archive within archives.", _UNPACK)
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if copy := archives.decompressed(path, name, head, self.scratch):
            sources = self.open(copy, name, depth + 1)
        elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")) and archives.is_archive(path):
            sources = self._members(archives.unzipped(path, name, self.scratch), name, depth + 1, zipped=True)
        else:
            return self._tables(path, name, head)
        if len(sources) == 1:
            return [replace(sources[0], name=name, files=(path,), containers=())]
        return [replace(source, containers=(path,)) for source in sources]

    def _members(self, folder: Path, name: str, depth: int, *, zipped: bool) -> list[Source]:
        """Every table in a folder. A file that is passed over is named in a note, unless it is known bookkeeping."""

        def named(path: Path) -> str:
            return name if path == folder else f"{name}/{path.relative_to(folder).as_posix()}"

        listing = folders.listing(folder, name)
        sources = [open_delta(table, named(table)) for table in listing.delta_tables]
        parts, others = folders.parquet_parts(folder, listing.files, zipped=zipped)
        for root, files in parts.items():
            tables = parquet.open_files(folder, files)
            sources += [_parquet(table, named(table.paths[0] if tables[1:] else root)) for table in tables]
        passed = []
        for file in others:
            found = self._member(file, named(file), depth, hidden=folders.is_hidden(file.relative_to(folder)))
            sources += found
            passed += [] if found else [file.name]
        if not sources:
            raise WasspropError(f"{name} holds no table.")
        notes = [f"In {name}, these were passed over: {quoted(passed)}."] if passed else []
        if listing.uncommitted:
            stale = quoted([file.name for file in listing.uncommitted], 3)
            notes.append(f"In {name}, the commit log leaves out parts that were replaced or never finished: {stale}.")
        return [replace(sources[0], notes=(*sources[0].notes, *notes)), *sources[1:]]

    def _member(self, file: Path, name: str, depth: int, *, hidden: bool) -> list[Source]:
        """A file whose name starts with _ or a dot may be a table, or any program's notes to itself."""
        if _DOCUMENT.fullmatch(file.name):
            return []
        if not hidden or _TABLE.search(file.name):
            return self.open(file, name, depth)
        with suppress(WasspropError):
            sources = self.open(file, name, depth)
            return [each for each in sources if any(folded(column) in self.expected for column in each.header)]
        return []

    def _tables(self, path: Path, name: str, head: bytes) -> list[Source]:
        if head.startswith(b"PAR1"):
            return [_parquet(parquet.open_file(path), name)]
        if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from wassprop.reading.workbooks import read_workbook

            return read_workbook(path, name, self.expected, self.sheets)
        for magic, (kind, hint) in _OTHER_FORMATS.items():
            if re.match(magic, head):
                raise WasspropError(f"{name} is {kind}, which is not read.", hint)
        return [self._text(path, name, head)]

    def _text(self, path: Path, name: str, head: bytes) -> Source:
        # The head of a longer file may end within a character.
        sample = head if len(head) < _HEAD_BYTES else head.rstrip(bytes(range(128, 256)))
        encoding = encodings.detect(io.BytesIO(sample), name, self.encoding)
        start = head.decode(encoding or encodings.UTF_8, "replace").lstrip("\ufeff")
        for pattern, kind in _OTHER_TEXTS.items():
            if re.match(pattern, start):
                raise WasspropError(f"{name} is {kind}, which is not read.", _EXPORT)
        if len(head) < _HEAD_BYTES and re.match(_NOTHING, start):
            return Source(name, (), None, (path,), empty=True)
        if re.match(_JSON, start):
            encoding = encoding or encodings.of_file(path, name, self.encoding)
            header, copy = json_lines.copy_to_parquet(path, name, encoding, self.scratch)
            notes = encodings.statement(name, encoding, self.encoding)
            return Source(name, header, parquet.open_file(copy), (path,), notes=notes)
        if len(head) == _HEAD_BYTES:
            start = start[: max(start.rfind("\n"), start.rfind("\r")) + 1] or start
        return delimited.inspect(path, name, start, encoding, self.expected, whole=len(head) < _HEAD_BYTES)


def _parquet(files: ParquetFiles, name: str) -> Source:
    return Source(name, column_names(files.schema.names, name), files, files.paths, empty=not parquet.has_rows(files))
