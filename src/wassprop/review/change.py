"""Which accounts now pay differently from their forecasts."""

from typing import Any

import numpy as np
import pyarrow as pa

from wassprop.columns import numbers
from wassprop.payments.model import PaymentForecasts, PaymentModel

COLUMNS = pa.schema({"change": pa.float64(), "change_rank": pa.float64(), "_change_score": pa.float64()})

CLEAR = 3
"""A change of more standard errors is beyond chance."""

# In log amounts. However sure a forecast is, a difference of a few percent says little about the account.
_LEAST_DEVIATION = 0.25
# One odd payment is an alert, and no change: in a score it counts for at most so many deviations.
_MOST_DEVIATIONS = 3


def change_columns(model: PaymentModel, forecasts: PaymentForecasts) -> dict[str, Any]:
    """`change` is the mean of log amount less forecast, in which the surer forecasts count for more.

    Its score is its size in standard errors. Those shrink with the number of payments, down to what an account's
    ordinary drift leaves, which is more where its past showed little. The rank takes all accounts, and comes later.
    """
    gaps, owner, n = forecasts.asked.logs - forecasts.log_mean, forecasts.asked.owner, forecasts.asked.n_accounts
    seen = ~np.isnan(gaps)
    deviation = np.hypot(forecasts.log_deviation[seen], _LEAST_DEVIATION)
    scores = gaps[seen] / deviation
    precision, root, total, evidence = (
        np.bincount(owner[seen], values / deviation, n)
        for values in (1 / deviation, 1, scores, scores.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS))
    )
    precision = np.where(precision > 0, precision, np.nan)
    drift, blank = model.shared_variance, model.sums.correlation[0]
    shared = drift + (1 - drift) * blank / (1 + forecasts.n_earlier)
    error = np.sqrt((1 - shared) * precision + shared * root**2)
    return {
        "change": numbers(total / precision),
        "change_rank": pa.nulls(n),
        "_change_score": numbers(np.abs(evidence) / error),
    }
