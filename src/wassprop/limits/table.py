"""The percentiles of the profiles, with their intervals and their terms."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc

from wassprop.columns import numbers, packed, spread_out
from wassprop.limits.model import Limits
from wassprop.settings import Settings


def limit_columns(limits: Limits, profiles: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """An account that borrows has no intervals where too few accounts could calibrate a bound."""
    figures = np.stack([limits.percentiles, limits.low, limits.high], axis=2)
    unbounded = pc.and_(profiles["error_bound"].is_null(), pc.not_equal(profiles["source"], "observed"))
    figures[np.asarray(unbounded), :, 1:] = np.nan
    figures = figures.reshape(-1, 3 * len(settings.levels))
    columns = dict(zip(settings.limit_names, map(numbers, figures.T), strict=True))
    detailed = np.asarray(profiles["_amounts"].is_valid())
    return columns | {"_limit_terms": spread_out(packed(limits.terms[detailed]), detailed)}
