"""Three ways to forecast money without wassprop. Each answers a `Task` with quantiles at LEVELS, as logarithms.

Nothing here imports wassprop, so a fault in it cannot reach both sides of the comparison.
"""

from dataclasses import dataclass

import lightgbm
import numpy as np
import polars as pl
from quantile_forest import RandomForestQuantileRegressor

PERCENTILES = {f"p{percent}": percent / 100 for percent in (5, 25, 50, 75, 95, 99)}
LEVELS = list(PERCENTILES.values())
SHORTEST_HISTORY = 5
BOOSTING_ROUNDS = 150
MISSING = -99  # below every feature, so that the forest can split the missing ones off


@dataclass(frozen=True)
class Task:
    """What a peer is told. It holds none of the values that are asked for."""

    history: pl.DataFrame  # the `account` and `log` of every known value
    accounts: pl.Series  # the account of each asked value
    features: np.ndarray  # (asked, features)
    examples: np.ndarray  # (examples, features)
    targets: np.ndarray  # (examples,)
    leaf: int  # the fewest examples in a leaf of the forest


def own_history(task: Task) -> np.ndarray:
    """The quantiles of the account's known values. An account with too few gets those of all accounts."""
    quantiles = {name: pl.col("log").quantile(level, "linear") for name, level in PERCENTILES.items()}
    own = task.history.group_by("account").agg(pl.len(), **quantiles).filter(pl.col("len") >= SHORTEST_HISTORY)
    pooled = task.history.select(**quantiles).row(0, named=True)
    answers = task.accounts.to_frame("account").join(own, on="account", how="left", maintain_order="left")
    return answers.select(pl.col(name).fill_null(value) for name, value in pooled.items()).to_numpy()


def boosting(task: Task) -> np.ndarray:
    """LightGBM with the quantile loss, fitted once for each level. Sorting mends quantiles that cross."""
    settings = {
        "objective": "quantile",
        "min_data_in_leaf": 5 * task.leaf,
        "feature_fraction": 0.5,
        "feature_pre_filter": False,
        "verbose": -1,
    }
    examples = lightgbm.Dataset(task.examples, task.targets)
    quantiles = []
    for level in LEVELS:
        model = lightgbm.train(settings | {"alpha": level}, examples, BOOSTING_ROUNDS)
        quantiles.append(model.predict(task.features))
    return np.sort(quantiles, axis=0).T


def quantile_forest(task: Task) -> np.ndarray:
    """A quantile regression forest whose leaves keep all their targets."""
    forest = RandomForestQuantileRegressor(
        n_estimators=60,
        min_samples_leaf=task.leaf,
        max_samples_leaf=None,
        max_features=0.2,
        max_samples=0.5,
        n_jobs=-1,
        random_state=0,
    )
    forest.fit(np.nan_to_num(task.examples, nan=MISSING), task.targets)
    return forest.predict(np.nan_to_num(task.features, nan=MISSING), quantiles=LEVELS)
