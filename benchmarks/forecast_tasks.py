"""Turn known amounts into the peers' `Task`. Its examples are known values, held out as the asked ones were."""

from collections.abc import Callable, Iterable, Iterator

import forecast_features as features
import numpy as np
import polars as pl
from forecast_peers import Task

Split = tuple[pl.DataFrame, pl.DataFrame]  # the rows whose amounts are read, and the rows that are forecast
Describe = Callable[[pl.DataFrame, pl.DataFrame, list[str]], np.ndarray]

SPLITS = 4
MOST_EXAMPLES = 80_000
SECONDS_IN_A_DAY = 86_400


def encode(rows: pl.DataFrame, contexts: list[str]) -> pl.DataFrame:
    """Number the rows and their categories, with 0 for a missing one. `log` is the log amount, and `day` the time."""
    return rows.with_row_index("row").select(
        "row",
        "time",
        pl.col("account", "counterparty", "channel", *contexts).rank("dense").fill_null(0),
        log=pl.col("amount").log(),
        day=pl.col("time").dt.epoch("s") / SECONDS_IN_A_DAY,
    )


def later_payments(known: pl.DataFrame, asked: pl.DataFrame, contexts: list[str]) -> Task:
    return _task(known, asked, contexts, features.of_payments, _splits_in_time(known), leaf=10)


def hidden_payments(known: pl.DataFrame, asked: pl.DataFrame, contexts: list[str]) -> Task:
    return _task(known, asked, contexts, features.of_payments, _splits_at_random(known), leaf=10)


def limits(known: pl.DataFrame, asked: pl.DataFrame, contexts: list[str]) -> Task:
    """All of an account's payments in a split have the same features, so a leaf needs many to span several accounts."""
    return _task(known, asked, contexts, features.of_accounts, _splits_in_time(known), leaf=300)


def next_month(totals: np.ndarray, counts: np.ndarray) -> Task:
    """Inputs are as for `forecast_features.of_months`. Each of the last twelve months gives examples."""
    accounts, months = totals.shape
    started = np.isfinite(totals)
    examples, targets = [], []
    for month in range(max(1, months - features.YEAR), months):
        has_past = started[:, month - 1]
        examples.append(features.of_months(totals[has_past, :month], counts[has_past, :month]))
        targets.append(totals[has_past, month])
    return Task(
        history=pl.DataFrame({"account": np.nonzero(started)[0], "log": totals[started]}),
        accounts=pl.Series(np.arange(accounts)),
        features=features.of_months(totals, counts),
        examples=np.vstack(examples),
        targets=np.concatenate(targets),
        leaf=20,
    )


def _splits_in_time(known: pl.DataFrame) -> Iterator[Split]:
    """Each of the last four ninths, forecast from the rows before it. A ninth is about as long as the asked period."""
    for ninths in range(9 - SPLITS, 9):
        start = len(known) * ninths // 9
        yield known.head(start), known.slice(start, len(known) // 9)


def _splits_at_random(known: pl.DataFrame) -> Iterator[Split]:
    """A tenth of the accounts and a tenth of all rows, forecast from the rest."""
    account_tenth, row_tenth = pl.col("account").hash(seed=1) % 10, pl.col("row").hash(seed=2) % 10
    for tenth in range(SPLITS):
        held_out = (account_tenth == tenth) | (row_tenth == tenth)
        yield known.filter(~held_out), known.filter(held_out)


def _task(
    known: pl.DataFrame,
    asked: pl.DataFrame,
    contexts: list[str],
    describe: Describe,
    splits: Iterable[Split],
    leaf: int,
) -> Task:
    examples, targets = [], []
    for read, held_out in splits:
        examples.append(describe(read, held_out.drop("log"), contexts))
        targets.append(held_out["log"].to_numpy())
    sample = np.random.default_rng(0).permutation(sum(map(len, targets)))[:MOST_EXAMPLES]
    return Task(
        history=known.select("account", "log"),
        accounts=asked["account"],
        features=describe(known, asked.drop("log"), contexts),
        examples=np.vstack(examples)[sample],
        targets=np.concatenate(targets)[sample],
        leaf=leaf,
    )
