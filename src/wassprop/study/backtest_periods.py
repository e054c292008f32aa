"""The dates of a backtest, and what every account paid before and after each."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.engines.ledger import Ledger
from wassprop.errors import WasspropError
from wassprop.history.clock import DAY, times_of
from wassprop.history.periods import Period
from wassprop.study.protocol import Protocol
from wassprop.study.sampling import amounts_of
from wassprop.study.summaries import Row
from wassprop.transport.amounts import Amounts
from wassprop.transport.quantiles import GRID, to_quantiles
from wassprop.transport.support import classify, histograms

OURS = "wassprop"
BASELINES = {"observed": "own-history", "short": "own-history", "new": "all-accounts"}
"""What each kind of account is compared with. A new one has no history, and gets that of all accounts together."""


@dataclass(frozen=True)
class PeriodPayments:
    """Every account's payments in one period."""

    amounts: Amounts
    classes: IntArray  # (accounts, classes): how many of each account's fall in each class

    @classmethod
    def of(cls, rows: pa.Table, accounts: pa.Array, cuts: FloatArray) -> "PeriodPayments":
        amounts = amounts_of(rows, accounts)
        return cls(amounts, histograms(amounts.owner, classify(amounts.values, cuts), len(accounts), len(cuts) + 1))

    @property
    def counts(self) -> IntArray:
        return self.amounts.counts

    def quantiles(self, levels: FloatArray) -> FloatArray:
        """Of each account's amounts, or of everyone's where it has none."""
        pooled = np.quantile(self.amounts.values, levels, method="inverted_cdf")
        return np.where(self.counts[:, None] > 0, self.amounts.quantiles(levels), pooled)

    def profiles(self, log: bool) -> FloatArray:
        """Likewise."""
        if log:
            return np.log(self.quantiles(GRID))
        return to_quantiles(np.where(self.counts[:, None] > 0, self.classes, self.classes.sum(axis=0)))


@dataclass(frozen=True)
class BacktestDate:
    """A fit sees the `past`, up to and including `date`, and is scored on the `future`, up to `end`."""

    date: datetime
    end: datetime
    accounts: pa.Array
    past: PeriodPayments
    future: PeriodPayments
    protocol: Protocol

    def contests(self, owner: IntArray, among: BoolArray | bool = True) -> Iterator[tuple[Row, BoolArray]]:
        """For each kind of account and method, the start of its row and the entries, by `owner`, that it covers."""
        observed, new = self.past.counts >= self.protocol.model.min_amounts, self.past.counts == 0
        for (kind, baseline), members in zip(BASELINES.items(), (observed, ~observed & ~new, new), strict=True):
            for method in (OURS, baseline) if (covered := members[owner] & among).any() else ():
                yield {"date": self.date, "end": self.end, "accounts_were": kind, "method": method}, covered


def rolling_dates(ledger: Ledger, count: int, period: str | None) -> list[datetime]:
    """The ends of the first half of the payments and of `count` equally busy periods after it.

    With a `period`, each moves back to the end of the last whole one.
    """
    if "time" not in ledger.roles:
        raise WasspropError("a backtest needs the time of each payment.", "Name its column with --time.")
    dated = ledger.rows.drop_nulls("time").with_columns(hour=nw.col("time").dt.truncate("1h"))
    hours = ledger.collect(dated.group_by("hour").agg(nw.len(), nw.col("time").max()).drop("hour")).sort_by("time")
    paid = np.cumsum(hours["len"].to_numpy())
    ends = np.unique(np.searchsorted(paid, np.linspace(0.5, 1, count + 1) * paid[-1])) if len(paid) else paid
    if len(ends) < 2:
        raise WasspropError("a backtest needs a later period to score, but half of the payments share the last hour.")
    if not period:
        return hours["time"].take(ends).to_pylist()
    calendar = Period(period)
    periods = calendar.of(times_of(hours["time"]) // DAY)
    starts = calendar.first_day(np.setdiff1d(periods[ends], periods[:1]))
    if len(starts) < 2:
        raise WasspropError(
            f"a backtest of totals needs a whole {period} to score in the later half of the payments.",
            "Give a longer history, or a shorter --period.",
        )
    return (starts.astype("M8[D]") - np.timedelta64(1, "us")).tolist()
