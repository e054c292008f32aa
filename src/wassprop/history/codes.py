"""Stable codes: a text becomes a whole number that depends on nothing else.

So codes agree between blocks, machines and runs without a shared dictionary, and a model can take new names. A code is
a hash of 63 bits: among ten million names, the chance that any two share one is 1 in 200,000.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from wassprop.arrays import FloatArray, IntArray
from wassprop.lazy import lazy
from wassprop.runs import places_in_runs

GAP = 0
"""The code of an empty cell."""
STEM_LETTERS, LETTER_BITS = 12, 5

Texts: TypeAlias = pa.Array | pa.ChunkedArray

_WORD = 8  # bytes
_GOLDEN, _MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(_WORD + 1)], dtype=np.uint64)


def text_codes(texts: Texts) -> IntArray:
    return _of_each_text(texts, _hashes)


def stems(texts: Texts) -> IntArray:
    """Numbers that ascend with the first letters of the texts, in any case. Branches of one firm share those."""
    return _of_each_text(texts, _stems)


def scramble(*columns: IntArray | int) -> IntArray:
    """One code for several whole numbers, row by row. The first is an array."""
    mixed = np.zeros(np.shape(columns[0]), dtype=np.uint64)
    for column in columns:
        mixed += np.asarray(column, dtype=np.int64).view(np.uint64)
        mixed += _GOLDEN
        _mix(mixed)
    return (mixed >> np.uint64(1)).view(np.int64)


def joint(*codes: IntArray) -> IntArray:
    """The code of a key of one column or of several."""
    return scramble(*codes) if len(codes) > 1 else codes[0]


def uniform(*columns: IntArray | int) -> FloatArray:
    """A number from 0 to 1 that looks random, and is the same whenever these are."""
    return scramble(*columns) / 2.0**63


def numbered(*columns: IntArray) -> IntArray:
    """The distinct combinations of some codes, numbered from 0 in the order in which they first come."""
    return pa.array(joint(*columns)).dictionary_encode().indices.to_numpy().astype(np.intp)


def commonest(codes: IntArray, least: int, most: int = 24) -> "Index":
    """The commonest codes that occur at least so often."""
    distinct, counts = np.unique(codes, return_counts=True)
    ranked = np.argsort(-counts, kind="stable")[:most]
    return Index(distinct[ranked[counts[ranked] >= least]])


@dataclass(frozen=True)
class Index:
    """Finds codes among distinct ones. Codes are spread evenly, so their first bits say almost where each lies."""

    codes: IntArray

    def __len__(self) -> int:
        return len(self.codes)

    def find(self, codes: IntArray) -> IntArray:
        """The position of each, or -1."""
        shift, starts, ascending, positions = self._table
        at = starts.take(codes >> shift)
        behind = np.flatnonzero(ascending.take(at) < codes)
        while len(behind):
            at[behind] += 1
            behind = behind[ascending.take(at.take(behind)) < codes.take(behind)]
        return np.where(ascending.take(at) == codes, positions.take(at), -1)

    @lazy
    def _table(self) -> tuple[int, IntArray, IntArray, IntArray]:
        bits, order = len(self).bit_length() + 1, np.argsort(self.codes)
        sizes = np.bincount(self.codes >> (63 - bits), minlength=2**bits)
        return 63 - bits, np.cumsum(sizes) - sizes, np.append(self.codes.take(order), 2**63 - 1), np.append(order, -1)


def _of_each_text(texts: Texts, function: Callable[[np.ndarray, IntArray, IntArray], IntArray]) -> IntArray:
    """`function(bytes, starts, lengths)`, applied once to each distinct text of a chunk."""
    parts = [np.empty(0, dtype=np.int64)]
    for chunk in texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]:
        coded = chunk if pa.types.is_dictionary(chunk.type) else chunk.cast(pa.string()).dictionary_encode()
        values, positions = coded.dictionary, coded.indices
        if len(values) > len(positions):
            # A few rows of a large table still carry all of its texts.
            values, positions = values.take(positions), pa.array(np.arange(len(positions)))
        found = np.append(function(*_bytes_of(values)), GAP)
        parts.append(found.take((positions.fill_null(-1) if positions.null_count else positions).to_numpy()))
    return np.concatenate(parts)


def _bytes_of(texts: pa.Array) -> tuple[np.ndarray, IntArray, IntArray]:
    """All bytes with room to read past their end, and where each text starts and how long it is."""
    texts = texts.cast(pa.large_string()).fill_null("")
    _, offsets, content = texts.buffers()
    ends = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1] if len(texts) else np.zeros(1, np.int64)
    padded = np.append(np.frombuffer(content or b"", np.uint8)[ends[0] : ends[-1]], np.zeros(STEM_LETTERS, np.uint8))
    return padded, ends[:-1] - ends[0], np.diff(ends)


def _hashes(content: np.ndarray, starts: IntArray, lengths: IntArray) -> IntArray:
    """Each word of eight bytes is hashed with its place, and a text's hashes are added up."""
    words = np.ndarray(len(content) - _WORD + 1, "<u8", content, strides=(1,))
    counts = (lengths + _WORD - 1) // _WORD
    text = np.repeat(np.arange(len(starts)), counts)
    place = _WORD * places_in_runs(text)
    filled = words[starts.take(text) + place] & _FIRST_BYTES.take(np.minimum(lengths.take(text) - place, _WORD))
    sums = np.append(0, np.cumsum(scramble(place, filled.view(np.int64))))
    ends = np.cumsum(counts)
    return np.where(lengths > 0, scramble(sums.take(ends) - sums.take(ends - counts), lengths), GAP)


def _stems(content: np.ndarray, starts: IntArray, lengths: IntArray) -> IntArray:
    found = np.zeros(len(starts), dtype=np.int64)
    for place, letters in enumerate(sliding_window_view(content, STEM_LETTERS)[starts].T):
        found <<= LETTER_BITS
        found |= (letters & (2**LETTER_BITS - 1)) * (place < lengths)
    return found


def _mix(values: np.ndarray) -> None:
    values *= _GOLDEN
    values ^= values >> np.uint64(32)
    values *= _MIXER
    values ^= values >> np.uint64(29)
