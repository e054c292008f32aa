"""Which encoding a text file has."""

import codecs
import itertools
import re
from functools import partial
from pathlib import Path
from typing import BinaryIO

from wassprop.errors import WasspropError

UTF_8 = "utf-8"
ENCODING_HINT = "If names are garbled, give the right encoding with --encoding, such as cp1250."
_TELLING_LINES = 2_000
# A JSON list may be one line, of which chardet would see only the start.
_LINE_BYTES = 1_000
# A table has little language to judge by, and each further candidate takes guesses away from the common ones.
_CANDIDATES = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1250",
    "cp1251",
    "cp1252",
)
# The pound signs of a column of amounts are no language either, and would pass for a Polish letter.
_POUND_SIGN = re.compile(rb"(?<![A-Za-z\x80-\xff])\xa3(?![A-Za-z\x80-\xff])")


def detect(file: BinaryIO, name: str, given: str | None) -> str | None:
    """The encoding, or None for ASCII. `given` does not override Unicode, so that one run can take both kinds."""
    sample = file.readline(_LINE_BYTES)
    if b"\0" in sample or sample.startswith(codecs.BOM_UTF16_LE):
        # UTF-16 and UTF-32 cannot be cut at the byte of a line end.
        file.seek(0)
        sample = file.read(4096)
    else:
        lines = iter(partial(file.readline, _LINE_BYTES), b"")
        sample += b"".join(itertools.islice((line for line in lines if not line.isascii()), _TELLING_LINES))
        if sample.isascii():
            return None
        valid, invalid = _utf_8_counts(sample, whole=not file.read(1))
        # A stray byte in UTF-8 is reported with its line. Under another encoding, it would garble all other names.
        if not invalid or (valid > invalid and not given):
            return UTF_8
        sample = _POUND_SIGN.sub(b"", sample)
    import chardet

    answer = chardet.detect(sample.rstrip(b"\x1a"), include_encodings=_CANDIDATES, prefer_superset=True)
    found = codec_name(answer["encoding"]) if answer["encoding"] else ""
    if not (found or given):
        raise WasspropError(
            f"{name} is not text, Parquet or a workbook.", "Save it as CSV, or name its encoding with --encoding."
        )
    return found if found.startswith("utf") or not given else given


def of_file(path: Path, name: str, given: str | None) -> str:
    """The encoding of a file whose start showed none."""
    with path.open("rb") as file:
        return detect(file, name, given) or UTF_8


def _utf_8_counts(sample: bytes, *, whole: bool) -> tuple[int, int]:
    """How many characters beyond ASCII are valid UTF-8, and how many bytes are not. A cut may split the last."""
    text = codecs.getincrementaldecoder(UTF_8)("surrogateescape").decode(sample, final=whole)
    invalid = len(re.findall("[\udc80-\udcff]", text))
    return len(text) - len(text.encode("ascii", "ignore")) - invalid, invalid


def codec_name(encoding: str) -> str:
    """Python's name for an encoding. A byte order mark makes no other UTF-8."""
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise WasspropError(f'--encoding "{encoding}" is not known.', "Use a name such as utf-8 or cp1250.") from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def statement(name: str, encoding: str, given: str | None) -> tuple[str, ...]:
    """The note that states a guess."""
    if encoding in (UTF_8, given):
        return ()
    hint = "" if encoding.startswith("utf") else f" {ENCODING_HINT}"
    return (f"{name} is not UTF-8, and was read as {encoding}.{hint}",)
