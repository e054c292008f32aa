"""The accounts that a study is about."""

import dataclasses
import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import FloatArray, IntArray
from wassprop.columns import as_numbers, positions_in
from wassprop.engines.ledger import Ledger
from wassprop.errors import WasspropError
from wassprop.study.noise import log_noise_floor, noise_floor
from wassprop.study.population import StudyPopulation, tabulate
from wassprop.study.protocol import Protocol
from wassprop.transport.amounts import Amounts
from wassprop.transport.quantiles import GRID, to_quantiles

SMALLEST_SAMPLE = 10
ENGINE_LOCK = threading.RLock()
"""Masks run side by side, and an engine serves one thread at a time."""


@dataclass(frozen=True)
class StudySample:
    number: int
    table: pa.Table  # the account table, in node order
    cuts: FloatArray
    ledger: Ledger  # these accounts and no others, so that every method has the same ones to learn from
    log: bool  # whether profiles are in log amounts, or in classes

    def __len__(self) -> int:
        return len(self.table)

    @property
    def n_classes(self) -> int:
        return len(self.cuts) + 1

    @cached_property
    def accounts(self) -> pa.Array:
        return self.table["account"].combine_chunks().cast(pa.string())

    @cached_property
    def counts(self) -> IntArray:
        return self.table["n_transactions"].to_numpy()

    @cached_property
    def shares(self) -> FloatArray:
        return class_shares(self.table, self.n_classes)

    @cached_property
    def amounts(self) -> Amounts:
        with ENGINE_LOCK:
            rows = self.ledger.collect(self.ledger.rows.select("account", "amount"))
        return amounts_of(rows, self.accounts)

    @cached_property
    def quantiles(self) -> FloatArray:
        """The true profiles."""
        return np.log(self.amounts.quantiles(GRID)) if self.log else to_quantiles(self.shares)

    def noise_floor(self, seed: int) -> dict[str, FloatArray]:
        return log_noise_floor(self.amounts, seed) if self.log else noise_floor(self.shares, self.counts, seed)


def owners(rows: pa.Table, accounts: pa.Array) -> IntArray:
    """Where the account of each row stands among these accounts, which include them all."""
    return positions_in(rows["account"].cast(pa.string()), accounts)


def amounts_of(rows: pa.Table, accounts: pa.Array) -> Amounts:
    return Amounts.of(owners(rows, accounts), rows["amount"].to_numpy(), len(accounts))


def class_shares(table: pa.Table, n_classes: int) -> FloatArray:
    """The `share_` columns as (rows, classes)."""
    return np.column_stack([as_numbers(table[f"share_{k + 1}"]) for k in range(n_classes)])


def in_order(table: pa.Table, accounts: pa.Array) -> pa.Table:
    """Each account's row of a table, or nulls where it has none."""
    return table.take(pc.index_in(accounts, table["account"].cast(pa.string())))


def draw_samples(population: StudyPopulation, protocol: Protocol) -> tuple[list[StudySample], list[str]]:
    """The protocol's samples, and what the user should know about their size."""
    size, notes = _sample_size(len(population.eligible), protocol)
    counts = population.eligible["n_transactions"].to_numpy()
    rng = np.random.default_rng(protocol.model.seed)
    samples = []
    for number in range(1, protocol.samples + 1):
        chosen = (
            busiest(counts, size) if protocol.sampling == "busiest" else stratified(counts, size, protocol.strata, rng)
        )
        keys = population.eligible.select(["account"]).take(chosen)
        ledger = restricted(population.ledger, keys)
        table = in_order(tabulate(ledger, population.cuts, protocol), keys["account"])
        samples.append(StudySample(number, table, population.cuts, ledger, protocol.log))
    return samples, notes


def restricted(ledger: Ledger, accounts: pa.Table) -> Ledger:
    keys = ledger.cache(ledger.lazy(accounts))
    attributes = None if ledger.attributes is None else ledger.attributes.join(keys, on="account", how="semi")
    rows = ledger.cache(ledger.rows.join(keys, on="account", how="semi"))
    return dataclasses.replace(ledger, rows=rows, attributes=attributes)


def busiest(counts: IntArray, size: int) -> IntArray:
    """The rows with the largest counts, busiest first, ties in table order."""
    return np.argsort(-counts, kind="stable")[:size]


def stratified(counts: IntArray, size: int, strata: int, rng: np.random.Generator) -> IntArray:
    """Equal quotas from equal-frequency strata of the counts (ties in table order); the rows in table order."""
    layers = np.array_split(np.argsort(counts, kind="stable"), strata)
    quotas = map(len, np.array_split(np.arange(size), strata))
    drawn = [rng.choice(layer, quota, replace=False) for layer, quota in zip(layers, quotas, strict=True)]
    return np.sort(np.concatenate(drawn))


def _sample_size(eligible: int, protocol: Protocol) -> tuple[int, list[str]]:
    asked = eligible if protocol.sample_size == "all" else protocol.sample_size
    size, notes = min(asked, eligible), []
    if eligible < asked and protocol.short_sample == "refuse":
        raise WasspropError(f"the sample asks for {asked:,} accounts, but only {eligible:,} are eligible.")
    if protocol.samples > 1 and size == eligible:
        size //= 2
        notes.append(f"Samples of all {eligible:,} eligible accounts would not differ, so each takes half of them.")
    elif eligible < asked:
        notes.append(f"Fewer than {asked:,} accounts are eligible, so the sample takes all {eligible:,}.")
    if size < SMALLEST_SAMPLE:
        raise WasspropError(
            f"a study needs a sample of {SMALLEST_SAMPLE} accounts or more, and this one would have {size}: "
            f"{eligible:,} accounts have {protocol.fewest_amounts} or more amounts.",
            "Raise --sample-size." if asked < SMALLEST_SAMPLE else _more_accounts(protocol),
        )
    return size, notes


def _more_accounts(protocol: Protocol) -> str:
    if protocol.model.min_amounts > protocol.min_transactions:
        return "Lower --min-amounts, or give more data."
    if protocol.min_transactions > 1:
        return "Lower min_transactions in a --protocol file, or give more data."
    return "Give more data."
