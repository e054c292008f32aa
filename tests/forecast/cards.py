"""Small tables of payments, shaped like a block's rows."""

import zlib

import numpy as np
import pandas as pd
import pyarrow as pa

from wassprop.engines.blocks import Block
from wassprop.forecast.payments.search import PaymentSearch
from wassprop.forecast.retention import kept_history

START = pd.Timestamp("2024-01-01")
SCHEMA = pa.schema(
    {
        **dict.fromkeys(["account", "currency", "counterparty", "channel", "context_0"], pa.string()),
        **dict.fromkeys(["key_hash", "file", "row"], pa.int64()),
        "amount": pa.float64(),
        "time": pa.timestamp("us"),
    }
)


def block(frame):
    frame = pd.DataFrame(frame)
    defaults = dict.fromkeys(SCHEMA.names) | {"currency": "", "file": 0, "row": np.arange(len(frame))}
    frame = frame.assign(**{name: value for name, value in defaults.items() if name not in frame})
    frame["key_hash"] = [zlib.crc32(name.encode()) % 2**31 for name in frame["account"]]
    return Block.of(pa.Table.from_pandas(frame, SCHEMA, preserve_index=False), None).rows


def cards(accounts=120, each=40, seed=0):
    """A year of purchases whose log amount is the shop's level, the card's and noise of 0.3, and a subscription."""
    rng, n = np.random.default_rng(seed), accounts * each
    card, shop = np.repeat(np.arange(accounts), each), rng.integers(30, size=n)
    logs = np.linspace(2, 5, 30)[shop] + rng.normal(0, 0.4, accounts)[card] + rng.normal(0, 0.3, n)
    minutes = rng.choice(365 * 1440, n, replace=False)
    purchases = {"card": card, "counterparty": [f"shop {s:02}" for s in shop], "amount": np.exp(logs).round(2)}
    card, month = np.divmod(np.arange(accounts * 12), 12)
    plans = {"card": card, "counterparty": "films", "amount": np.array([9.99, 4.99, 15.49])[card % 3]}
    frame = pd.concat(
        [
            pd.DataFrame(purchases | {"channel": np.where(shop % 2, "chip", "web"), "minute": minutes}),
            pd.DataFrame(plans | {"channel": "debit", "minute": month * 30 * 1440 + card}),
        ],
        ignore_index=True,
    )
    frame["account"] = [f"card {number:03}" for number in frame.pop("card")]
    return frame.assign(time=START + pd.to_timedelta(frame.pop("minute"), "min"))


def forecast(network, asked, rows, market, features=None):
    return network.mixture(PaymentSearch.of(asked, kept_history(rows), market, features))
