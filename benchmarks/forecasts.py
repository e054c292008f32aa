"""Score the installed wassprop's forecasts of money against its peers, on amounts withheld from both.

    python benchmarks/forecasts.py FILE... --scenario next --draw 0 1 2

Each FILE is a Parquet table with the columns account, counterparty, amount, channel and time, then any contexts, or a
folder of such tables. Every row has an account, a time and a positive amount. It needs the `bench` extra.

    next    each payment in the tenth of all rows that follows a date, knowing everything but its amount
    hidden  each blank amount, where a tenth of the accounts and a tenth of all rows are blank
    limits  each account's p95 and p99 at a date, tried on its payments in the tenth that follows
    totals  each account's total in three successive months, each forecast from the months before it

Draw 0 is the latest date, and each further draw goes back a tenth of the rows, or three months. For `hidden` it is the
mask's seed. Loss is pinball loss on logarithms, at p5, p25, p50, p75, p95 and p99; `limits` scores only the last two.
"""

import argparse
from itertools import chain

import forecast_peers as peers
import forecast_scenarios as scenarios
import numpy as np
import polars as pl
from accuracy import Scores, show, tables_in
from forecast_scores import pinball, share_above

SCENARIOS = {
    "next": scenarios.later_payments,
    "hidden": scenarios.hidden_payments,
    "limits": scenarios.limits,
    "totals": scenarios.monthly_totals,
}
RIVALS = [peers.own_history, peers.boosting, peers.quantile_forest]
LIMITS = ["p95", "p99"]


def score(rows: pl.DataFrame, scenario: str, draw: int) -> Scores:
    """Trials count equally in a loss, and values count equally in a share."""
    trials = list(SCENARIOS[scenario](rows, draw))
    scored = LIMITS if scenario == "limits" else list(peers.PERCENTILES)
    theirs = {
        peer.__name__: np.mean([pinball(peer(trial.task), trial.truth, scored) for trial in trials]) for peer in RIVALS
    }
    ours = np.mean([pinball(trial.ours, trial.truth, scored) for trial in trials])
    quantiles = np.vstack([trial.ours for trial in trials])
    truth = np.concatenate([trial.truth for trial in trials])
    shares = {f"above_{name}": share_above(quantiles, truth, name) for name in LIMITS}
    return theirs | {"wassprop": ours, "over_the_best": ours / min(theirs.values())} | shares


def show_geometric_means(table: pl.DataFrame) -> None:
    means = table.group_by("draw", maintain_order=True).agg(pl.col("over_the_best").log().mean().exp())
    print("\nGeometric means of wassprop / best peer:\n")
    for draw, ratio in means.iter_rows():
        print(f"- draw {draw}: {ratio:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="+", type=tables_in, metavar="FILE", help="a prepared table, or a folder of them")
    parser.add_argument("--scenario", nargs="+", choices=SCENARIOS, default=list(SCENARIOS), help="all four by default")
    parser.add_argument("--draw", nargs="+", type=int, choices=range(3), default=[0, 1, 2], help="all three by default")
    options = parser.parse_args()

    for scenario in options.scenario:
        runs = []
        for path in chain.from_iterable(options.data):
            rows = pl.read_parquet(path).sort("time", maintain_order=True)
            runs += [{"data": path.stem, "draw": str(draw)} | score(rows, scenario, draw) for draw in options.draw]
        table = pl.DataFrame(runs)
        show(f"Scenario `{scenario}`. Under each method's name is its pinball loss.", table, decimals=4)
        show_geometric_means(table)


if __name__ == "__main__":
    main()
