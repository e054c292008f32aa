"""The papers' graphs and the harmonic solution, written out densely as an oracle, and features that stress them."""

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.distance import cdist


def plain_weights(features, topology, neighbors=10, affinity="rbf"):
    n = len(features)
    distances = cdist(features, features, "euclidean" if affinity == "rbf" else "cosine")
    apart = distances + np.diag(np.full(n, np.inf))
    nearest = np.argsort(apart, axis=1, kind="stable")[:, : min(neighbors, n - 1)]
    if affinity == "rbf":
        scales = distances[np.arange(n), nearest[:, -1]]
        scales[scales == 0] = np.median(scales[scales > 0]) if scales.any() else 1
        weights = np.exp(-np.minimum(distances**2 / np.outer(scales, scales), 50))
    else:
        weights = 1 / (distances + 1e-6)
        if topology == "full":
            weights = np.minimum(weights, np.quantile(weights[np.triu_indices(n, 1)], 0.99))

    linked = np.zeros((n, n), dtype=bool)
    if topology == "full":
        linked = ~np.eye(n, dtype=bool)
    elif topology == "knn":
        linked[np.arange(n)[:, None], nearest] = True
    else:
        component = np.arange(n)
        rows, columns = np.triu_indices(n, 1)
        order = np.argsort(distances[rows, columns], kind="stable")
        for i, j in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
            if component[i] != component[j]:
                linked[i, j] = True
                component[component == component[j]] = component[i]
    return weights * (linked | linked.T)


def plain_harmonic(weights, observed, values, ridge=1e-10):
    hidden, mean = ~observed, values[observed].mean(axis=0)
    degrees = weights.sum(axis=1, keepdims=True)
    walk = (weights / np.where(degrees > 0, degrees, 1))[hidden]
    system = (1 + ridge) * np.eye(hidden.sum()) - walk[:, hidden]
    filled = values.copy()
    filled[hidden] = mean + np.linalg.solve(system, walk[:, observed] @ (values[observed] - mean))
    return filled


def make_features(kind, n, columns, seed=0):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(n, columns))
    if kind == "repeated":
        return rng.integers(4, size=(n, columns)).astype(float)
    if kind == "constant":
        return np.ones((n, columns))
    if kind == "outliers":
        features[:2] *= 1e6
    if kind == "clusters":
        features += 100 * rng.normal(size=(n // 25 + 1, columns))[rng.integers(n // 25 + 1, size=n)]
    if kind == "lattices":
        return rng.integers(6, size=(n, columns)) + 50.0 * rng.integers(3, size=(n, 1))
    return features


KINDS = ["distinct", "repeated", "constant", "outliers", "clusters", "lattices"]
awkward_features = st.builds(
    make_features, st.sampled_from(KINDS), st.integers(2, 120), st.integers(1, 4), st.integers(0, 999)
)
topologies = st.sampled_from(["knn", "full", "mst"])
