"""Payments for the tests of totals."""

from datetime import datetime

import numpy as np
import pyarrow as pa

from tests.payments.cards import no_attributes
from wassprop.engines.blocks import Block
from wassprop.history.payments import Payments

START = np.datetime64("2021-01-01", "us")
DAY = np.timedelta64(1, "D")


def block_rows(account, time, amount, currency=None):
    n = len(account)
    columns = {
        "account": pa.array([f"{name:05}" for name in account], pa.string()),
        "currency": pa.array([""] * n if currency is None else currency, pa.string()),
        "time": pa.array(np.asarray(time, "M8[us]"), pa.timestamp("us")),
        "counterparty": pa.nulls(n, pa.string()),
        "channel": pa.nulls(n, pa.string()),
        "amount": pa.array(amount, pa.float64(), from_pandas=True),
    }
    return Payments.of(Block.of(pa.table(columns), None).rows)


def poisson_payments(rates, days, seed=0, spread=0.5):
    """Accounts, dates and lognormal amounts, and each account's mean amount."""
    rng = np.random.default_rng(seed)
    account = np.repeat(np.arange(len(rates)), rng.poisson(np.asarray(rates) * days))
    means = np.exp(rng.normal(4, 0.7, len(rates)))
    amount = means[account] * rng.lognormal(-(spread**2) / 2, spread, len(account))
    return account, START + DAY * rng.integers(days, size=len(account)), amount, means


def through(day):
    """The span of data that starts at `START` and is read with this --as-of."""
    return START.item(), datetime.fromisoformat(f"{day}T23:59:59")


def forecast_of(model, rows, ahead=1, expected=None):
    summaries, periods = model.summaries(rows, expected), np.full(rows.n_accounts, model.next_period + ahead - 1)
    return model.forecast(summaries, no_attributes(rows), model.units.of(rows.currency), periods)
