"""Cut long histories down to short ones, to learn under the conditions of use."""

from collections.abc import Iterator

import numpy as np

from wassprop.arrays import IntArray
from wassprop.history.payments import Payments
from wassprop.learning.masks import Mask, earliest
from wassprop.runs import places_in_runs

_LONGEST = 200


def shortenings(
    payments: Payments, real: tuple[IntArray, IntArray], min_amounts: int, rng: np.random.Generator
) -> Iterator[Mask]:
    """Four ways to cut each history.

    The earliest rows stay, and at most half of the amounts, so that the truth is not just what is shown. The first
    two ways copy the `real` short accounts' numbers of rows and of amounts; the others cover whatever else may come.
    """
    n = payments.n_accounts

    def between(low: int, high: int) -> IntArray:
        return np.exp(rng.uniform(np.log(low), np.log(max(high, low + 1)), n)).astype(np.intp)

    for _ in range(2):
        if len(real[0]):
            model = rng.integers(len(real[0]), size=n)
            yield _cut(payments, real[0][model], real[1][model], rng)
        else:
            few = between(1, min_amounts)
            yield _cut(payments, few, few, rng)
    few, many = between(1, min_amounts), between(min_amounts, _LONGEST)
    any_length = np.where(rng.random(n) < 0.6, few, many)
    yield _cut(payments, any_length, any_length, rng)
    withheld = rng.random(n) < 0.5
    yield _cut(payments, np.where(withheld, few, many), np.where(withheld, 0, between(1, min_amounts)), rng)


def _cut(payments: Payments, n_rows: IntArray, n_amounts: IntArray, rng: np.random.Generator) -> Mask:
    owner, allowed = payments.owner, np.minimum(n_amounts, payments.total(payments.visible).astype(np.intp) // 2)
    present = earliest(payments, np.maximum(n_rows - (n_amounts - allowed), 1), rng.random(len(payments)))
    visible = np.flatnonzero(present & payments.visible)
    visible, shown = visible[np.argsort(owner[visible] + rng.random(len(visible)))], np.zeros(len(payments), dtype=bool)
    shown[visible] = places_in_runs(owner[visible]) < allowed[owner[visible]]
    return Mask(present, shown, asked=~shown)
