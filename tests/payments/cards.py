"""Small tables of payments, shaped like a block's rows."""

import zlib

import numpy as np
import pandas as pd
import pyarrow as pa

from wassprop.engines.blocks import Block
from wassprop.history.market import Market
from wassprop.history.payments import Payments
from wassprop.history.retention import kept_amounts
from wassprop.payments.fitting.masks import PaymentSample
from wassprop.payments.search import PaymentSearch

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


def coded(frame):
    return Payments.of(block(frame))


def market_of(frame):
    rows = block(frame)
    return Market(rows.filter(rows["amount"].is_valid()))


def no_attributes(payments):
    return np.empty((payments.n_accounts, 0), dtype=np.float32)


def sample_of(frame, attributes=None):
    """`attributes` has a row for each account, in order of key."""
    payments = coded(frame)
    return PaymentSample(payments, market_of(frame), no_attributes(payments) if attributes is None else attributes)


def search_in(sample, asked, attributes=None):
    """For the payments of a frame, with the sample as their accounts' history."""
    asked = coded(asked)
    history = kept_amounts(sample.payments.aligned(asked.account, asked.currency))
    return PaymentSearch.of(
        asked, history, sample.market.whole, no_attributes(asked) if attributes is None else attributes
    )


def forecast(network, asked, sample, attributes=None):
    return network.forecast(search_in(sample, asked, attributes))[0]
