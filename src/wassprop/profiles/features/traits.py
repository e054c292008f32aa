"""A few plain facts about each account, with which an explanation says what it shares with its peers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import BoolArray, IntArray
from wassprop.history.accounts import Accounts
from wassprop.history.codes import GAP, numbered
from wassprop.runs import ascending, places_in_runs, representatives

COMPARED_COUNTERPARTIES = 3
"""The first so many of an account's trait codes are its usual counterparties."""

_COUNTERPARTIES = 5
_MOST_ATTRIBUTES = 10


def traits_of(accounts: Accounts, labels: dict[str, str], *, numbers: bool = False) -> pa.ListArray:
    """Each account's usual counterparties, channel and contexts, and its attributes, as "label: value".

    Attributes that are `numbers` describe a peer, but are nothing to have in common.
    """
    owners: list[IntArray] = [np.empty(0, dtype=np.intp)]
    texts = [pa.array([], pa.string())]

    def add(column: str, owner: IntArray, values: pa.ChunkedArray) -> None:
        owners.append(owner)
        texts.extend(pc.binary_join_element_wise(labels[column], values.cast(pa.string()), ": ").chunks)

    payments = accounts.payments
    for name in (name for name in labels if name in payments.table.column_names):
        codes = payments.codes(name)
        usual = _usual(payments.owner, codes, codes != GAP, _COUNTERPARTIES if name == "counterparty" else 1)
        add(name, payments.owner[usual], payments.table[name].take(payments.row[usual]))
    fields = [field for field in accounts.table.schema if field.name in labels and field.name not in accounts.shares]
    listed = [field.name for field in fields if field.type == pa.string()]
    listed += [field.name for field in fields if numbers and pa.types.is_floating(field.type)]
    for name in listed[:_MOST_ATTRIBUTES]:
        values = accounts.table[name]
        add(name, np.flatnonzero(values.is_valid()), values.drop_null())
    owner = np.concatenate(owners)
    offsets = np.r_[0, np.cumsum(np.bincount(owner, minlength=len(accounts)))].astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.concat_arrays(texts).take(np.argsort(owner, kind="stable")))


def usual_codes(owner: IntArray, codes: IntArray, n_owners: int, most: int) -> IntArray:
    """(owners, most): each one's commonest codes, and -1 where it has no more."""
    rows, usual = _usual(owner, codes, codes >= 0, most), np.full((n_owners, most), -1, dtype=np.int32)
    usual[owner[rows], places_in_runs(owner[rows])] = codes[rows]
    return usual


def _usual(owner: IntArray, codes: IntArray, among: BoolArray, most: int) -> IntArray:
    """A row for each of every owner's commonest codes, ties in the order of the codes."""
    rows = np.flatnonzero(among)
    pair = numbered(owner[rows], codes[rows])
    rows, counts = rows[representatives(pair)], np.bincount(pair)
    by_code = np.argsort(codes[rows], kind="stable")
    rows, fewer = rows[by_code], counts.max(initial=0) - counts[by_code]
    rows = rows[ascending(owner[rows] * (counts.max(initial=0) + 1) + fewer)]
    return rows[places_in_runs(owner[rows]) < most]
