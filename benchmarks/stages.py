"""CPU seconds for each stage of a fit on 4.3 million payments and a forecast of 480,000 later ones, on one thread.

A timer looks at the call stack every few milliseconds, and charges the time to the outermost function that starts a
stage. Whatever lies outside all stages is "the rest".
"""

import argparse
import contextlib
import inspect
import io
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from types import FrameType

from forecast_peers import PERCENTILES
from speed_jobs import isolated
from speed_pipeline import split

from wassprop.cli.app import app
from wassprop.engines.blocks import Block
from wassprop.engines.duck_blocks import DuckDBBlocks
from wassprop.history.by_account import ByAccount
from wassprop.history.state import History, market_of
from wassprop.jobs.result import Result
from wassprop.model.answering import Answering
from wassprop.model.file.stored import read_model
from wassprop.model.fitting import fit_model
from wassprop.payments.model import PaymentModel
from wassprop.profiles.fitting.training_data import TrainingData
from wassprop.reading.opening import open_ledger

STAGES: dict[str, list[Callable]] = {
    "Reading": [open_ledger, read_model],
    "Sums by key": [TrainingData.of, market_of],
    "Training, with its examples": [fit_model],
    "Sorting into blocks": [DuckDBBlocks._all, Block.of],
    "Profiles of all accounts": [Answering._profiles],
    "Limits of all accounts": [Answering._limits],
    "Fetching known accounts": [ByAccount.of, History.earlier_amounts],
    "Forecasting payments": [PaymentModel.forecasts],
    "Writing": [Result.save],
}
_REST, _INTERVAL = "The rest", 0.005


def sampled(*arguments: object) -> Counter[str]:
    """Run a command in this process."""
    starts = {inspect.unwrap(function).__code__: stage for stage, functions in STAGES.items() for function in functions}
    seconds, last = Counter(), time.process_time()

    def charge(_: int, frame: FrameType | None) -> None:
        nonlocal last
        stage, now = _REST, time.process_time()
        while frame:
            stage, frame = starts.get(frame.f_code, stage), frame.f_back
        seconds[stage] += now - last
        last = now

    signal.signal(signal.SIGPROF, charge)
    signal.setitimer(signal.ITIMER_PROF, _INTERVAL, _INTERVAL)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        app([*map(str, arguments), "--threads", "1"], standalone_mode=False)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accounts", type=int, default=480_000, help="of the simulated bank")
    with tempfile.TemporaryDirectory() as name:
        folder, levels = Path(name), ",".join(name[1:] for name in PERCENTILES)
        past, later = isolated(split, folder, parser.parse_args().accounts)
        fit = sampled("reconstruct", past, "--percentiles", levels, "-o", folder / "fitted")
        forecast = sampled("predict", folder / "fitted", later, "-o", folder / "forecast")
    print("| Stage | `reconstruct` | `predict` |\n| --- | ---: | ---: |")
    for stage in [*STAGES, _REST]:
        print(f"| {stage} | {fit[stage]:.1f} | {forecast[stage]:.1f} |")
    print(f"| All | {fit.total():.1f} | {forecast.total():.1f} |")


if __name__ == "__main__":
    main()
