"""Cross-fitting: whatever is learned about an account is learned from the other folds of accounts.

Folds come from a hash of the key, so the order of the rows cannot matter.
"""

from typing import TypeVar

import narwhals.stable.v2 as nw

from wassprop.arrays import IntArray

FOLDS = 6
HELD_OUT = FOLDS - 1
"""The fold that is hidden while a model is fitted and chosen, and that then measures its error."""
NO_FOLD = FOLDS
"""Stands for an account without amounts, from which nothing has to be kept."""

_PRIME = 2**31 - 1

KeyHash = TypeVar("KeyHash", IntArray, nw.Expr)


def fold_of(key_hash: KeyHash, seed: int) -> KeyHash:
    """The fold of each account, for an array or a column of its `key_hash`."""
    return key_hash * pow(48_271, seed + 1, _PRIME) % _PRIME % FOLDS
