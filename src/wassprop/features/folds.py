"""Folds of accounts. They come from a hash of the key, so the order of the rows cannot matter."""

from typing import TypeVar

import narwhals as nw

from wassprop.arrays import IntArray

FOLDS = 6
HELD_OUT = FOLDS - 1
"""The fold that is hidden while a model is fitted and chosen, and that then measures its error."""
NO_FOLD = FOLDS
"""Stands for an account without amounts, from which nothing has to be kept."""

_PRIME = 2**31 - 1

Draw = TypeVar("Draw", IntArray, nw.Expr)


def fold_of(draw: Draw, seed: int) -> Draw:
    """The fold of each account, for an array or a column of its `draw`."""
    return draw * pow(48_271, seed + 1, _PRIME) % _PRIME % FOLDS
