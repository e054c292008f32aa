"""Compressed files and zip archives, unpacked to a temporary folder. Unpacking them whole tests their checksums."""

import bz2
import gzip
import lzma
import re
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from wassprop.errors import WasspropError

_COMPRESSIONS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
# Tables shrink to a tenth or so. What grows by this factor, and past this size, would only fill the disk.
MOST_GROWTH, ANY_GROWTH_BYTES = 200, 500_000_000
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}


def decompressed(path: Path, name: str, start: bytes, scratch: Path) -> Path | None:
    """A plain copy of a file whose first bytes show that it is compressed."""
    opener = next((opener for magic, opener in _COMPRESSIONS.items() if re.match(magic, start)), None)
    if opener is None:
        return None
    with opener(path) as packed, tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
        while piece := packed.read(1 << 20):
            copy.write(piece)
            _check_growth(path, name, copy.tell())
    return Path(copy.name)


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
        if len({PurePosixPath(member.filename) for member in members}) < len(members):
            raise WasspropError(f"{name} holds several files of one name.", "Unpack it, and name the files.")
        _check_growth(path, name, sum(member.file_size for member in members))
        try:
            archive.extractall(folder)
        except NotImplementedError as error:
            raise WasspropError(f"{name} cannot be read: {error}.", "Unpack it, and name the files.") from None
    return folder


def _check_growth(path: Path, name: str, size: int) -> None:
    if size > ANY_GROWTH_BYTES and size > MOST_GROWTH * path.stat().st_size:
        raise WasspropError(
            f"{name} unpacks to more than {MOST_GROWTH} times its size.", "If it is a table, unpack it yourself."
        )
