"""The features that LightGBM and the quantile forest read: of a payment, of an account, and of an account's months.

Frames are as `forecast_tasks.encode` gives them, in order of time. Only the amounts of `known` rows are read.
"""

import numpy as np
import polars as pl

LOG, DAY = pl.col("log"), pl.col("day")
CLOSE_GROUPS = [["account"], ["account", "counterparty"], ["account", "channel"], ["counterparty"]]
BROAD_GROUPS = [["counterparty", "channel"], ["channel"]]
YEAR = 12


def of_payments(known: pl.DataFrame, asked: pl.DataFrame, contexts: list[str]) -> np.ndarray:
    """When each payment is made, and what was paid in each group that it belongs to."""
    context_groups = [[name] for name in contexts] + [["account", name] for name in contexts]
    blocks = [_timing(asked)]
    for group in CLOSE_GROUPS:
        blocks += [_group_summary(known, asked, group), _nearest_payment(known, asked, group)]
    for group in BROAD_GROUPS + context_groups:
        blocks.append(_group_summary(known, asked, group))
    return _matrix(blocks)


def of_accounts(known: pl.DataFrame, asked: pl.DataFrame, contexts: list[str]) -> np.ndarray:
    """Each account's last 20 payments, its last 100 and all of them. A limit can read nothing of the payment itself."""
    going_rates = {f"rate_{name}": LOG.quantile(0.9).over(name) for name in ["counterparty", "channel", *contexts]}
    payments = known.with_columns(age=DAY.max() - DAY, **going_rates)
    quantiles = {f"quantile_{level}": LOG.quantile(level) for level in (0.5, 0.85, 0.95, 0.99, 1)}
    blocks = []
    for count in (20, 100, len(payments)):
        latest = payments.group_by("account").tail(count)
        summary = latest.group_by("account").agg(
            pl.mean(*going_rates, "age"),
            **quantiles,
            count=pl.len(),
            spread=LOG.std(),
            days_idle=pl.min("age"),
        )
        blocks.append(_look_up(summary, asked, ["account"]))
    return _matrix(blocks)


def of_months(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For the month that follows. Both inputs are (accounts, months), and NaN before an account's first payment."""
    months_known = np.isfinite(totals).sum(axis=1)
    return np.column_stack([*_lags_and_windows(totals), *_lags_and_windows(counts), months_known]).astype(np.float32)


def _timing(asked: pl.DataFrame) -> pl.DataFrame:
    time = pl.col("time").dt
    return asked.select(
        hour=time.hour(),
        weekday=time.weekday(),
        monthday=time.day(),
        made_together=pl.len().over("account", "time"),
    )


def _group_summary(known: pl.DataFrame, asked: pl.DataFrame, group: list[str]) -> pl.DataFrame:
    summary = known.group_by(group).agg(
        count=pl.len(),
        mean=LOG.mean(),
        spread=LOG.std(),
        smallest=LOG.min(),
        median=LOG.median(),
        p90=LOG.quantile(0.9),
        largest=LOG.max(),
    )
    return _look_up(summary, asked, group)


def _nearest_payment(known: pl.DataFrame, asked: pl.DataFrame, group: list[str]) -> pl.DataFrame:
    """The group's known payment that is nearest in time, the mean of the five up to it, and how far away it is."""
    mean_of_five = LOG.rolling_mean(5, min_samples=1).over(group)
    payments = known.select(*group, "day", "log", mean_of_five=mean_of_five, known_day=DAY)
    nearest = asked.select(*group, "day").join_asof(
        payments, on="day", by=group, strategy="nearest", check_sortedness=False
    )
    return nearest.select("log", "mean_of_five", days_apart=(DAY - pl.col("known_day")).abs())


def _lags_and_windows(series: np.ndarray) -> list[np.ndarray]:
    """The last three months and the one a year ago, then summaries of a quarter, a half-year, a year and all months."""
    padded = np.pad(series, [(0, 0), (YEAR, 0)], constant_values=np.nan)
    columns = [padded[:, -lag] for lag in (3, 2, 1, YEAR)]
    for months in (3, 6, YEAR, series.shape[1]):
        window = np.ma.masked_invalid(padded[:, -months:])
        active = np.ma.masked_equal(window, 0)
        summaries = [window.mean, window.std, window.max, active.mean, active.std, active.count]
        columns += [np.ma.filled(summary(axis=1), np.nan) for summary in summaries]
    return columns


def _look_up(summary: pl.DataFrame, asked: pl.DataFrame, group: list[str]) -> pl.DataFrame:
    return asked.select(group).join(summary, on=group, how="left", maintain_order="left").drop(group)


def _matrix(blocks: list[pl.DataFrame]) -> np.ndarray:
    return np.hstack([block.cast(pl.Float32).to_numpy() for block in blocks])
