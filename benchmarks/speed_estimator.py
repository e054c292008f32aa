"""The estimator beside its peers, on simulated accounts. Each fit runs in a process of its own, for its peak memory."""

import resource
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from speed_jobs import isolated, peak_gigabytes

from wassprop.estimator import WassersteinPropagation
from wassprop.transport.quantiles import to_quantiles
from wassprop.transport.support import classify, histograms

ACCOUNTS = 100_000
DENSE_ACCOUNTS = 10_000
CORE, EXTENDED = 3, 7


def simulate(n: int) -> tuple[np.ndarray, np.ndarray]:
    """The leakage-aware paper's seven features, standardized, and class counts, for senders of 20 or more payments."""
    rng = np.random.default_rng(0)
    payments = 20 + rng.lognormal(2.6, 0.8, n).astype(int)
    receivers = 1 + rng.poisson(np.sqrt(payments) / 2)
    channels = 1 + rng.binomial(np.minimum(receivers, 6), 0.5)
    owner, starts = np.repeat(np.arange(n), payments), np.cumsum(payments) - payments
    amounts = rng.lognormal(rng.normal(5 + 0.5 * channels, 1.8)[owner], rng.uniform(0.2, 2, n)[owner])
    amounts = amounts[np.lexsort((amounts, owner))]

    total = np.bincount(owner, amounts)
    mean = total / payments
    median = (amounts[starts + payments // 2] + amounts[starts + (payments - 1) // 2]) / 2
    spread = np.sqrt(np.bincount(owner, (amounts - mean[owner]) ** 2) / (payments - 1))
    features = np.log1p(np.column_stack([payments, receivers, channels, total, mean, median, spread]))
    counts = histograms(owner, classify(amounts, np.quantile(amounts, [0.25, 0.5, 0.75], method="inverted_cdf")), n, 4)
    return (features - features.mean(axis=0)) / features.std(axis=0), counts


def ours(graph: str, features: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    return WassersteinPropagation(graph).fit(features, quantiles).transduction_


def graphlearning(features: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Its exact k-d tree graph with the paper's weights, then the steps and tolerance of its Laplace learning."""
    import graphlearning as gl
    from scipy import sparse

    nodes, distances = gl.weightmatrix.knnsearch(features, 11, method="kdtree")
    scales = distances[:, -1]
    affinities = np.exp(-np.minimum(distances**2 / (scales[:, None] * scales[nodes]), 50))
    weights = gl.weightmatrix.knn(None, 10, kernel="distance", knn_data=(nodes, affinities))
    hidden = np.isnan(quantiles[:, 0])
    laplacian = gl.graph(weights).laplacian()[hidden]
    system, sources = laplacian[:, hidden], -laplacian[:, ~hidden] @ quantiles[~hidden]
    scaling = sparse.diags((system.diagonal() + 1e-10) ** -0.5).tocsr()
    filled = quantiles.copy()
    filled[hidden] = scaling @ gl.utils.conjgrad(scaling @ system @ scaling, scaling @ sources, tol=1e-5)
    return filled


def dense(features: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """The paper's way: every weight in one matrix, and one dense solve."""
    squared = cdist(features, features, "sqeuclidean")
    scales = np.sqrt(np.partition(squared, 10, axis=1)[:, 10])
    scales[scales == 0] = np.median(scales[scales > 0])
    weights = np.exp(-np.minimum(squared / np.outer(scales, scales), 50))
    np.fill_diagonal(weights, 0)
    hidden = np.isnan(quantiles[:, 0])
    walk = weights[hidden] / weights[hidden].sum(axis=1, keepdims=True)
    system, mean = (1 + 1e-10) * np.eye(len(walk)) - walk[:, hidden], quantiles[~hidden].mean(axis=0)
    filled = quantiles.copy()
    filled[hidden] = mean + np.linalg.solve(system, walk[:, ~hidden] @ (quantiles[~hidden] - mean))
    return filled


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float
    answer: np.ndarray

    def beside(self, peer: "Run") -> str:
        gap = np.abs(self.answer - peer.answer).max()
        return f"{self.gigabytes:.2f} GB against {peer.gigabytes:.2f}; answers within {gap:.0e}"


def _measure(solve: Callable, data: Path, n: int, columns: int, hidden: float) -> Run:
    with np.load(data) as stored:
        features, quantiles = stored["features"][:n, :columns], to_quantiles(stored["counts"][:n])
    quantiles[np.random.default_rng(1).random(n) < hidden] = np.nan
    solve(features[:300], quantiles[:300])  # imports are not timed
    times: list[float] = []
    while len(times) < 3 and sum(times) < 3:
        answer = None  # or the last answer would count toward this run's memory
        start = time.perf_counter()
        answer = solve(features, quantiles)
        times.append(time.perf_counter() - start)
    return Run(min(times), peak_gigabytes(resource.RUSAGE_SELF), answer)


def measure(solve: Callable, data: Path, n: int, columns: int, hidden: float = 0.2) -> Run:
    """The best of up to three fits."""
    return isolated(_measure, solve, data, n, columns, hidden)


def rows(folder: Path, scale: float) -> Iterator[tuple[str, str, float, float]]:
    """(work, peer, our seconds, the peer's seconds), with `scale` times the full numbers of accounts."""
    n, few = (max(int(size * scale), 500) for size in (ACCOUNTS, DENSE_ACCOUNTS))
    data = folder / "estimator.npz"
    features, counts = simulate(n)
    np.savez(data, features=features, counts=counts)

    knn = {}
    for hidden in (0.2, 0.9):
        knn[hidden], peer = (
            measure(solve, data, n, EXTENDED, hidden) for solve in (partial(ours, "knn"), graphlearning)
        )
        work = f"knn, {n:,} x 7, {hidden:.0%} hidden ({knn[hidden].beside(peer)})"
        yield work, "GraphLearning", knn[hidden].seconds, peer.seconds

    full = partial(ours, "full")
    run, peer = (measure(solve, data, few, CORE) for solve in (full, dense))
    yield f"full, {few:,} accounts, core features ({run.beside(peer)})", "dense solve", run.seconds, peer.seconds

    run, distinct = measure(full, data, n, CORE), len(np.unique(features[:, :CORE], axis=0))
    work = f"full, {n:,} accounts, core features ({distinct:,} distinct rows; {run.gigabytes:.2f} GB)"
    yield work, f"dense solve of {few:,}", run.seconds, peer.seconds

    for graph in ("mst", "full"):
        run = measure(partial(ours, graph), data, n, EXTENDED)
        yield f"{graph}, {n:,} x 7 distinct rows ({run.gigabytes:.2f} GB)", "our knn", run.seconds, knn[0.2].seconds
