"""Score the percentiles of `wassprop reconstruct --by channel` on later payments.

    python benchmarks/accuracy_groups.py FOLDER

FOLDER is as for accuracy.py. The command gets the rows up to a date, and is tried on the next tenth of all rows.
The rival is each account's own percentiles in the channel, so only channels that the account had used are tried.
Loss is pinball loss on log amounts. Payments count equally, and every figure is a mean over the dates.
"""

import argparse

import numpy as np
import polars as pl
from accuracy import Scores, measure, reconstruct, show, tables_in

LEVELS = {"p50": 0.5, "p85": 0.85, "p95": 0.95, "p99": 0.99}
GROUP = ["account", "channel"]
ESTABLISHED = 20


def later_payments(rows: pl.DataFrame, tenths: int) -> Scores:
    """Learn from the earliest so many tenths of the rows."""
    rows = rows.with_columns(pl.col(GROUP).cast(pl.String))
    start, end = (rows["time"].quantile(tenth / 10, "lower") for tenth in (tenths, tenths + 1))
    known = rows.filter(pl.col("time") <= start)
    own = known.group_by(GROUP).agg(
        pl.len(), **{name: pl.col("amount").quantile(level, "linear") for name, level in LEVELS.items()}
    )
    later = rows.filter(pl.col("time").is_between(start, end, "right")).join(own.select(*GROUP, "len"), on=GROUP)

    def gaps(percentiles: pl.DataFrame) -> np.ndarray:
        tried = later.join(percentiles.select(*GROUP, *LEVELS), on=GROUP, how="left", maintain_order="left")
        return np.log(tried.select("amount").to_numpy() / tried.select(list(LEVELS)).to_numpy())

    both = np.stack([gaps(own), gaps(reconstruct(known, "--by", "channel", table="profiles_by"))])
    theirs, ours = (both * (np.array(list(LEVELS.values())) - (both < 0))).mean(axis=2)
    established = later["len"].to_numpy() >= ESTABLISHED
    return {
        "own_history": theirs.mean(),
        "wassprop": ours.mean(),
        "ratio": ours.mean() / theirs.mean(),
        f"ratio_from_{ESTABLISHED}_amounts": ours[established].mean() / theirs[established].mean(),
        "above_p95": (both[1, :, list(LEVELS).index("p95")] > 1e-9).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=tables_in, help="a folder of prepared tables, or one table")
    parser.add_argument("--tenths", nargs="+", type=int, choices=range(1, 10), default=[7, 8, 9], help="the dates")
    options = parser.parse_args()
    table = measure(later_payments, options.data, options.tenths)
    show("Percentiles by channel, tried on later payments.", table)
    print(f"\nGeometric mean of wassprop / own history: {np.exp(table['ratio'].log().mean()):.3f}")


if __name__ == "__main__":
    main()
