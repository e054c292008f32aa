"""What the rankings of a detection study know of each later payment and of each account."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import log_ndtr

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.columns import as_numbers
from wassprop.engines.blocks import coded
from wassprop.history.codes import numbered
from wassprop.study.sampling import owners

Columns = dict[str, FloatArray]

# In log amounts. Without it, a cent more than an amount that always recurs would outrank everything.
_LEAST_SPREAD = 0.05


@dataclass(frozen=True)
class Evidence:
    """An entry for each payment or account. NaN stands for what a hidden amount or a missing history leaves open."""

    account: IntArray
    own_history: FloatArray  # this and `chance` grow with the surprise
    chance: FloatArray
    plain: Columns
    wassprop: Columns

    def __getitem__(self, among: BoolArray) -> "Evidence":
        plain, wassprop = ({name: each[among] for name, each in part.items()} for part in (self.plain, self.wassprop))
        return Evidence(self.account[among], self.own_history[among], self.chance[among], plain, wassprop)

    def with_attributes(self, attributes: Columns) -> "Evidence":
        return replace(self, plain=self.plain | {name: values[self.account] for name, values in attributes.items()})


@dataclass(frozen=True)
class PlainRows:
    """Payments as numbers. Text is coded alike in every period."""

    account: IntArray
    counterparty: IntArray
    facts: Columns  # what a row says of itself, apart from its amount

    @classmethod
    def of(cls, rows: pa.Table, accounts: pa.Array) -> "PlainRows":
        kinds = [name for name in rows.column_names if name == "channel" or name.startswith("context_")]
        facts = {name: _as_column(rows[name]) for name in kinds}
        facts |= {part.__name__: as_numbers(part(rows["time"])) for part in (pc.hour, pc.day_of_week)}
        return cls(owners(rows, accounts), _ranks(rows["counterparty"]), facts)


def attribute_columns(attributes: pa.Table) -> Columns:
    return {name: _as_column(attributes[name]) for name in attributes.column_names if name.startswith("attribute_")}


def _as_column(values: pa.ChunkedArray) -> FloatArray:
    """Numbers as they are, and text as its place in the alphabet, which trees can split."""
    is_text = pa.types.is_dictionary(values.type) or values.type in (pa.string(), pa.large_string())
    return _ranks(values).astype(float) if is_text else as_numbers(values)


def payment_evidence(
    rows: PlainRows, amounts: FloatArray, past: BoolArray, later: BoolArray, forecasts: pa.Table, percentiles: list[str]
) -> Evidence:
    """Of the `later` rows, which `forecasts` follows. Hidden `amounts` are NaN, and the `past` ones are history."""
    logs = np.log(amounts)
    plain = {name: values[later] for name, values in rows.facts.items()} | {"amount": logs[later]}
    pair = numbered(rows.account, rows.counterparty)
    for name, group in (("account", rows.account), ("counterparty", rows.counterparty), ("pair", pair)):
        mean, spread = (values[group[later]] for values in _moments(group, np.where(past, logs, np.nan)))
        plain[f"{name}_payments"] = np.bincount(group, past)[group[later]]
        plain |= {f"{name}_mean": mean, f"{name}_spread": spread, f"{name}_gap": logs[later] - mean}
    # An account without a history is held against all accounts.
    pooled = (logs[later] - np.nanmean(logs[past])) / np.hypot(np.nanstd(logs[past]), _LEAST_SPREAD)
    plain["score"] = np.where(np.isnan(plain["account_mean"]), pooled, plain["account_gap"] / plain["account_spread"])

    chance = np.where(np.isnan(logs[later]), np.nan, as_numbers(forecasts["chance"]))
    wassprop = {name: np.log(as_numbers(forecasts[name])) for name in (*percentiles, "expected")}
    wassprop |= {f"over_{name}": logs[later] - wassprop[name] for name in percentiles}
    wassprop |= {"chance": chance, "reliable": as_numbers(forecasts["reliable"])}
    surprise = -np.log(np.maximum(chance, np.finfo(float).tiny))
    return Evidence(rows.account[later], -log_ndtr(-plain["score"]), surprise, plain, wassprop)


def _moments(group: IntArray, values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each group's mean and standard deviation. The pooled variance counts as one more value, for short histories."""
    seen, size = ~np.isnan(values), int(group.max()) + 1
    group, values = group[seen], values[seen]
    count = np.bincount(group, minlength=size)
    present = np.where(count > 0, count, np.nan)
    mean = np.bincount(group, values, size) / present
    squares = np.bincount(group, (values - mean[group]) ** 2, size)
    pooled = squares.sum() / max(len(values) - np.count_nonzero(count), 1)
    return mean, np.hypot(np.sqrt((squares + pooled) / present), _LEAST_SPREAD)


def account_evidence(payments: Evidence, earlier: IntArray, profiles: Columns) -> Evidence:
    """Of every account: its later `payments` summed up, its number of `earlier` ones, and its row of the profiles."""
    n = len(earlier)

    def sums(values: FloatArray) -> tuple[FloatArray, FloatArray]:
        seen = ~np.isnan(values)
        count = np.bincount(payments.account[seen], minlength=n)
        total = np.bincount(payments.account[seen], values[seen], n)
        return total.astype(float), np.where(count > 0, count, np.nan)

    def summarized(columns: Columns) -> Columns:
        found = {}
        for name, values in columns.items():
            found[f"mean_{name}"], found[f"max_{name}"] = np.divide(*sums(values)), np.full(n, np.nan)
            np.fmax.at(found[f"max_{name}"], payments.account, values)
        return found

    def combined(surprise: FloatArray) -> FloatArray:
        """Fisher's statistic, standardized: an ordinary payment's surprise has mean 1 and variance 1."""
        total, count = sums(surprise)
        return (total - count) / np.sqrt(count)

    own, chance = combined(payments.own_history), combined(payments.chance)
    later = np.bincount(payments.account, minlength=n)
    plain = {"earlier": earlier.astype(float), "later": later.astype(float), "score": own}
    wassprop = summarized(payments.wassprop) | profiles | {"chance": chance}
    return Evidence(np.arange(n), own, chance, summarized(payments.plain) | plain, wassprop)


def _ranks(texts: pa.ChunkedArray) -> IntArray:
    """The place of each text among the distinct ones. A gap comes first."""
    return coded(texts.cast(pa.string()).fill_null("")).indices.to_numpy()
