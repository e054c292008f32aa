"""A large member of a model file, whose parts are read and checked only as they are needed."""

import io
import os
import sys
import weakref
import zlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from wassprop.errors import WasspropError

PART_BYTES = 2**16
_MOST_READ = 2**30  # bytes, safely below what one system call returns


class OpenFile:
    """It stays open while a model reads from it, so a new model may take its name. Windows would not allow that."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stream: IO[bytes] = io.BytesIO(path.read_bytes()) if sys.platform == "win32" else path.open("rb")
        weakref.finalize(self, self.stream.close)

    def read(self, start: int, size: int) -> bytes:
        if isinstance(self.stream, io.BytesIO):
            return self.stream.getbuffer()[start : start + size].tobytes()
        # Unlike a seek, this is safe among threads and among forked processes.
        return os.pread(self.stream.fileno(), size, start)

    def damaged(self) -> WasspropError:
        return WasspropError(
            f'"{self.path}" is damaged, or is not a wassprop model.', "Copy it again, or fit a new one."
        )


@dataclass(frozen=True)
class InParts:
    """Calling it opens the member for one thread to read."""

    file: OpenFile
    start: int
    size: int
    checksums: list[int]  # the CRC-32 of each part

    def __call__(self) -> "_Reader":
        return _Reader(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the content."""
        pieces = (self.read(at, min(at + _MOST_READ, self.size)) for at in range(0, self.size, _MOST_READ))
        return partial, (pa.BufferReader, b"".join(pieces))

    def read(self, start: int, stop: int) -> memoryview:
        first, last = start // PART_BYTES, (stop - 1) // PART_BYTES
        begin = first * PART_BYTES
        content = memoryview(self.file.read(self.start + begin, min((last + 1) * PART_BYTES, self.size) - begin))
        found = [zlib.crc32(content[at : at + PART_BYTES]) for at in range(0, len(content), PART_BYTES)]
        if found != self.checksums[first : last + 1]:
            raise self.file.damaged()
        return content[start - begin : stop - begin]


class _Reader(io.IOBase):
    def __init__(self, member: InParts) -> None:
        self._member, self._at = member, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._member.size)[whence]
        return self._at

    def read(self, size: int = -1) -> memoryview:
        start, end = self._at, self._member.size
        self._at = end if size < 0 else min(start + size, end)
        return self._member.read(start, self._at)
