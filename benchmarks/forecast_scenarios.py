"""What each scenario withholds, and how it asks wassprop for it. Rows are in order of time.

The command runs on files, as a user would run it, and never receives a withheld amount.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import forecast_tasks as tasks
import numpy as np
import polars as pl
from accuracy import contexts, predict, reconstruct
from forecast_peers import PERCENTILES, Task

ALL_PERCENTILES = ("--percentiles", ",".join(name.removeprefix("p") for name in PERCENTILES))
HIDDEN_SHARE = 0.1
MONTHS_IN_A_DRAW = 3
MONTH = pl.col("time").dt.year().cast(pl.Int64) * 12 + pl.col("time").dt.month()


@dataclass(frozen=True)
class Trial:
    """One set of withheld values, as logarithms."""

    task: Task
    ours: np.ndarray  # (asked, percentiles)
    truth: np.ndarray  # (asked,)


def later_payments(rows: pl.DataFrame, draw: int) -> Iterator[Trial]:
    past, later = _split_at_date(rows, draw)
    blank = rows.filter(later).with_columns(amount=pl.lit(None, pl.Float64))
    payments = predict(rows.filter(past), blank, *ALL_PERCENTILES, table="payments")
    yield _trial(rows, past, later, tasks.later_payments, payments.sort("row"))


def hidden_payments(rows: pl.DataFrame, draw: int) -> Iterator[Trial]:
    generator = np.random.default_rng(draw)
    account = rows["account"].rank("dense").to_numpy()
    blank_accounts = generator.random(account.max() + 1) < HIDDEN_SHARE
    blank_rows = generator.random(len(rows)) < HIDDEN_SHARE
    hidden = pl.Series(blank_accounts[account] | blank_rows)
    masked = rows.with_columns(amount=pl.when(~hidden).then("amount"))
    payments = reconstruct(masked, *ALL_PERCENTILES, table="payments")
    yield _trial(rows, ~hidden, hidden, tasks.hidden_payments, payments.sort("row"))


def limits(rows: pl.DataFrame, draw: int) -> Iterator[Trial]:
    past, later = _split_at_date(rows, draw)
    asked = later & rows["account"].is_in(rows["account"].filter(past).implode())
    profiles = reconstruct(rows.filter(past), *ALL_PERCENTILES)
    yield _trial(rows, past, asked, tasks.limits, _in_order(profiles, rows["account"].filter(asked)))


def monthly_totals(rows: pl.DataFrame, draw: int) -> Iterator[Trial]:
    """The data's last month may be incomplete, so it is never asked for."""
    end = rows.select(MONTH.max()).item() - draw * MONTHS_IN_A_DRAW
    for month in range(end - MONTHS_IN_A_DRAW, end):
        yield _one_month(rows, month)


def _split_at_date(rows: pl.DataFrame, draw: int) -> tuple[pl.Series, pl.Series]:
    """Draw 0 asks for the last tenth of the rows, and draw 1 for the tenth before. Equal times stay on one side."""
    time = rows["time"]

    def time_after(tenths: int) -> object:
        return time[min(len(time) * tenths // 10, len(time) - 1)]

    past = time <= time_after(9 - draw)
    return past, ~past & (time <= time_after(10 - draw))


def _trial(
    rows: pl.DataFrame, known: pl.Series, asked: pl.Series, make_task: Callable[..., Task], answers: pl.DataFrame
) -> Trial:
    coded = tasks.encode(rows, contexts(rows))
    return Trial(
        task=make_task(coded.filter(known), coded.filter(asked), contexts(rows)),
        ours=np.log(answers.select(*PERCENTILES).to_numpy()),
        truth=coded["log"].filter(asked).to_numpy(),
    )


def _one_month(rows: pl.DataFrame, month: int) -> Trial:
    """A total can be 0, so its logarithm is log(1 + total / the median payment)."""
    past, unit = rows.filter(MONTH.lt(month)), rows["amount"].median()
    accounts = past["account"].unique().sort()
    money, counts = _by_month(rows.filter(MONTH.le(month)), accounts, month)
    totals = np.log1p(money / unit)

    last_day = past["time"].dt.month_end().dt.date().max()
    answers = reconstruct(past, *ALL_PERCENTILES, "--period", "month", "--as-of", str(last_day), table="totals")
    percentiles = _in_order(answers, accounts).select(f"total_{name}" for name in PERCENTILES)
    return Trial(
        task=tasks.next_month(totals[:, :-1], np.log1p(counts[:, :-1])),
        ours=np.log1p(percentiles.to_numpy() / unit),
        truth=totals[:, -1],
    )


def _by_month(rows: pl.DataFrame, accounts: pl.Series, last: int) -> tuple[np.ndarray, np.ndarray]:
    """The money and the number of payments, as (accounts, months). Both are NaN before an account's first payment."""
    cells = rows.join(accounts.to_frame().with_row_index("position"), on="account")
    cells = cells.group_by("position", month=MONTH).agg(pl.sum("amount"), pl.len())
    first = cells["month"].min()
    index = cells["position"].to_numpy(), cells["month"].to_numpy() - first
    money, counts = np.zeros((2, len(accounts), last - first + 1))
    money[index], counts[index] = cells["amount"], cells["len"]
    not_started = counts.cumsum(axis=1) == 0
    money[not_started] = counts[not_started] = np.nan
    return money, counts


def _in_order(answers: pl.DataFrame, accounts: pl.Series) -> pl.DataFrame:
    return accounts.to_frame().join(answers, on="account", how="left", maintain_order="left")
