"""Winsorizing: one or two huge payments, which may well have been alerts, do not become an account's new limits."""

import numpy as np

from wassprop.arrays import FloatArray, IntArray

_RANK = 3
_LEAST_ROOM = np.log(3)
_FEWEST = 6
# A monthly bill that dwarfs all else has come round `_RANK` times by then, and so counts in full.
_SHORTEST_DAYS = 100


def winsorized(owner: IntArray, logs: FloatArray, days: FloatArray | IntArray) -> FloatArray:
    """Log amounts, none far above its account's third largest, where the account's history is long enough to tell.

    Far is three times as much, or one standard deviation of the account's other logs if that is more. Entries are
    in order of `owner`. A log is NaN where it is hidden, and a day where there is no time.
    """
    if not len(seen := np.flatnonzero(~np.isnan(logs))):
        return logs
    starts = np.flatnonzero(np.diff(owner[seen], prepend=-1))
    sizes, values, days = np.diff(starts, append=len(seen)), logs[seen], days[seen]
    third = np.repeat(_nth_largest(values, starts, sizes), sizes)
    below = np.minimum(values - third, 0)
    mean, square = (np.add.reduceat(terms, starts) / sizes for terms in (below, below * below))
    room = np.sqrt(np.maximum(square - mean * mean, _LEAST_ROOM**2))
    enough = (sizes >= _FEWEST) & (np.fmax.reduceat(days, starts) - np.fmin.reduceat(days, starts) >= _SHORTEST_DAYS)
    found = logs.copy()
    found[seen] = np.minimum(values, third + np.repeat(np.where(enough, room, np.inf), sizes))
    return found


def _nth_largest(values: FloatArray, starts: IntArray, sizes: IntArray) -> FloatArray:
    """The `_RANK`th largest of each run, or the least of a shorter one. A few passes are quicker than a sort."""
    left, found, taken = values.copy(), np.zeros(len(starts)), np.zeros(len(starts), dtype=np.int64)
    for _ in range(_RANK):
        found = np.where(taken < np.minimum(sizes, _RANK), np.maximum.reduceat(left, starts), found)
        top = left == np.repeat(found, sizes)
        taken += np.add.reduceat(top, starts, dtype=np.int64)
        left[top] = -np.inf
    return found
