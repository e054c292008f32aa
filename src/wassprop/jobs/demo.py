"""`demo`: simulate a bank, set its limits, score its next month, and hold the answers against the truth."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.columns import positions_in
from wassprop.jobs.folder import check_destination, publish_file
from wassprop.jobs.predict import load
from wassprop.jobs.prediction import Prediction
from wassprop.jobs.reconstruct import FILES, Reconstruction, reconstruct
from wassprop.jobs.simulate import Simulation, simulate
from wassprop.jobs.spreadsheet import write_csv
from wassprop.simulation.files import write_payments
from wassprop.transport.amounts import Amounts
from wassprop.transport.distances import w2

INPUTS = ("bank.csv", "bank-accounts.csv", "july.csv")

_ACCOUNTS = 2000
_BANK = {"busy": 0.9, "currencies": 1, "withheld": 0.28, "short": 0.08, "new": 0.05, "start": "2024-01-01", "days": 213}
_PLANTED = {"unusual": 0.005, "unusual_from": "2024-07-01", "changed": 0.02, "changed_from": "2024-07-01"}
_JULY = datetime(2024, 7, 1)


@dataclass(frozen=True)
class TrueScore:
    """One kind of hidden account against the simulator's truth. Errors are mean W2, in classes."""

    kind: str
    accounts: int
    error: float
    average_error: float  # of giving each account the mean observed profile
    bound_held: float
    above_p95: float


@dataclass(frozen=True)
class PlantedScore:
    """How many planted cases of one kind were among those that wassprop put forward."""

    kind: str
    planted: int
    listed: int
    found: int


@dataclass(frozen=True)
class Demo:
    result: Reconstruction
    prediction: Prediction
    scores: list[TrueScore]
    planted: list[PlantedScore]
    example: dict[str, str]  # the `account` and `currency` of a withheld profile, to explain next
    alert: dict[str, Any]  # the `account` and `row` of the first alert


def demo(directory: Path) -> Demo:
    """Write a bank's first half year and its July into a folder, with the limits, and in july/ the alerts."""
    check_destination(directory, FILES)
    bank = simulate(_ACCOUNTS, **_BANK, **_PLANTED)
    transactions, accounts, later = (directory / name for name in INPUTS)
    july = bank.truth.filter(pc.field("Timestamp") >= _JULY)
    with publish_file(transactions) as staged:
        write_payments(iter([bank.transactions.filter(pc.field("Timestamp") < _JULY)]), staged)
        write_csv(bank.accounts, staged.with_name(accounts.name))
    with publish_file(later) as staged:
        write_payments(iter([july]), staged)
    result = reconstruct(transactions, accounts=accounts, segment="Customer Type")
    result.save(directory)
    prediction = load(directory / result.model_file).predict(later, accounts=accounts)
    prediction.save(directory / "july")
    table = result.table
    withheld = (pc.field("n_amounts") == 0) & (pc.field("n_transactions") >= result.model.settings.min_amounts)
    example = table.filter(withheld & pc.field("reliable")).select(["account", "currency"])[:1].to_pylist()[0]
    alert = prediction.alerts.select(["account", "row"])[:1].to_pylist()[0]
    planted = planted_scores(prediction, july, bank.labels)
    return Demo(result, prediction, true_scores(result, bank), planted, example, alert)


def true_scores(result: Reconstruction, bank: Simulation) -> list[TrueScore]:
    """Score the hidden accounts that truly made enough payments to have a profile."""
    table, scale = result.table, result.model.scale
    keys = _joined(table, "account", "currency")
    paid = bank.truth.filter(pc.field("Timestamp") < _JULY)
    owner = positions_in(_joined(paid, "From Bank", "Account", "Payment Currency"), keys)
    truth = Amounts.of(owner[owner >= 0], paid["Amount Paid"].to_numpy()[owner >= 0], len(table))
    label = positions_in(_joined(table, "account"), _joined(bank.labels, "From Bank", "Account"))
    kinds = np.array(bank.labels["kind"].to_pylist())[label]
    currency = np.array([scale.currencies.index(name) for name in table["currency"].to_pylist()])
    profiles = np.stack(table["profile"].to_numpy()).astype(float)
    average = profiles[table["source"].to_numpy() == "observed"].mean(axis=0)

    def score(kind: str) -> TrueScore:
        at = np.flatnonzero((kinds == kind) & (truth.counts >= result.model.settings.min_amounts))
        amounts = truth[at]
        true = scale.profile(scale.cdf(amounts, currency[at]))
        errors = w2(profiles[at], true)
        held = errors <= table["error_bound"].to_numpy()[at]
        above = amounts.above(table["p95"].to_numpy()[at, None])[:, 0] / amounts.counts
        means = (errors, w2(np.tile(average, (len(at), 1)), true), held, above)
        return TrueScore(kind, len(at), *(float(values.mean()) for values in means))

    return [score(kind) for kind in ("withheld", "short", "new")]


def planted_scores(prediction: Prediction, july: pa.Table, labels: pa.Table) -> list[PlantedScore]:
    """Unusual payments among the alerts, and changed accounts among as many of the top `change_rank`.

    Only an account whose earlier amounts were observed can be seen to change.
    """
    unusual, alerts = july["Is Laundering"].to_numpy() > 0, prediction.alerts["row"].to_numpy() - 1
    observed = pc.field("known") & (pc.field("source") == "observed") & pc.field("change_rank").is_valid()
    profiles = prediction.table.filter(observed).sort_by([("change_rank", "descending")])
    changed = labels["changed"].to_numpy()[
        positions_in(_joined(profiles, "account"), _joined(labels, "From Bank", "Account"))
    ]
    count = int(changed.sum())
    return [
        PlantedScore("unusual payments", int(unusual.sum()), len(alerts), int(unusual[alerts].sum())),
        PlantedScore("changed accounts", count, count, int(changed[:count].sum())),
    ]


def _joined(table: pa.Table, *columns: str) -> pa.Array:
    """Columns joined as those of a compound key are."""
    return pc.binary_join_element_wise(*(table[name].cast(pa.string()) for name in columns), "/").combine_chunks()
