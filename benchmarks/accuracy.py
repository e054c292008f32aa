"""Score the installed `wassprop reconstruct` against its peers, on accounts hidden from both.

    python benchmarks/accuracy.py FOLDER --scenario blank thin new --tails --observed

FOLDER holds Parquet tables with the columns account, counterparty, amount, channel and time, then any contexts.
Amounts are positive, and each account's rows are in order of time. It needs the `bench` extra.

A fifth of the accounts with 20 or more payments is hidden, in one of three ways:
    blank  their rows stay, and their amounts are empty
    thin   only their three earliest rows stay, amounts included
    new    no row stays, and an accounts file gives every account's commonest categories
The command never receives what is hidden. Every figure is a mean over the seeds, and accounts count equally.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import accuracy_peers as peers
import numpy as np
import polars as pl

Scores = dict[str, float]

ROLES = ["account", "counterparty", "amount", "channel", "time"]
PERCENTILES = [f"p{round(100 * level)}" for level in peers.LEVELS]
OBSERVED, THIN, LATER = 20, 3, 50
RIVALS = {
    "blank": [peers.no_graph, peers.paper, peers.forest, peers.encoded_forest, peers.boosting],
    "thin": [peers.no_graph, peers.own_history, peers.forest, peers.encoded_forest],
    "new": [peers.no_graph, peers.forest, peers.encoded_forest],
}
RATIOS = [
    ("wassprop", "paper"),
    ("wassprop", "best_peer"),
    ("pinball", "quantile_forest_pinball"),
    ("seconds", "peers_seconds"),
]
POSITION = pl.int_range(pl.len()).over("account")


def contexts(rows: pl.DataFrame) -> list[str]:
    return [name for name in rows.columns if name not in ROLES]


def quartiles(rows: pl.DataFrame) -> np.ndarray:
    return np.unique(np.quantile(rows["amount"].to_numpy(), [0.25, 0.5, 0.75], method="inverted_cdf"))


def accounts_with(rows: pl.DataFrame, payments: int) -> pl.Series:
    return rows.filter(pl.len().over("account") >= payments)["account"].unique().sort()


def reconstruct(
    rows: pl.DataFrame, *options: str, accounts: pl.DataFrame | None = None, table: str = "profiles"
) -> pl.DataFrame:
    """Run the command on files, as a user would, and read one of its tables."""
    with tempfile.TemporaryDirectory() as name:
        fitted = _fit(Path(name), rows, *options, accounts=accounts)
        return pl.read_parquet(fitted / f"{table}.parquet")


def predict(past: pl.DataFrame, later: pl.DataFrame, *options: str, table: str) -> pl.DataFrame:
    """Fit on the past rows with these options, score the later ones, and read one of the tables."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        later.write_parquet(folder / "later.parquet")
        _run("predict", _fit(folder, past, *options), folder / "later.parquet", "-o", folder / "scored")
        return pl.read_parquet(folder / "scored" / f"{table}.parquet")


def _fit(folder: Path, rows: pl.DataFrame, *options: str, accounts: pl.DataFrame | None = None) -> Path:
    rows.write_parquet(transactions := folder / "transactions.parquet")
    inputs = [word for role in ROLES for word in (f"--{role}", role)]
    inputs += [word for context in contexts(rows) for word in ("--context", context)]
    if accounts is not None:
        accounts.write_parquet(folder / "accounts.parquet")
        inputs += ["--accounts", folder / "accounts.parquet"]
    _run("reconstruct", transactions, "-o", folder / "fitted", *options, *inputs)
    return folder / "fitted"


def _run(*arguments: str | Path) -> None:
    call = [sys.executable, "-m", "wassprop", *map(str, arguments)]
    done = subprocess.run(call, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{shlex.join(call)} failed:\n{done.stderr}")


class Trial:
    """One table under one mask: the peers' task, and the command's input."""

    def __init__(self, rows: pl.DataFrame, scenario: str, seed: int) -> None:
        self.rows, self.scenario, self.cuts = rows, scenario, quartiles(rows)
        self.categories = ["channel", *contexts(rows)]
        accounts = accounts_with(rows, OBSERVED)
        hidden = np.random.default_rng(seed).permutation(len(accounts)) < len(accounts) // 5
        self.hidden = accounts.filter(hidden)
        self.is_hidden = pl.col("account").is_in(self.hidden.implode())
        coded = rows.with_columns(
            pl.Series("class", np.searchsorted(self.cuts, rows["amount"].to_numpy())),
            pl.col("counterparty", *self.categories).rank("dense"),
            node=pl.col("account").replace_strict(accounts, range(len(accounts)), default=None),
            fold=pl.when(self.is_hidden).then(-1).otherwise(pl.col("account").rank("dense") % peers.FOLDS),
            hour=pl.col("time").dt.hour() // 3,
            weekday=pl.col("time").dt.weekday(),
            monthday=pl.col("time").dt.day() // 4,
        )
        self.history = history = coded.drop_nulls("node")
        if scenario == "new":
            known, timing = self._commonest(history, "node", "fold").with_columns(counterparty=0), []
        else:
            known = history.filter(POSITION < THIN) if scenario == "thin" else history.drop("amount", "class")
            timing = ["hour", "weekday", "monthday"]
        truth = peers.quantile_functions(peers.class_shares(history))
        self.task = peers.Task(coded.filter(~self.is_hidden), known, self.categories + timing, truth, hidden)

    def answers(self) -> pl.DataFrame:
        """The command's rows for the hidden accounts."""
        attributes = None
        if self.scenario == "blank":
            masked = self.rows.with_columns(amount=pl.when(~self.is_hidden).then("amount"))
        elif self.scenario == "thin":
            masked = self.rows.filter(~self.is_hidden | (POSITION < THIN))
        else:
            masked = self.rows.filter(~self.is_hidden)
            attributes = self._commonest(self.rows, "account").rename({c: f"main_{c}" for c in self.categories})
        answers = reconstruct(masked, "--cuts", ",".join(map(str, self.cuts)), accounts=attributes)
        return self.hidden.to_frame().join(answers, on="account", how="left", maintain_order="left")

    def errors(self, predicted: np.ndarray) -> np.ndarray:
        return peers.w2(predicted, self.task.truth[self.task.hidden])

    def tails(self, percentiles: np.ndarray) -> np.ndarray:
        """The pinball loss on log amounts, and the share of payments above p95."""
        rows, hidden = self.history, self.task.hidden
        predicted = np.ones((len(hidden), len(PERCENTILES)))
        predicted[hidden] = percentiles
        gap = np.log(rows.select("amount").to_numpy() / predicted[rows["node"].to_numpy()])
        loss = (gap * (np.array(peers.LEVELS) - (gap < 0))).mean(axis=1)
        above = gap[:, PERCENTILES.index("p95")] > 1e-9
        return peers.account_means(rows, np.column_stack([loss, above]))[hidden].mean(axis=0)

    def _commonest(self, rows: pl.DataFrame, *key: str) -> pl.DataFrame:
        return rows.group_by(key).agg(pl.col(self.categories).mode().sort().first()).sort(key)


def hidden_accounts(rows: pl.DataFrame, seed: int, *, scenario: str, tails: bool) -> Scores:
    trial, scores = Trial(rows, scenario, seed), {}
    start = time.perf_counter()
    for peer in RIVALS[scenario]:
        predicted = np.maximum.accumulate(np.clip(peer(trial.task), 1, peers.CLASSES), axis=1)
        scores[peer.__name__] = trial.errors(predicted).mean()
    middle = time.perf_counter()
    answers = trial.answers()
    seconds = {"peers_seconds": middle - start, "seconds": time.perf_counter() - middle}
    errors = trial.errors(np.array(answers["profile"].to_list(), dtype=float))
    scores["wassprop"] = errors.mean()
    if tails:
        theirs = trial.tails(peers.quantile_forest(trial.task))
        scores["quantile_forest_pinball"], scores["quantile_forest_above_p95"] = theirs
        scores["pinball"], scores["above_p95"] = trial.tails(answers.select(PERCENTILES).to_numpy())
        scores["bound_holds"] = (errors <= answers["error_bound"].to_numpy()).mean()
    return scores | seconds


def planted_deviations(rows: pl.DataFrame, seed: int) -> Scores:
    """Inflate the amounts of 1% of the observed accounts. One that has no top-class amount stays as it was."""
    accounts = accounts_with(rows, OBSERVED)
    chosen = np.random.default_rng(seed).permutation(len(accounts)) < max(1, round(len(accounts) / 100))
    planted, amount = pl.col("account").is_in(accounts.filter(chosen).implode()), pl.col("amount")

    def found(inflated: pl.Expr, factor: int) -> float:
        answers = reconstruct(rows.with_columns(amount=pl.when(inflated).then(amount * factor).otherwise(amount)))
        return (answers.filter(planted)["deviation_rank"] > 95).fill_null(False).mean()

    top_class = amount > quartiles(rows)[-1]
    return {"all_amounts_x20": found(planted, 20), "top_class_x100": found(planted & top_class, 100)}


def later_payments(rows: pl.DataFrame, seed: int) -> Scores:
    """Show only each account's first 20 payments, and try the percentiles on those that have 50 more."""
    first = rows.filter(POSITION < OBSERVED)
    later = rows.filter(POSITION.is_between(OBSERVED, OBSERVED + LATER, "left")).select("account", "amount")
    later = later.filter(pl.len().over("account") == LATER)
    own = first.group_by("account").agg(pl.col("amount").quantile(p / 100, "linear").alias(f"p{p}") for p in (95, 99))
    scores = {"accounts": len(later) // LATER}
    for prefix, limits in {"own_history_": own, "": reconstruct(first, "--seed", str(seed))}.items():
        tried = later.join(limits.select("account", "p95", "p99"), on="account")
        scores |= {f"{prefix}above_{name}": (tried["amount"] > tried[name]).mean() for name in ("p95", "p99")}
    return scores


def tables_in(name: str) -> list[Path]:
    if not (paths := [Path(name)] if Path(name).is_file() else sorted(Path(name).glob("*.parquet"))):
        raise argparse.ArgumentTypeError(f"there is no Parquet table in {name}")
    return paths


def measure(score: Callable[[pl.DataFrame, int], Scores], paths: list[Path], seeds: list[int]) -> pl.DataFrame:
    """One row for each table: its mean scores over the seeds."""
    runs = [{"data": path.stem} | score(pl.read_parquet(path), seed) for path in paths for seed in seeds]
    return pl.DataFrame(runs).group_by("data", maintain_order=True).mean()


def show(title: str, table: pl.DataFrame, decimals: int = 3) -> None:
    def cell(name: str, value: str | float | None) -> str:
        if not isinstance(value, float):
            return value or ""
        if any(word in name for word in ("above", "holds", "_x")):
            return f"{value:.1%}"
        return f"{value:,.0f}" if name == "accounts" else f"{value:.{1 if 'seconds' in name else decimals}f}"

    lines = [[name.replace("_", " ") for name in table.columns], ["---"] + ["---:"] * (table.width - 1)]
    lines += [[cell(*item) for item in row.items()] for row in table.iter_rows(named=True)]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def show_ratios(table: pl.DataFrame, scenario: str) -> None:
    table = table.with_columns(best_peer=pl.min_horizontal(peer.__name__ for peer in RIVALS[scenario]))
    print("\nGeometric means:\n")
    for ours, theirs in RATIOS:
        if theirs in table.columns:
            ratio = np.exp((table[ours] / table[theirs]).log().mean())
            print(f"- {ours} / {theirs.replace('_', ' ')}: {ratio:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=tables_in, help="a folder of prepared tables, or one table")
    parser.add_argument("--scenario", nargs="*", choices=RIVALS, default=list(RIVALS), help="all three by default")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--tails", action="store_true", help="also score the percentiles and the error bound")
    parser.add_argument("--observed", action="store_true", help="also score observed accounts' deviations and limits")
    options = parser.parse_args()
    paths = options.data

    for scenario in options.scenario:
        table = measure(partial(hidden_accounts, scenario=scenario, tails=options.tails), paths, options.seeds)
        show(f"Scenario `{scenario}`. Under each method's name is its mean W2 error, in classes.", table)
        show_ratios(table, scenario)
    if options.observed:
        show("Inflated accounts in the top 5% by `deviation`.", measure(planted_deviations, paths, options.seeds))
        show("Percentiles from 20 payments, tried on the next 50.", measure(later_payments, paths, options.seeds))


if __name__ == "__main__":
    main()
