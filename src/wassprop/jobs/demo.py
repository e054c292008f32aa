"""`demo`: simulate a bank, reconstruct its accounts, and hold the answers against the amounts that were kept back."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.features.codes import positions_in
from wassprop.jobs.folder import check_destination
from wassprop.jobs.reconstruct import FILES, Reconstruction, reconstruct
from wassprop.jobs.simulate import Simulation, simulate
from wassprop.transport.amounts import Amounts
from wassprop.transport.distances import w2

_ACCOUNTS = 2000
_BANK = {"busy": 0.9, "currencies": 2, "days": 180, "withheld": 0.28, "short": 0.08, "new": 0.05}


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
class Demo:
    result: Reconstruction
    scores: list[TrueScore]
    example: dict[str, str]  # the `account` and `currency` of a withheld profile, to explain next


def demo(directory: Path) -> Demo:
    """Write bank.csv and bank-accounts.csv into a folder, and beside them their reconstruction."""
    check_destination(directory, FILES)
    bank = simulate(_ACCOUNTS, **_BANK)
    transactions, accounts = bank.save(directory / "bank.csv")
    result = reconstruct(transactions, accounts=accounts, segment="Customer Type")
    result.save(directory)
    table = result.table
    withheld = (pc.field("n_amounts") == 0) & (pc.field("n_transactions") >= result.model.settings.min_amounts)
    example = table.filter(withheld & pc.field("reliable")).select(["account", "currency"])[:1].to_pylist()[0]
    return Demo(result, true_scores(result, bank), example)


def true_scores(result: Reconstruction, bank: Simulation) -> list[TrueScore]:
    """Score the hidden accounts that truly made enough payments to have a profile."""
    table, scale = result.table, result.model.scale
    keys = _joined(table, "account", "currency")
    owner = positions_in(_joined(bank.truth, "From Bank", "Account", "Payment Currency"), keys)
    truth = Amounts.of(owner[owner >= 0], bank.truth["Amount Paid"].to_numpy()[owner >= 0], len(table))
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


def _joined(table: pa.Table, *columns: str) -> pa.Array:
    """Columns joined as those of a compound key are."""
    return pc.binary_join_element_wise(*(table[name].cast(pa.string()) for name in columns), "/").combine_chunks()
