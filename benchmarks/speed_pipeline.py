"""Fit on nine tenths of a bank's payments and forecast the rest, beside two pipelines that an analyst might write.

The lean one sums each account's and counterparty's earlier amounts in Polars, and fits LightGBM's quantile loss once
for each level. The full one is the `boosting` peer of forecasts.py, with all its features. Both write percentiles of
the later payments, and no profile, limit, alert or explanation.
"""

import resource
import time
from collections.abc import Callable
from pathlib import Path

import forecast_tasks as tasks
import lightgbm
import numpy as np
import polars as pl
from forecast_peers import PERCENTILES, boosting
from forecast_scores import pinball
from speed_jobs import LARGE, Rows, command, isolated, peak_gigabytes, scaled

GROUPINGS = ("account", "account counterparty", "account channel", "counterparty", "counterparty channel", "channel")
WINDOWS, EXAMPLES, TREES = 4, 80_000, 150


def rows(folder: Path, scale: float) -> Rows:
    past, later = isolated(split, folder, scaled(LARGE, scale))
    fitted, scored, theirs = folder / "fitted", folder / "forecast", folder / "lightgbm.parquet"
    levels = ",".join(name[1:] for name in PERCENTILES)
    fit, fit_seconds = command("fit", "reconstruct", past, "--percentiles", levels, "-o", fitted)
    forecast, forecast_seconds = command("forecast", "predict", fitted, later, "-o", scored)
    work = f"On {_length(past):,} payments, {fit}; of {_length(later):,} later ones, {forecast}"
    work += f"; loss {_loss(scored / 'payments.parquet'):.4f}"
    for ours, name, pipeline in [
        (work, "Polars and LightGBM", _lean_pipeline),
        ("The same run", "The full `boosting` peer", _full_pipeline),
    ]:
        seconds, gigabytes = isolated(_measure, pipeline, past, later, theirs)
        yield ours, f"{name} ({gigabytes:.1f} GB), loss {_loss(theirs):.4f}", fit_seconds + forecast_seconds, seconds


def split(folder: Path, accounts: int) -> tuple[Path, Path]:
    import wassprop

    past, later = folder / f"past-{accounts}.parquet", folder / f"later-{accounts}.parquet"
    if not later.exists():
        names = {"Account": "account", "Account.1": "counterparty", "Payment Format": "channel"}
        names |= {"Timestamp": "time", "Amount Paid": "amount"}
        bank = pl.DataFrame(wassprop.simulate(accounts, currencies=1).transactions.select(list(names)))
        bank = bank.rename(names).sort("time")
        bank.head(cut := len(bank) * 9 // 10).write_parquet(past)
        bank.slice(cut).write_parquet(later)
    return past, later


def _measure(
    pipeline: Callable[[Path, Path], np.ndarray], past: Path, later: Path, output: Path
) -> tuple[float, float]:
    """The seconds from reading the files to writing the percentiles, and this process's peak memory."""
    start = time.perf_counter()
    percentiles = pl.from_numpy(np.exp(pipeline(past, later)), list(PERCENTILES), orient="row")
    pl.read_parquet(later, columns=["amount"]).hstack(percentiles).write_parquet(output)
    return time.perf_counter() - start, peak_gigabytes(resource.RUSAGE_SELF)


def _full_pipeline(past: Path, later: Path) -> np.ndarray:
    coded = tasks.encode(pl.read_parquet([past, later]), contexts=[])
    known = _length(past)
    return boosting(tasks.later_payments(coded.head(known), coded.slice(known), contexts=[]))


def _lean_pipeline(past: Path, later: Path) -> np.ndarray:
    codes = pl.col("account", "counterparty", "channel").hash()
    known, asked = (pl.read_parquet(path).with_columns(codes, log=pl.col("amount").log()) for path in (past, later))
    # Each window of the past is an example of later payments, for the rows before it.
    width = len(known) // 9
    cuts = [len(known) - width * number for number in range(1, WINDOWS + 1)]
    windows = [known.slice(cut, width).sample(min(width, EXAMPLES // WINDOWS), seed=0) for cut in cuts]
    features = np.vstack([_lean_features(known.head(cut), window) for cut, window in zip(cuts, windows, strict=True)])
    examples = lightgbm.Dataset(features, pl.concat(windows)["log"].to_numpy())
    wanted = _lean_features(known, asked)
    settings = {"objective": "quantile", "min_data_in_leaf": 50, "feature_fraction": 0.5, "verbose": -1}
    logs = [lightgbm.train(settings | {"alpha": at}, examples, TREES).predict(wanted) for at in PERCENTILES.values()]
    return np.sort(logs, axis=0).T


def _lean_features(known: pl.DataFrame, asked: pl.DataFrame) -> np.ndarray:
    log, moment = pl.col("log"), pl.col("time")
    figures = [pl.len(), log.mean(), log.std(), log.min(), log.median(), log.quantile(0.9), log.max()]
    figures += [log.last(), log.tail(5).mean()]
    table = asked.with_columns(hour=moment.dt.hour(), weekday=moment.dt.weekday(), day=moment.dt.day())
    for number, keys in enumerate(map(str.split, GROUPINGS)):
        named = {f"{number}_{at}": figure for at, figure in enumerate(figures)} | {f"{number}_age": moment.max()}
        table = table.join(known.group_by(keys).agg(**named), on=keys, how="left", maintain_order="left")
        table = table.with_columns((moment - pl.col(f"{number}_age")).dt.total_minutes().alias(f"{number}_age"))
    return table.drop(asked.columns).cast(pl.Float32).to_numpy()


def _length(path: Path) -> int:
    return pl.scan_parquet(path).select(pl.len()).collect().item()


def _loss(forecasts: Path) -> float:
    table = pl.read_parquet(forecasts)
    return pinball(np.log(table.select(*PERCENTILES).to_numpy()), np.log(table["amount"].to_numpy()))
