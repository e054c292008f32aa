"""Which of an account's payments are kept.

A payment is dropped only because of payments that came after it, and those that count for that are themselves kept.
So it makes no difference whether rows are added at once or in steps.
"""

import numpy as np

from wassprop.arrays import BoolArray, IntArray
from wassprop.history.codes import numbered
from wassprop.history.payments import Payments
from wassprop.runs import inverse, places_in_runs, runs_of

RECENT_ROWS = 1000
"""A payment is kept while its account has fewer later ones than this."""
ROWS_PER_COUNTERPARTY, COUNTERPARTY_ROWS = 4, 2000
"""So are the last few to each counterparty, while fewer of those than this come later."""


def kept(payments: Payments) -> BoolArray:
    """Visible and hidden payments are counted apart, so that hidden ones cannot crowd out the amounts."""
    found = payments.counts.take(payments.owner) <= RECENT_ROWS
    if len(busy := np.flatnonzero(~found)):
        history, time = 2 * payments.owner[busy] + payments.visible[busy], payments.time[busy]
        pair = numbered(history, payments.counterparty[busy])
        last_few = _later(pair, time) < ROWS_PER_COUNTERPARTY
        # Ties can make the last few many. If all counted, later payments could make room again for a dropped one.
        order = np.lexsort((-time, pair))
        counted = (places_in_runs(pair[order]) < ROWS_PER_COUNTERPARTY).take(inverse(order))
        found[busy] = last_few & (_later(history, time, counted) < COUNTERPARTY_ROWS)
        found[busy] |= _later(history, time) < RECENT_ROWS
    return found


def kept_amounts(payments: Payments) -> Payments:
    """The visible payments that a model keeps, which are all that a forecast compares with."""
    return payments.where(kept(payments) & payments.visible)


def _later(group: IntArray, time: IntArray, counted: BoolArray | None = None) -> IntArray:
    """How many (`counted`) rows of its group come after each. Rows of one time stay or go together."""
    order = np.lexsort((-time, group))
    group, time, at = group[order], time[order], np.arange(len(order))
    before = at if counted is None else np.cumsum(counted[order]) - counted[order]
    later = before[at - places_in_runs(runs_of(group, time))] - before[at - places_in_runs(group)]
    return later.take(inverse(order))
