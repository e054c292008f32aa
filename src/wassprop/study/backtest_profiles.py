"""Each account's profile and limits against its later payments, and how all payments drift."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.stats import wasserstein_distance

from wassprop.arrays import BoolArray, FloatArray
from wassprop.learning.scores import pinball
from wassprop.study.backtest_periods import OURS, BacktestDate, PeriodPayments
from wassprop.study.noise import log_noise_floor, noise_floor
from wassprop.study.refitting import profile_matrix
from wassprop.study.sampling import in_order
from wassprop.study.summaries import Row
from wassprop.transport.amounts import Amounts
from wassprop.transport.distances import w2

# A limit has jumped if it grew by over a quarter, or shrank by as much in logs.
_JUMP = np.log(1.25)


@dataclass(frozen=True)
class DatedProfiles:
    """Every account's forecasts at one date: the first of each pair is ours, and the second the baseline's."""

    at: BacktestDate
    quantiles: tuple[FloatArray, FloatArray]  # (accounts, 128)
    limits: tuple[FloatArray, FloatArray]  # (accounts, percentiles), in money

    @classmethod
    def of(cls, at: BacktestDate, profiles: pa.Table) -> "DatedProfiles":
        settings, profiles = at.protocol.model, in_order(profiles, at.accounts)
        limits = np.column_stack([profiles[name].to_numpy() for name in settings.percentile_names])
        own_limits = at.past.quantiles(np.array(settings.levels))
        return cls(at, (profile_matrix(profiles), at.past.profiles(at.protocol.log)), (limits, own_limits))


def limit_rows(now: DatedProfiles, before: DatedProfiles | None) -> list[Row]:
    """Means in which each account counts once, however often it pays. The pinball loss is on log amounts."""
    at, rows = now.at, []
    settings, truth = at.protocol.model, at.future.profiles(at.protocol.log)
    for row, members in at.contests(np.arange(len(at.accounts)), _scored(at)):
        which = int(row["method"] != OURS)
        paid, limits = at.future.amounts[members], now.limits[which][members]
        row |= {"accounts": int(members.sum()), "payments": len(paid.values)}
        row |= {"w2": w2(now.quantiles[which][members], truth[members]).mean(), "w2_floor": _floor(at, members)}
        scores = {
            "pinball": _mean_losses(paid, limits, np.array(settings.levels)).mean(axis=0),
            "above": (paid.above(limits) / paid.counts[:, None]).mean(axis=0),
        }
        # Only an account that had a history at the last date had a limit that could move.
        again = members & (before is not None and before.at.past.counts > 0)
        row["had_limits"] = int(again.sum())
        if before and again.any():
            moves = np.abs(np.log(now.limits[which][again] / before.limits[which][again]))
            scores |= {"moved": moves.mean(axis=0), "jumped": (moves > _JUMP).mean(axis=0)}
        for score in ("pinball", "above", "moved", "jumped"):
            values = scores.get(score, [None] * len(settings.levels))
            row |= {f"{score}_{name}": value for name, value in zip(settings.percentile_names, values, strict=True)}
        rows.append(row)
    return rows


def drift_row(at: BacktestDate, start: PeriodPayments) -> Row:
    """How the period's payments differ from those up to the first date."""
    future = at.future
    before, after = (payments.classes.sum(axis=0) / payments.counts.sum() for payments in (start, future))
    moved = np.abs(np.cumsum(before - after)).sum()
    if at.protocol.log:
        moved = wasserstein_distance(np.log(start.amounts.values), np.log(future.amounts.values))
    return {
        "date": at.date,
        "end": at.end,
        "payments": len(future.amounts.values),
        "median_amount": np.median(future.amounts.values),
        "from_new_accounts": np.mean(start.counts[future.amounts.owner] == 0),
        "w1_from_start": moved,
        "w2_floor": _floor(at, _scored(at)) if _scored(at).any() else np.nan,
        **{f"share_{k + 1}": share for k, share in enumerate(after)},
    }


def _scored(at: BacktestDate) -> BoolArray:
    return at.future.counts >= at.protocol.min_transactions


def _floor(at: BacktestDate, members: BoolArray) -> float:
    future, seed = at.future, at.protocol.model.seed
    if at.protocol.log:
        return float(log_noise_floor(future.amounts[members], seed)["w2"].mean())
    counts = future.counts[members]
    return float(noise_floor(future.classes[members] / counts[:, None], counts, seed)["w2"].mean())


def _mean_losses(paid: Amounts, limits: FloatArray, levels: FloatArray) -> FloatArray:
    """Each account's mean pinball loss on log amounts, for each of its limits."""
    excess = np.log(paid.values)[:, None] - np.log(limits)[paid.owner]
    return paid.total(pinball(excess, levels)) / np.maximum(paid.counts, 1)[:, None]
