"""The one clock: a time is a whole number of microseconds since 1970, as in the ledger."""

from datetime import datetime

import numpy as np
import pyarrow as pa

from wassprop.arrays import IntArray

SECOND = 10**6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

NO_TIME = -(2**62)
"""Stands for a missing time, and comes before every other."""


def times_of(column: pa.Array | pa.ChunkedArray) -> IntArray:
    return column.cast(pa.timestamp("us")).cast(pa.int64()).fill_null(NO_TIME).to_numpy()


def time_of(moment: datetime) -> int:
    return int(np.datetime64(moment, "us").astype(np.int64))


def time_column(times: IntArray) -> pa.Array:
    return pa.array(times, pa.timestamp("us"), mask=times == NO_TIME)
