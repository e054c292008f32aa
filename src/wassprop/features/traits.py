"""A few plain facts about each account, with which an explanation says what it shares with its peers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.features.accounts import Accounts
from wassprop.features.codes import sorted_codes

_COUNTERPARTIES = 5
_MOST_ATTRIBUTES = 10


def traits_of(accounts: Accounts, labels: dict[str, str]) -> pa.ListArray:
    """Each account's usual counterparties, channel and contexts, and its categorical attributes, as "label: value"."""
    owners, texts = [np.empty(0, dtype=np.intp)], [pa.array([], pa.string())]

    def add(column: str, owner: np.ndarray, values: pa.Array) -> None:
        owners.append(owner)
        texts.append(pc.binary_join_element_wise(labels[column], values.cast(pa.string()), ": "))

    for name in (name for name in labels if name in accounts.rows.column_names):
        present = accounts.rows[name].is_valid().to_numpy()
        values, codes = sorted_codes(accounts.rows[name].drop_null())
        pairs, counts = np.unique(accounts.owner[present] * len(values) + codes, return_counts=True)
        owner, code = np.divmod(pairs, max(len(values), 1))
        order = np.argsort(owner * (counts.max(initial=0) + 1) - counts, kind="stable")
        rank = np.arange(len(owner)) - np.searchsorted(owner, owner)
        usual = order[rank < (_COUNTERPARTIES if name == "counterparty" else 1)]
        add(name, owner[usual], values.take(code[usual]))
    listed = [field.name for field in accounts.table.schema if field.name in labels and field.type == pa.string()]
    for name in listed[:_MOST_ATTRIBUTES]:
        values = accounts.table[name].combine_chunks()
        add(name, np.flatnonzero(values.is_valid()), values.drop_null())
    owner = np.concatenate(owners)
    offsets = np.r_[0, np.cumsum(np.bincount(owner, minlength=len(accounts)))].astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.concat_arrays(texts).take(np.argsort(owner, kind="stable")))
