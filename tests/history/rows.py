"""Small tables of payments with a ledger's columns."""

import numpy as np
import pandas as pd
import pyarrow as pa

from wassprop.engines.blocks import Block
from wassprop.history.layout import Layout
from wassprop.history.market import Market
from wassprop.history.payments import Payments

START = pd.Timestamp("2024-01-01")
ROLES = ("account", "currency", "counterparty", "channel", "time", "amount")
LAYOUT = Layout({role: (role,) for role in ROLES}, {}, (), has_currency=True)


def table_of(frame):
    frame = pd.DataFrame(frame)
    defaults = dict.fromkeys(ROLES) | {"currency": ""}
    frame = frame.assign(**{name: value for name, value in defaults.items() if name not in frame})
    return pa.Table.from_pandas(frame, LAYOUT.history_schema, preserve_index=False).replace_schema_metadata()


def block_of(frame):
    return Block.of(table_of(frame), None)


def payments_of(frame):
    return Payments.of(block_of(frame).rows)


def market_with(frame):
    return Market(block_of(frame).rows)


def purchases(accounts=120, each=40, seed=0):
    """A year of payments whose log amount is the shop's level, the card's and noise of 0.3."""
    rng, n = np.random.default_rng(seed), accounts * each
    card, shop = np.repeat(np.arange(accounts), each), rng.integers(30, size=n)
    logs = np.linspace(2, 5, 30)[shop] + rng.normal(0, 0.4, accounts)[card] + rng.normal(0, 0.3, n)
    return pd.DataFrame(
        {
            "account": [f"card {number:03}" for number in card],
            "counterparty": [f"shop {number:02}" for number in shop],
            "channel": np.where(shop % 2, "chip", "web"),
            "time": START + pd.to_timedelta(rng.choice(365 * 1440, n, replace=False), "min"),
            "amount": np.exp(logs).round(2),
        }
    )
