"""Write version-1.wassprop, a later file for it, and the answers that every release must give for that file.

    python -m tests.data.make_model

Once format 1 is released these files never change: a new format gets files of its own.
"""

import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import wassprop
from tests.jobs.bank import make_bank
from wassprop.models.fitting.selection import Offer
from wassprop.models.hubs import HubGraph

HERE = Path(__file__).parent


def answers(model):
    prediction = model.predict(HERE / "version-1-payments.csv", accounts=HERE / "version-1-accounts.csv")
    table = prediction.table.to_pandas()
    columns = ["account", "known", "source", "share_1", "p50", "p95", "p95_low", "p95_high", "error_bound"]
    return table[columns].assign(profile_mean=np.stack(table.profile).mean(axis=1, dtype=float))


def serving(offer, peers):
    """Short histories borrow through hubs, so that this small file holds both forms of the learned graph."""
    return HubGraph(peers, offer.settings.seed) if offer.kind == "short" else peers


if __name__ == "__main__":
    bank, others = make_bank(90), make_bank(8, seed=2, kinds=(0.25,) * 4, prefix="b")
    with tempfile.TemporaryDirectory() as folder, patch.object(Offer, "serving", serving):
        wassprop.reconstruct(bank.transactions, accounts=bank.accounts, graph="learned").save(Path(folder) / "out")
        shutil.copy(Path(folder) / "out/model.wassprop", HERE / "version-1.wassprop")
    payments = pd.concat([bank.truth.drop_duplicates("account").head(4), others.transactions]).drop(columns="terminal")
    payments.to_csv(HERE / "version-1-payments.csv", index=False)
    others.accounts.to_csv(HERE / "version-1-accounts.csv", index=False)
    answers(wassprop.load(HERE / "version-1.wassprop")).to_csv(HERE / "version-1.csv", index=False, float_format="%.6g")
