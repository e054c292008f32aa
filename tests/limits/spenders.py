"""Accounts with lognormal payments, whose true percentiles are known."""

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.stats import norm

from tests.payments.cards import START, coded, no_attributes, sample_of
from wassprop.history.payments import account_codes
from wassprop.limits.fitting.examples import LimitSample
from wassprop.limits.fitting.fit import fit_limits

LEVELS = (0.5, 0.85, 0.95, 0.99)
SPREAD = 0.6


def payments(account, amounts, counterparty="shop 3", **columns):
    time = START + pd.to_timedelta(np.linspace(0, 360, len(amounts)), "D").round("min")
    return pd.DataFrame({"account": account, "amount": amounts, "counterparty": counterparty, "time": time} | columns)


def spenders(sizes, seed=0, prefix="card"):
    """The payments, and the true log percentiles. An account's level is its shop's, and a little of its own."""
    rng, owner = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    level = 2.5 + np.arange(len(sizes)) % 4 + rng.normal(0, 0.3, len(sizes))
    frame = {
        "account": [f"{prefix} {number:04}" for number in owner],
        "counterparty": [f"shop {number % 4}" for number in owner],
        "amount": rng.lognormal(level[owner], SPREAD).round(2),
        "time": START + pd.to_timedelta(rng.integers(360 * 1440, size=len(owner)), "min"),
    }
    return pd.DataFrame(frame), level[:, None] + SPREAD * norm.ppf(LEVELS)


def listed(frame, *others):
    """The payments of a frame, among other pairs of account and currency that have none."""
    found = coded(frame)
    pairs = sorted({*zip(*(found.column(name).to_pylist() for name in ("account", "currency")), strict=True), *others})
    keys = {"account": [account for account, _ in pairs], "currency": [currency for _, currency in pairs]}
    return found.aligned(*account_codes(pa.table(keys, pa.schema(dict.fromkeys(keys, pa.string())))))


def fitted(frame, seed=0, network=None, attributes=None):
    sample = sample_of(frame, attributes)
    return fit_limits(LimitSample.of(sample, LEVELS, seed), network, 0.9), sample.market


def limits_of(model, frame, market=None, *others, **options):
    accounts = listed(frame, *others)
    return model.limits(accounts, market, no_attributes(accounts), **options)


def outlines_of(frame, forecasts):
    """The forecasts of a frame's hidden rows, each at its row of the block."""
    hidden = ~coded(frame).visible
    outlines = np.full((len(hidden), forecasts.shape[1]), np.nan)
    outlines[hidden] = forecasts
    return outlines
