"""A small bank for the study tests. Counts are coarse, so that many accounts have the same core features."""

import numpy as np
import pyarrow as pa

QUICK = {"protocol": "leakage-aware", "sample_size": 80, "replications": 2, "rate": 0.2, "regime": "core"}


def make_payments(accounts=140, seed=0):
    rng = np.random.default_rng(seed)
    counts = rng.choice([2, 7, 20, 20, 20, 21, 24, 30, 45], accounts)
    owner = np.repeat(np.arange(accounts), counts)
    kind = rng.integers(4, size=accounts)[owner]
    level = rng.normal(0, 0.6, accounts)[owner]
    counterparty = kind * 10 + rng.integers(0, 2 + kind)
    return pa.table(
        {
            "account": [f"a{number:03}" for number in owner],
            "amount": np.exp(3 + kind + level + rng.normal(0, 0.7, len(owner))).round(2) + 0.01,
            "counterparty": pa.array([f"c{number}" for number in counterparty], mask=rng.random(len(owner)) < 0.05),
            "channel": np.array(["card", "cash", "wire"])[rng.integers(0, 1 + kind % 3)],
            "time": np.datetime64("2024-01-01", "us") + rng.integers(200, size=len(owner)).astype("timedelta64[D]"),
            "branch": [f"branch {number % 7}" for number in owner],
        }
    )
