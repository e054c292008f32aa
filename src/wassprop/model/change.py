"""Which accounts now pay differently from their forecasts."""

from typing import Any

import numpy as np
import pyarrow as pa

from wassprop.arrays import IntArray
from wassprop.model.columns import numbers
from wassprop.model.forecaster import PaymentForecasts

COLUMNS = pa.schema({"change": pa.float64(), "change_rank": pa.float64(), "_change_score": pa.float64()})

# In log amounts. However sure a forecast is, a difference of a few percent says little about the account.
_LEAST_DEVIATION = 0.25


def change_columns(
    forecasts: PaymentForecasts, amounts: np.ndarray, owner: IntArray, n: int, shared_variance: float
) -> dict[str, Any]:
    """`change` is the mean of log amount less forecast, in which the surer forecasts count for more.

    Its score is its size in standard errors. Those shrink with the number of payments, down to what an account's
    ordinary drift leaves. The rank takes all accounts, and is filled in later.
    """
    gaps = np.log(amounts) - forecasts.log_mean
    seen = ~np.isnan(gaps)
    deviation = np.hypot(forecasts.log_deviation[seen], _LEAST_DEVIATION)
    precision, root, total = (
        np.bincount(owner[seen], values, n) for values in (deviation**-2, 1 / deviation, gaps[seen] / deviation**2)
    )
    precision = np.where(precision > 0, precision, np.nan)
    error = np.sqrt((1 - shared_variance) * precision + shared_variance * root**2)
    return {
        "change": numbers(total / precision),
        "change_rank": pa.nulls(n),
        "_change_score": numbers(np.abs(total) / error),
    }
