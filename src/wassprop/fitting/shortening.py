"""Cut long histories down to short ones, to learn under the conditions of use."""

from collections.abc import Iterator

import numpy as np

from wassprop.arrays import BoolArray, IntArray
from wassprop.features.histories import Histories

_LONGEST = 200


def shortenings(
    histories: Histories, real: tuple[IntArray, IntArray], min_amounts: int, rng: np.random.Generator
) -> Iterator[tuple[BoolArray, BoolArray]]:
    """Four ways to cut each history, as the rows that stay and the rows whose amounts stay.

    The earliest rows stay, and at most half of the amounts, so that the truth is not just what is shown. The first
    two ways copy the `real` short accounts' numbers of rows and of amounts; the others cover whatever else may come.
    """
    n = len(histories.n_rows)

    def between(low: int, high: int) -> IntArray:
        return np.exp(rng.uniform(np.log(low), np.log(max(high, low + 1)), n)).astype(np.intp)

    for _ in range(2):
        if len(real[0]):
            model = rng.integers(len(real[0]), size=n)
            yield _cut(histories, real[0][model], real[1][model], rng)
        else:
            few = between(1, min_amounts)
            yield _cut(histories, few, few, rng)
    few, many = between(1, min_amounts), between(min_amounts, _LONGEST)
    any_length = np.where(rng.random(n) < 0.6, few, many)
    yield _cut(histories, any_length, any_length, rng)
    withheld = rng.random(n) < 0.5
    yield _cut(histories, np.where(withheld, few, many), np.where(withheld, 0, between(1, min_amounts)), rng)


def _cut(
    histories: Histories, n_rows: IntArray, n_amounts: IntArray, rng: np.random.Generator
) -> tuple[BoolArray, BoolArray]:
    owner, allowed = histories.owner, np.minimum(n_amounts, histories.amounts.counts // 2)
    n_rows = np.maximum(n_rows - (n_amounts - allowed), 1)
    # Rows of one moment are in the order of their content, which must not decide which of them stay.
    moments = np.cumsum(histories.opens_moment)
    rows = np.empty(len(owner), dtype=bool)
    rows[np.argsort(moments + rng.random(len(owner)))] = np.arange(len(owner)) - histories.starts[owner] < n_rows[owner]
    visible = np.flatnonzero(rows & ~np.isnan(histories.payments.amount))
    visible = visible[np.argsort(owner[visible] + rng.random(len(visible)))]
    rank = np.arange(len(visible)) - np.searchsorted(owner[visible], owner[visible])
    amounts = np.zeros(len(owner), dtype=bool)
    amounts[visible] = rank < allowed[owner[visible]]
    return rows, amounts
