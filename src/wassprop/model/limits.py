"""The percentiles of the profiles, with their intervals and workings."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc

from wassprop.arrays import FloatArray
from wassprop.features.accounts import Accounts
from wassprop.features.cross_fitting import NO_FOLD
from wassprop.forecast.limits import LimitModel, Limits
from wassprop.model.answers import limit_names
from wassprop.model.columns import numbers, packed
from wassprop.model.model import Model
from wassprop.model.settings import Settings
from wassprop.peers.inputs import Kind


def limit_columns(limits: Limits, profiles: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """An account that borrows has no intervals where too few accounts could calibrate a bound."""
    figures = np.stack([limits.percentiles, limits.low, limits.high], axis=2)
    figures[
        np.asarray(pc.and_(profiles["error_bound"].is_null(), pc.not_equal(profiles["source"], "observed"))), :, 1:
    ] = np.nan
    figures = figures.reshape(-1, 3 * len(settings.levels))
    columns = dict(zip(limit_names(settings), map(numbers, figures.T), strict=True))
    return columns | {"_limit_terms": packed(limits.terms)}


def lent_limits(model: Model, accounts: Accounts) -> Limits:
    """Without a forecaster: the percentiles that peers lend to accounts whose amounts are all hidden."""
    settings, kinds = model.settings, model.describer.kinds(accounts)
    description = model.describer.describe(accounts, np.full(len(accounts), NO_FOLD))
    logs: FloatArray = np.full((len(accounts), len(settings.levels)), np.nan)
    for kind in Kind:
        if len(at := np.flatnonzero((kinds == kind) & (accounts.currency >= 0))):
            lent = model.plans[kind].blend.borrow(description.inputs(kind, at))
            logs[at] = model.scale.log_quantiles(lent.cdf, accounts.currency[at], settings.levels)
    untrained = LimitModel.untrained(tuple(settings.levels), settings.confidence)
    return untrained.limits(accounts.table, accounts.rows, suggested=logs)
