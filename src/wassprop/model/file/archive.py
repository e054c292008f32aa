"""The archive: a ZIP of one JSON document, NumPy arrays and Parquet tables, each with a checksum.

Nothing in it is code, and no pickle is read. In memory its content is a tree of dictionaries and lists, whose leaves
are JSON values, arrays and tables. In the document, a leaf of the last two kinds is `{"$member": name}`.
A table of accounts is `{"$file": name}`, and stays a Parquet file. A large one is read only in parts, as they are
needed, so it has a checksum for each part beside its name.
"""

import hashlib
import io
import json
import struct
import zipfile
import zlib
from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wassprop.engines.blocks import with_plain_text
from wassprop.history.by_account import Opener
from wassprop.model.file.parts import PART_BYTES, InParts, OpenFile
from wassprop.threads import in_parallel

Tree = Any

DOCUMENT = "model.json"
LARGE_BYTES = 2**23
_MANIFEST, _MEMBER, _FILE, _PARTS = "manifest.json", "$member", "$file", "crc32"
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a ZIP member: the lengths of what lies between it and the content


def write_parquet(tables: Iterable[pa.Table], sink: Path | io.BytesIO, group_rows: int | None = None) -> None:
    """One or more tables with the same columns, with coded text as plain text."""
    first = next(rest := map(with_plain_text, tables))
    # Dictionaries and statistics only slow lists of numbers down.
    flat = [field.name for field in first.schema if field.type == pa.string()]
    options = {"use_dictionary": [*flat, "_traits.list.element"], "write_statistics": flat, "write_batch_size": 2**16}
    with pq.ParquetWriter(sink, first.schema, **options) as writer:
        for table in chain([first], rest):
            writer.write_table(table, group_rows)


def write_archive(path: Path, manifest: dict[str, Any], tree: Tree) -> None:
    """A leaf may also be the path of a Parquet file. Members are named after their place in the tree."""
    written: dict[int, Tree] = {}
    checksums: dict[str, str] = {}

    def add(name: str, leaf: Any) -> dict[str, Any]:
        in_parts, digest, parts = isinstance(leaf, Path) and leaf.stat().st_size > LARGE_BYTES, hashlib.sha256(), []
        with _encoded(leaf) as source, archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
            while part := source.read(PART_BYTES):
                if in_parts:
                    parts.append(zlib.crc32(part))
                else:
                    digest.update(part)
                member.write(part)
        if in_parts:
            return {_FILE: name, _PARTS: parts}
        checksums[name] = digest.hexdigest()
        return {_FILE if isinstance(leaf, Path) else _MEMBER: name}

    def plain(node: Tree, place: str) -> Tree:
        if isinstance(node, dict):
            return {key: plain(item, f"{place}/{key}") for key, item in node.items()}
        if isinstance(node, list | tuple):
            return [plain(item, f"{place}/{index}") for index, item in enumerate(node)]
        if not isinstance(node, np.ndarray | pa.Array | pa.Table | Path):
            return node
        if id(node) not in written:
            written[id(node)] = add(place[1:] + (".npy" if isinstance(node, np.ndarray) else ".parquet"), node)
        return written[id(node)]

    # Given nothing that seeks, zipfile writes front to back, which is all that some cluster volumes allow.
    with (
        path.open("wb") as file,
        zipfile.ZipFile(SimpleNamespace(write=file.write, flush=file.flush), "w") as archive,
    ):
        add(DOCUMENT, json.dumps(plain(tree, ""), allow_nan=False).encode())
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest | {"sha256": checksums}, indent=1))


def _encoded(leaf: Any) -> IO[bytes]:
    if isinstance(leaf, Path):
        return leaf.open("rb")
    content = io.BytesIO()
    if isinstance(leaf, bytes):
        content.write(leaf)
    elif isinstance(leaf, np.ndarray):
        np.save(content, leaf, allow_pickle=False)
    else:
        write_parquet([leaf if isinstance(leaf, pa.Table) else pa.table({"text": leaf})], content)
    content.seek(0)
    return content


class Archive:
    """An open archive. Any fault in it raises whatever the library that finds it raises."""

    def __init__(self, file: OpenFile) -> None:
        self._file, self._zip = file, zipfile.ZipFile(file.stream)
        self._contents: dict[str, bytes] = {}
        self._members: dict[str, Any] = {}
        self.manifest = json.loads(self._zip.read(self._entry(_MANIFEST)))

    def tree(self) -> Tree:
        # Reading is mostly checking, which the cores can share.
        sizes = {name: self._zip.getinfo(name).file_size for name in self.manifest["sha256"]}
        in_parallel(self.content, sorted(sizes, key=sizes.__getitem__, reverse=True))

        def resolved(node: dict[str, Any]) -> Tree:
            if _MEMBER in node:
                return self.member(node[_MEMBER])
            return self.file(node[_FILE], node.get(_PARTS)) if _FILE in node else node

        return json.loads(self.content(DOCUMENT), object_hook=resolved)

    def names(self) -> set[str]:
        return {*self._zip.namelist(), *self.manifest["sha256"]}

    def member(self, name: str) -> Any:
        """An array or a table, by the ending of its name."""
        if name not in self._members:
            content = self.content(name)
            if name.endswith(".npy"):
                self._members[name] = np.load(io.BytesIO(content), allow_pickle=False)
            else:
                self._members[name] = pq.ParquetFile(pa.BufferReader(content)).read()
        return self._members[name]

    def file(self, name: str, checksums: list[int] | None = None) -> Opener:
        """A Parquet file. With the `checksums` of its parts, nothing of it is read yet."""
        if checksums is None:
            return partial(pa.BufferReader, self.content(name))
        entry = self._entry(name)
        between = _LOCAL_HEADER.unpack(self._file.read(entry.header_offset, _LOCAL_HEADER.size))
        return InParts(self._file, entry.header_offset + _LOCAL_HEADER.size + sum(between), entry.file_size, checksums)

    def content(self, name: str) -> bytes:
        if name not in self._contents:
            if (
                hashlib.sha256(content := self._zip.read(self._entry(name))).hexdigest()
                != self.manifest["sha256"][name]
            ):
                raise ValueError(name)
            self._contents[name] = content
        return self._contents[name]

    def _entry(self, name: str) -> zipfile.ZipInfo:
        """Members are never compressed, so a small file cannot unpack into a huge one."""
        if (entry := self._zip.getinfo(name)).compress_type != zipfile.ZIP_STORED:
            raise ValueError(name)
        return entry
