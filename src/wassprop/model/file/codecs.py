"""The few shapes of which the schema is made. Each turns a value into a tree of the archive, and back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wassprop.history.codes import Index
from wassprop.model.file.archive import Tree

Scope = Mapping[str, Any]
"""The fields that have been read so far, of this record and of those around it."""


@dataclass(frozen=True)
class Codec:
    dump: Callable[[Any], Tree]
    load: Callable[[Tree, Scope], Any]
    makes: type | None = None  # the class of a record


def leaf(*kinds: type) -> Codec:
    def load(tree: Tree, scope: Scope) -> Any:
        if not isinstance(tree, kinds):
            raise TypeError(tree)
        return tree

    return Codec(lambda value: value, load)


FLAG, WHOLE, NUMBER, TEXT = leaf(bool), leaf(int), leaf(int, float), leaf(str)
ARRAY, TABLE = leaf(np.ndarray), leaf(pa.Table)
INDEX = Codec(lambda index: index.codes, lambda codes, scope: Index(ARRAY.load(codes, scope)))
TEXTS = Codec(lambda texts: texts, lambda table, _: table.column(0).combine_chunks())


def _dump_coded(rows: pa.Table) -> Tree:
    columns = {name: rows[name].combine_chunks() for name in rows.column_names}
    texts = {name: column.dictionary for name, column in columns.items() if pa.types.is_dictionary(column.type)}
    return {"texts": texts, "rows": pa.table(columns | {name: columns[name].indices for name in texts})}


def _load_coded(tree: Tree, scope: Scope) -> pa.Table:
    columns = {name: tree["rows"][name].combine_chunks() for name in tree["rows"].column_names}
    for name, texts in tree["texts"].items():
        columns[name] = pa.DictionaryArray.from_arrays(columns[name], TEXTS.load(texts, scope))
    return pa.table(columns)


CODED_TABLE = Codec(_dump_coded, _load_coded)
"""Rows whose text is `coded`. Coding it again would take longer than all else in opening a model."""


def optional(codec: Codec) -> Codec:
    return Codec(
        lambda value: None if value is None else codec.dump(value),
        lambda tree, scope: None if tree is None else codec.load(tree, scope),
    )


def sequence(codec: Codec) -> Codec:
    return Codec(
        lambda items: list(map(codec.dump, items)), lambda tree, scope: tuple(codec.load(item, scope) for item in tree)
    )


def by_name(codec: Codec, key: Callable[[str], Any] = str) -> Codec:
    """A dictionary whose keys are wassprop's own. A user's names go in `pairs`, and never into a member's name."""
    return Codec(
        lambda items: {str(name): codec.dump(item) for name, item in items.items()},
        lambda tree, scope: {key(name): codec.load(item, scope) for name, item in tree.items()},
    )


def pairs(codec: Codec) -> Codec:
    return Codec(
        lambda items: [[name, codec.dump(item)] for name, item in items.items()],
        lambda tree, scope: {str(name): codec.load(item, scope) for name, item in tree},
    )


def record(make: type, *shared: str, **fields: Codec) -> Codec:
    """The named fields. The `shared` ones are stored once, further out."""

    def load(tree: Tree, scope: Scope) -> Any:
        values = {name: scope[name] for name in shared}
        for name, codec in fields.items():
            values[name] = codec.load(tree[name], {**scope, **values})
        return make(**values)

    return Codec(lambda value: {name: codec.dump(getattr(value, name)) for name, codec in fields.items()}, load, make)


def one_of(**kinds: Codec) -> Codec:
    """Records of several classes, told apart by a stored `kind`."""
    names = {codec.makes: name for name, codec in kinds.items()}
    return Codec(
        lambda value: {"kind": (name := names[type(value)]), **kinds[name].dump(value)},
        lambda tree, scope: kinds[tree["kind"]].load(tree, scope),
    )
