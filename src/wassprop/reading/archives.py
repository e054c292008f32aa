"""Compressed files and zip archives, unpacked to a temporary folder. Unpacking them whole tests their checksums."""

import bz2
import gzip
import lzma
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from wassprop.errors import WasspropError

_PIECE_BYTES = 1 << 20
# Tables shrink to a tenth or so. What grows by this factor, and past this size, would only fill the disk.
MOST_GROWTH, ANY_GROWTH_BYTES = 200, 500_000_000
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}


def decompressed(path: Path, name: str, start: bytes, scratch: Path) -> Path | None:
    """A plain copy of a file whose first bytes show that it is compressed."""
    if start.startswith(b"\x1f\x8b"):
        pieces = _gzip_pieces(path)
    elif re.match(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", start):
        pieces = _stream_pieces(path, bz2.BZ2Decompressor)
    elif start.startswith(b"\xfd7zXZ\x00"):
        pieces = _stream_pieces(path, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ))
    else:
        return None
    with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
        for piece in pieces:
            copy.write(piece)
            _check_growth(path, name, copy.tell())
    return Path(copy.name)


def _gzip_pieces(path: Path) -> Iterator[bytes]:
    with gzip.open(path) as packed:
        yield from iter(partial(packed.read, _PIECE_BYTES), b"")


def _stream_pieces(path: Path, new_stream: Callable[[], Any]) -> Iterator[bytes]:
    """The content of every stream. `bz2.open` and `lzma.open` end in silence at padding, or at a damaged stream."""
    number, stream = 1, new_stream()
    with path.open("rb") as file:
        for packed in iter(partial(file.read, _PIECE_BYTES), b""):
            while packed or not (stream.eof or stream.needs_input):
                if stream.eof:
                    packed = packed.lstrip(b"\0")
                    if not packed:
                        break
                    number, stream = number + 1, new_stream()
                try:
                    yield stream.decompress(packed, _PIECE_BYTES)
                except (OSError, lzma.LZMAError):
                    raise EOFError(f"its stream {number} holds invalid data") from None
                packed = stream.unused_data
    if not stream.eof:
        raise EOFError(f"its stream {number} is cut short")


def is_archive(path: Path) -> bool:
    """Whether a file is a zip other than a workbook."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _WORKBOOK_PARTS.isdisjoint(archive.namelist())


def unzipped(path: Path, name: str, scratch: Path) -> Path:
    """A folder with an archive's files."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if any(member.flag_bits & 1 for member in members):
            raise WasspropError(f"{name} is encrypted.", "Unpack it with its password, and name the files.")
        # Only the last one's members are listed.
        if min((member.header_offset for member in members), default=0) > 0:
            raise WasspropError(f"{name} is several zips joined into one file.", "Name each zip by itself.")
        _check_growth(path, name, sum(member.file_size for member in members))
        try:
            archive.extractall(folder)
        except NotImplementedError as error:
            raise WasspropError(f"{name} cannot be read: {error}.", "Unpack it, and name the files.") from None
    if sum(file.is_file() for file in folder.rglob("*")) < sum(not member.is_dir() for member in members):
        raise WasspropError(f"{name} holds several files of one name.", "Unpack it, and name the files.")
    return folder


def _check_growth(path: Path, name: str, size: int) -> None:
    if size > ANY_GROWTH_BYTES and size > MOST_GROWTH * path.stat().st_size:
        raise WasspropError(
            f"{name} unpacks to more than {MOST_GROWTH} times its size.", "If it is a table, unpack it yourself."
        )
