"""Write the models of format 1, a later file for each, and what that release answered and explained.

It needs the release that wrote the format. From a checkout of commit 975564b:

    PYTHONPATH=src:. python PATH/TO/make.py

These files never change. A new format gets a folder of its own.
"""

import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from wassprop.models.fitting.selection import Offer
from wassprop.models.hubs import HubGraph

import wassprop
from tests.jobs.bank import make_bank

HERE = Path(__file__).parent


def with_landmarks(offer, peers):
    return HubGraph(peers, offer.settings.seed) if offer.kind != "new" else peers


def shifted(bank):
    """Blank accounts pay by a channel that observed ones rarely use, which the classifier finds."""
    rows = bank.transactions
    apart = rows.account.isin(bank.of_kind("blank")) | (rows.index % 50 == 0)
    return rows.assign(channel=rows.channel.mask(apart, "check"))


def histograms(n, seed, prefix):
    rng = np.random.default_rng(seed)
    size = rng.uniform(size=n).round(3)
    large = np.where(np.arange(n) % 4 == 0, np.nan, rng.binomial(40, size))
    return pd.DataFrame(
        {"account": [f"{prefix}{i}" for i in range(n)], "size": size, "small": 40 - large, "large": large}
    )


def save(name, result, payments, accounts):
    (folder := HERE / name).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        result.save(Path(scratch) / "out")
        shutil.copy(Path(scratch) / "out/model.wassprop", folder)
    accounts.to_csv(folder / "accounts.csv", index=False)
    if payments is not None:
        payments.to_csv(folder / "payments.csv", index=False)
    model = wassprop.load(folder / "model.wassprop")
    prediction = model.predict(None if payments is None else folder / "payments.csv", accounts=folder / "accounts.csv")
    prediction.table.to_pandas().to_parquet(folder / "answers.parquet")
    known = result.table.to_pandas().groupby("source").head(2).account
    peers = [model.explain(key).peers.to_pandas()[["account", "weight"]].assign(explained=key) for key in known]
    pd.concat(peers).to_parquet(folder / "peers.parquet", index=False)


if __name__ == "__main__":
    for name, size, yen, options in [
        ("log-currencies", 90, 0.35, {"scale": "log", "graph": "learned"}),
        ("knn", 90, 0, {"graph": "knn"}),
        ("none", 40, 0, {"graph": "none", "percentiles": "50,99.5"}),
        ("landmarks-shift", 290, 0, {"graph": "learned", "context": "terminal"}),
    ]:
        bank, others = make_bank(size, yen=yen), make_bank(12, seed=2, yen=yen, kinds=(0.25,) * 4, prefix="b")
        large = name == "landmarks-shift"
        with patch.object(Offer, "serving", with_landmarks) if large else nullcontext():
            result = wassprop.reconstruct(
                shifted(bank) if large else bank.transactions, accounts=bank.accounts, **options
            )
        if large:
            assert result.validation.kinds["blank"].weighted
            assert len(result.model.plans["short"].method.peers.graph.points) > 512
        later = pd.concat([bank.truth.drop_duplicates("account").head(8), others.transactions])
        save(name, result, later if large else later.drop(columns="terminal"), others.accounts)
    table = histograms(120, 0, "a")
    result = wassprop.reconstruct(accounts=table, shares=["small", "large"])
    save("shares", result, None, pd.concat([table[:6], histograms(8, 1, "b")]))
