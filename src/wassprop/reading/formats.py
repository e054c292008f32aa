"""A path's format, told from its content, and the sources that it holds."""

import io
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from wassprop.engines.source import Source
from wassprop.errors import WasspropError
from wassprop.reading import archives, delimited, encodings, json_lines, parquet
from wassprop.reading.delta import LOG
from wassprop.reading.headers import column_names, quoted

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
_DOCUMENT = re.compile(r"(?i)(readme|licen[sc]e)(\.\w+)?|.*\.(pdf|md|docx?)")
# A gzipped table in a zip is two levels deep.
_DEEPEST = 2


@dataclass(frozen=True)
class Opener:
    """`expected` holds folded names by which to tell a header from a title. Unpacked copies go into `scratch`."""

    expected: Collection[str]
    scratch: Path
    sheet: str | None
    encoding: str | None

    def open(self, path: Path, name: str, depth: int = 0) -> list[Source]:
        if path.is_dir():
            files = parquet.open_folder(path, name)
            return [Source(name, column_names(files.schema.names, name), files, files.paths, (path,))]
        if path.exists() and not path.is_file():
            raise WasspropError(f"{path} is not a regular file.", "Input is read more than once, so save it to a file.")
        if depth > _DEEPEST:
            raise WasspropError(f"{name} is an archive within archives.", _UNPACK)
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if copy := archives.decompressed(path, name, head, self.scratch):
            sources = self.open(copy, name, depth + 1)
        elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")) and archives.is_archive(path):
            sources = self._members(archives.unzipped(path, name, self.scratch), name, depth + 1)
        else:
            return [self._table(path, name, head)]
        if len(sources) == 1:
            return [replace(sources[0], name=name, files=(path,), containers=())]
        return [replace(source, containers=(path,)) for source in sources]

    def _members(self, folder: Path, name: str, depth: int) -> list[Source]:
        if log := next(folder.rglob(LOG), None):
            return self.open(log.parent, name)
        files = parquet.visible_files(folder)
        tables = [file for file in files if not _DOCUMENT.fullmatch(file.name)]
        if not tables:
            raise WasspropError(f"{name} holds no table.")
        if any("=" in str(file.relative_to(folder).parent) for file in files) and all(map(parquet.is_parquet, files)):
            return self.open(folder, name)
        first, *rest = (
            source
            for file in tables
            for source in self.open(file, f"{name}/{file.relative_to(folder).as_posix()}", depth)
        )
        if documents := [file.name for file in files if _DOCUMENT.fullmatch(file.name)]:
            first = replace(first, notes=(*first.notes, f"In {name}, these were passed over: {quoted(documents)}."))
        return [first, *rest]

    def _table(self, path: Path, name: str, head: bytes) -> Source:
        if head.startswith(b"PAR1"):
            files = parquet.open_file(path)
            return Source(name, column_names(files.schema.names, name), files, (path,))
        if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from wassprop.reading.workbooks import read_workbook

            table = read_workbook(path, name, self.expected, self.sheet)
            return Source(name, tuple(table.column_names), table, (path,))
        for magic, (kind, hint) in _OTHER_FORMATS.items():
            if re.match(magic, head):
                raise WasspropError(f"{name} is {kind}, which is not read.", hint)
        return self._text(path, name, head)

    def _text(self, path: Path, name: str, head: bytes) -> Source:
        encoding = encodings.detect(io.BytesIO(head), name, self.encoding)
        start = head.decode(encoding or encodings.UTF_8, "replace").lstrip("\ufeff")
        for pattern, kind in _OTHER_TEXTS.items():
            if re.match(pattern, start):
                raise WasspropError(f"{name} is {kind}, which is not read.", _EXPORT)
        if re.match(_JSON, start):
            encoding = encoding or self.encoding or encodings.UTF_8
            header, copy = json_lines.copy_to_parquet(path, name, encoding, self.scratch)
            notes = encodings.statement(name, encoding, self.encoding)
            return Source(name, header, parquet.open_file(copy), (path,), notes=notes)
        if len(head) == _HEAD_BYTES:
            start = start[: max(start.rfind("\n"), start.rfind("\r")) + 1] or start
        text = delimited.inspect(path, name, start, encoding, self.expected)
        return Source(name, column_names(text.first_rows[0], name), text, (path,))
