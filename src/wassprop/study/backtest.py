"""Fit up to each of several dates, and score the payments of the period that follows."""

import dataclasses
import logging
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.stats import wasserstein_distance

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.engines.ledger import Ledger
from wassprop.errors import WasspropError
from wassprop.study.noise import log_noise_floor, noise_floor
from wassprop.study.population import choose_cuts
from wassprop.study.protocol import Protocol
from wassprop.study.refitting import fitted_profiles, profile_matrix
from wassprop.study.sampling import amounts_of, in_order
from wassprop.study.summaries import Row
from wassprop.transport.amounts import Amounts
from wassprop.transport.distances import w2
from wassprop.transport.quantiles import GRID, to_quantiles
from wassprop.transport.support import classify, histograms

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PeriodPayments:
    """Every account's payments in one period."""

    amounts: Amounts
    classes: IntArray  # (accounts, classes): how many of each account's fall in each class

    @property
    def counts(self) -> IntArray:
        return self.amounts.counts

    def profiles(self, log: bool) -> FloatArray:
        """NaN for an account without payments."""
        if log:
            return np.log(self.amounts.quantiles(GRID))
        return to_quantiles(np.where(self.counts[:, None] > 0, self.classes, np.nan))


@dataclass(frozen=True)
class ProfileForecast:
    quantiles: FloatArray  # (accounts, 128)
    percentiles: FloatArray  # (accounts, percentiles), in money


def _rolling_dates(ledger: Ledger, count: int) -> list[datetime]:
    """The ends of the first half of the payments and of `count` equally busy periods after it."""
    if "time" not in ledger.roles:
        raise WasspropError("a backtest needs the time of each payment.", "Name its column with --time.")
    dated = ledger.rows.drop_nulls("time").with_columns(hour=nw.col("time").dt.truncate("1h"))
    hours = ledger.collect(dated.group_by("hour").agg(nw.len(), nw.col("time").max()).drop("hour")).sort_by("time")
    paid = np.cumsum(hours["len"].to_numpy())
    ends = np.unique(np.searchsorted(paid, np.linspace(0.5, 1, count + 1) * paid[-1])) if len(paid) else paid
    if len(ends) < 2:
        raise WasspropError("a backtest needs a later period to score, but half of the payments share the last hour.")
    return hours["time"].take(ends).to_pylist()


def run_backtest(ledger: Ledger, protocol: Protocol) -> tuple[list[Row], list[Row]]:
    """Scores by date, kind of account and method; and the drift of all payments by date."""
    dates = _rolling_dates(ledger, protocol.backtest_dates)
    # Every date uses the first date's cuts, so that no later amount leaks in and the errors are comparable.
    cuts = choose_cuts(ledger.until(dates[0]), protocol)
    rows = ledger.collect(ledger.rows.drop_nulls("time").select("account", "amount", "time"))
    accounts = rows["account"].unique().sort().cast(pa.string())
    start = _payments(rows.filter(pc.field("time") <= dates[0]), accounts, cuts)
    scores, drift = [], []
    for date, end in pairwise(dates):
        _logger.info("Backtest: fitting up to %s", f"{date:%Y-%m-%d %H:%M}")
        past = _payments(rows.filter(pc.field("time") <= date), accounts, cuts)
        future = _payments(rows.filter((pc.field("time") > date) & (pc.field("time") <= end)), accounts, cuts)
        scored = future.counts >= protocol.min_transactions
        forecasts = {"wassprop": _model_forecast(ledger, date, accounts, cuts, protocol)}
        forecasts["own-history"] = _own_forecast(past, protocol)
        observed, new = past.counts >= protocol.model.min_amounts, past.counts == 0
        period = {"date": date, "end": end}
        for kind, members in (("observed", observed), ("short", ~observed & ~new), ("new", new)):
            for method, forecast in forecasts.items():
                if (members & scored).any() and (kind, method) != ("new", "own-history"):
                    found = _score(forecast, future, members & scored, protocol)
                    scores.append({**period, "accounts_were": kind, "method": method, **found})
        drift.append(period | _drift(start, future, scored, protocol))
    return scores, drift


def _payments(rows: pa.Table, accounts: pa.Array, cuts: FloatArray) -> PeriodPayments:
    amounts = amounts_of(rows, accounts)
    classes = histograms(amounts.owner, classify(amounts.values, cuts), len(accounts), len(cuts) + 1)
    return PeriodPayments(amounts, classes)


def _model_forecast(
    ledger: Ledger, date: datetime, accounts: pa.Array, cuts: FloatArray, protocol: Protocol
) -> ProfileForecast:
    # Accounts that have yet to pay are listed as an accounts file would list them, by key and attributes alone.
    listed = ledger.rows.select("account", "key_hash", "currency").unique()
    if ledger.attributes is not None:
        listed = listed.join(ledger.attributes.drop("key_hash", "currency"), on="account", how="left")
    past = dataclasses.replace(ledger.until(date), attributes=listed)
    profiles = fitted_profiles(past, (*protocol.learned_graphs, "auto")[0], cuts, protocol)
    profiles = in_order(profiles, accounts)
    sizes = [profiles[f"p{percentile:g}"].to_numpy() for percentile in protocol.model.percentiles]
    return ProfileForecast(profile_matrix(profiles), np.column_stack(sizes))


def _own_forecast(past: PeriodPayments, protocol: Protocol) -> ProfileForecast:
    """Each account's history carried forward. One without a history has NaN, and is not scored."""
    return ProfileForecast(
        past.profiles(protocol.log), past.amounts.quantiles(np.array(protocol.model.percentiles) / 100)
    )


def _score(forecast: ProfileForecast, future: PeriodPayments, members: BoolArray, protocol: Protocol) -> Row:
    """Means in which each account counts once, however often it pays. The pinball loss is on log amounts."""
    paid, sizes = future.amounts[members], forecast.percentiles[members]
    row: Row = {"accounts": int(members.sum()), "payments": len(paid.values)}
    row["w2"] = w2(forecast.quantiles[members], future.profiles(protocol.log)[members]).mean()
    row["w2_floor"] = _floor(future, members, protocol)
    losses = paid.pinball(sizes, np.array(protocol.model.percentiles) / 100).mean(axis=0)
    above = (paid.above(sizes) / paid.counts[:, None]).mean(axis=0)
    for percentile, loss, share in zip(protocol.model.percentiles, losses, above, strict=True):
        row |= {f"pinball_p{percentile:g}": loss, f"above_p{percentile:g}": share}
    return row


def _floor(future: PeriodPayments, members: BoolArray, protocol: Protocol) -> float:
    if protocol.log:
        return float(log_noise_floor(future.amounts[members], protocol.model.seed)["w2"].mean())
    counts = future.counts[members]
    return float(noise_floor(future.classes[members] / counts[:, None], counts, protocol.model.seed)["w2"].mean())


def _drift(start: PeriodPayments, future: PeriodPayments, scored: BoolArray, protocol: Protocol) -> Row:
    """How the period's payments differ from those up to the first date."""
    before, after = (payments.classes.sum(axis=0) / payments.counts.sum() for payments in (start, future))
    moved = np.abs(np.cumsum(before - after)).sum()
    if protocol.log:
        moved = wasserstein_distance(np.log(start.amounts.values), np.log(future.amounts.values))
    return {
        "payments": len(future.amounts.values),
        "median_amount": np.median(future.amounts.values),
        "from_new_accounts": np.mean(start.counts[future.amounts.owner] == 0),
        "w1_from_start": moved,
        "w2_floor": _floor(future, scored, protocol) if scored.any() else np.nan,
        **{f"share_{k + 1}": share for k, share in enumerate(after)},
    }
