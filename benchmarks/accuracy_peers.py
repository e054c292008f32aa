"""What a data scientist would use instead of wassprop. Each peer predicts the hidden accounts of a `Task`.

Nothing here imports wassprop, so a fault in it cannot reach both sides of the comparison.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import lightgbm
import numpy as np
import polars as pl
from quantile_forest import RandomForestQuantileRegressor
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import TargetEncoder

GRID = (np.arange(128) + 0.5) / 128
LEVELS = [0.5, 0.85, 0.95, 0.99]
CLASSES = 4
FOLDS = 5


@dataclass(frozen=True)
class Task:
    """One masked problem. Categories are integer codes, and the `truth` of hidden accounts is only for scoring."""

    visible: pl.DataFrame  # every row of every visible account, with its `class` and `fold`
    known: pl.DataFrame  # what the scenario leaves of the scored accounts' rows; `node` numbers the accounts
    categories: list[str]
    truth: np.ndarray  # (accounts, 128) quantile functions
    hidden: np.ndarray  # (accounts,) bool

    def folds(self) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
        """The rows to learn from and the `known` rows to predict. The hidden accounts are the last fold."""
        for fold in [*range(FOLDS), -1]:
            yield self.visible.filter(pl.col("fold") != fold), self.known["fold"].to_numpy() == fold

    def codes(self, rows: pl.DataFrame) -> np.ndarray:
        return rows.select("counterparty", *self.categories).fill_null(0).to_numpy().astype(np.int64)

    @cached_property
    def table(self) -> np.ndarray:
        """Counts, the shares of each category's 30 commonest values, and any known amounts."""
        rows, activity = self.known, _activity(self.known)
        blocks = [activity, activity[:, 1:2] - activity[:, :1]]
        for code in self.codes(rows).T[1:]:
            common = np.argsort(-np.bincount(code), kind="stable")[:30]
            one_hot = sparse.csc_array((np.ones(len(code)), (np.arange(len(code)), code)))
            blocks.append(account_means(rows, one_hot[:, common]))
        if "amount" in rows.columns:
            blocks += [class_shares(rows), account_means(rows, np.log(rows.select("amount").to_numpy()))]
        return np.hstack(blocks)

    @cached_property
    def encoded_table(self) -> np.ndarray:
        """The table and mean target encodings, cross-fitted by account."""
        values = self.codes(self.known)
        encoded = np.empty(values.shape)
        for train, test in self.folds():
            encoder = TargetEncoder(target_type="continuous").fit(self.codes(train), train["class"].to_numpy())
            encoded[test] = encoder.transform(values[test])
        return np.hstack([self.table, account_means(self.known, encoded)])


def w2(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.sqrt(((a - b) ** 2).mean(axis=1))


def quantile_functions(shares: np.ndarray) -> np.ndarray:
    cumulative = np.cumsum(shares, axis=1)[:, :-1]
    return 1.0 + (cumulative[:, :, None] < GRID - 1e-12).sum(axis=1)


def account_means(rows: pl.DataFrame, values: np.ndarray | sparse.sparray) -> np.ndarray:
    node = rows["node"].to_numpy()
    means = sparse.csr_array((1 / np.bincount(node)[node], (node, np.arange(len(node))))) @ values
    return means.toarray() if sparse.issparse(means) else means


def class_shares(rows: pl.DataFrame) -> np.ndarray:
    return account_means(rows, np.eye(CLASSES)[rows["class"].to_numpy()])


def no_graph(task: Task) -> np.ndarray:
    """The barycenter of all visible accounts: the score to beat before claiming any skill."""
    return np.tile(task.truth[~task.hidden].mean(axis=0), (task.hidden.sum(), 1))


def paper(task: Task) -> np.ndarray:
    """The leakage-aware paper's estimator: harmonic extension on the full RBF graph of three counts."""
    features, hidden = _activity(task.known), task.hidden
    features = (features - features.mean(axis=0)) / np.maximum(features.std(axis=0), 1e-12)
    distance = cdist(features, features)
    np.fill_diagonal(distance, np.inf)
    scale = np.partition(distance, 9, axis=1)[:, 9]
    scale[scale == 0] = np.median(scale[scale > 0])
    weights = np.exp(-np.minimum(distance**2 / np.outer(scale, scale), 50))
    np.fill_diagonal(weights, 0)
    step = weights[hidden] / weights[hidden].sum(axis=1, keepdims=True)
    system = (1 + 1e-10) * np.eye(hidden.sum()) - step[:, hidden]
    return np.linalg.solve(system, step[:, ~hidden] @ task.truth[~hidden])


def forest(task: Task) -> np.ndarray:
    """A random forest from the account table to quantile functions."""
    return _forest(task, task.table)


def encoded_forest(task: Task) -> np.ndarray:
    """The forest, also told what other accounts pay each counterparty and in each category."""
    return _forest(task, task.encoded_table)


def boosting(task: Task) -> np.ndarray:
    """LightGBM on single payments, averaged by account and blended with the barycenter of 40 like accounts."""
    values = task.codes(task.known)
    probabilities = np.empty((len(values), CLASSES))
    settings = {"objective": "multiclass", "num_class": CLASSES, "learning_rate": 0.2, "verbose": -1}
    for train, test in task.folds():
        train = train.sample(min(len(train), 100_000), seed=0)
        columns = list(range(values.shape[1]))
        data = lightgbm.Dataset(task.codes(train), train["class"].to_numpy(), categorical_feature=columns)
        probabilities[test] = lightgbm.train(settings, data, 25).predict(values[test])
    shares, visible = account_means(task.known, probabilities), ~task.hidden
    fitted, direct = np.cumsum(shares, axis=1), quantile_functions(shares)
    model = KNeighborsRegressor(40).fit(fitted[visible], task.truth[visible])
    left_out = model.predict(None)

    def error(weight: float) -> float:
        return w2(weight * direct[visible] + (1 - weight) * left_out, task.truth[visible]).mean()

    weight = min(np.linspace(0, 1, 5), key=error)
    return weight * direct[task.hidden] + (1 - weight) * model.predict(fitted[task.hidden])


def own_history(task: Task) -> np.ndarray:
    """The account's few known amounts, taken at face value."""
    return quantile_functions(class_shares(task.known)[task.hidden])


def quantile_forest(task: Task) -> np.ndarray:
    """Percentiles in money at LEVELS, from a quantile forest on 20 payments of each account."""
    rows = task.visible.drop_nulls("node").sample(fraction=1, shuffle=True, seed=0)
    rows = rows.filter(pl.int_range(pl.len()).over("node") < 20)
    model = RandomForestQuantileRegressor(
        50, min_samples_leaf=100, max_samples_leaf=None, max_features=0.33, n_jobs=-1, random_state=0
    )
    model.fit(task.encoded_table[rows["node"].to_numpy()], np.log(rows["amount"].to_numpy()))
    return np.exp(model.predict(task.encoded_table[task.hidden], quantiles=LEVELS))


def _activity(rows: pl.DataFrame) -> np.ndarray:
    distinct = pl.col("counterparty", "channel").drop_nulls().n_unique()
    counts = rows.group_by("node").agg(pl.len(), distinct).sort("node")
    return np.log1p(counts.drop("node").to_numpy().astype(float))


def _forest(task: Task, features: np.ndarray) -> np.ndarray:
    visible = task.truth[~task.hidden]
    center = visible.mean(axis=0)
    axes = np.linalg.svd(visible - center, full_matrices=False)[2][:16]
    model = RandomForestRegressor(min_samples_leaf=5, max_features=0.33, n_jobs=-1, random_state=0)
    model.fit(features[~task.hidden], (visible - center) @ axes.T)
    return center + model.predict(features[task.hidden]) @ axes
