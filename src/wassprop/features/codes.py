"""Columns of text as whole-number codes, and the other ways in which a column becomes an array."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import FloatArray, IntArray
from wassprop.engines.blocks import coded

SEPARATOR = "\x1f"
"""Joins several columns into one key."""

_MOST_VALUES = 24
# Up to this many possible codes for each entry, counting them is quicker than hashing.
_CODES_PER_ENTRY = 2


def positions_in(keys: pa.Array | pa.ChunkedArray, known: pa.Array) -> IntArray:
    """Where each key stands among the `known` ones, or -1."""
    if len(keys) >= len(known):
        return pc.index_in(keys, known).fill_null(-1).to_numpy()
    # Hashing the shorter list is what lets a large model score one account quickly.
    distinct = pc.unique(keys)
    hits = pc.index_in(known, distinct).fill_null(-1).to_numpy()
    found = np.full(len(distinct) + 1, -1)
    found[hits] = np.arange(len(known))
    return found[pc.index_in(keys, distinct).to_numpy()]


def sorted_codes(values: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, IntArray]:
    """The distinct values in order, and the position of each value among them."""
    found = coded(values)
    return found.dictionary, found.indices.to_numpy()


def combine(first: IntArray, *others: IntArray) -> IntArray:
    """Codes from 0 for the combinations of several codes, each of which starts at -1 or above.

    They ascend with the first if it is sorted.
    """
    packed = first.astype(np.int64) + 1
    for other in others:
        width = int(other.max(initial=0)) + 2
        if int(packed.max(initial=0)) * width >= 2**62:
            packed = combine(packed).astype(np.int64)
        packed = packed * width + other + 1
    if packed.max(initial=0) < _CODES_PER_ENTRY * len(packed):
        return (np.cumsum(np.bincount(packed) > 0) - 1).take(packed)
    return pa.array(packed).dictionary_encode().indices.to_numpy()


def representatives(codes: IntArray) -> IntArray:
    """For each code from 0, an entry that has it."""
    entries = np.zeros(codes.max(initial=-1) + 1, dtype=np.intp)
    entries[codes] = np.arange(len(codes))
    return entries


def common_values(values: pa.ChunkedArray, least: int) -> pa.Array:
    """The commonest values that occur at least this often, ties in order. A gap counts as the value ""."""
    distinct, codes = sorted_codes(as_text(values))
    counts = np.bincount(codes)
    ranked = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
    return distinct.take(ranked[counts[ranked] >= least])


def as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    return values.cast(pa.string()).fill_null("")


def as_numbers(values: pa.Array | pa.ChunkedArray) -> FloatArray:
    """Numbers, or times as microseconds since 1970, with NaN for a gap."""
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.int64())
    return pc.cast(values, pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def names_of(table: pa.Table) -> pa.Array:
    """Account and currency as one text."""
    currency = table["currency"].cast(pa.string()) if "currency" in table.column_names else ""
    return pc.binary_join_element_wise(table["account"].cast(pa.string()), currency, SEPARATOR).combine_chunks()
