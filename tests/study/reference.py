"""Both papers, written the plain way: dense, loop by loop, and sharing no code with the package."""

import math
import statistics
from collections import defaultdict
from fractions import Fraction
from itertools import accumulate, combinations

import numpy as np

GRID = [Fraction(2 * m + 1, 256) for m in range(128)]


def quartiles(amounts):
    ordered = sorted(amounts)
    return [ordered[math.ceil(Fraction(k, 4) * len(ordered)) - 1] for k in (1, 2, 3)]


def account_rows(payments, cuts):
    """By account: the seven raw features, and the exact shares."""
    by_account = defaultdict(list)
    for payment in payments:
        by_account[payment["account"]].append(payment)
    table = {}
    for account, own in by_account.items():
        amounts = [payment["amount"] for payment in own]
        distinct = [len({payment[role] for payment in own} - {None}) for role in ("counterparty", "channel")]
        spread = statistics.stdev(amounts) if len(amounts) > 1 else math.nan
        summaries = [math.fsum(amounts), statistics.fmean(amounts), statistics.median(amounts), spread]
        classes = [sum(amount > cut for cut in cuts) for amount in amounts]
        table[account] = [len(own), *distinct, *summaries], [Fraction(classes.count(k), len(own)) for k in range(4)]
    return table


def features(raw, shares, regime):
    columns = np.log1p(np.array(raw)[:, : 3 if regime == "core" else 7])
    if regime == "behavioral":
        columns = np.hstack([columns, np.array(shares, dtype=float)])
    return np.column_stack([(c - c.mean()) / c.std() if len(set(c)) > 1 else 0 * c for c in columns.T])


def quantile_function(shares):
    cumulative = list(accumulate(shares))
    slack = 0 if isinstance(shares[0], Fraction) else 1e-12
    return np.array([next(k + 1.0 for k in range(4) if k == 3 or cumulative[k] >= u - slack) for u in GRID])


def projected(quantiles):
    classes = [sum(value >= boundary - 1e-9 for boundary in (1.5, 2.5, 3.5)) for value in quantiles]
    return [Fraction(classes.count(k), 128) for k in range(4)]


def distances(points, affinity):
    n = len(points)
    d = np.zeros((n, n))
    for i, j in combinations(range(n), 2):
        a, b = points[i], points[j]
        if affinity == "rbf":
            d[i, j] = d[j, i] = math.sqrt(sum((x - y) ** 2 for x, y in zip(a, b, strict=True)))
        else:
            d[i, j] = d[j, i] = max(0, 1 - a @ b / (np.linalg.norm(a) * np.linalg.norm(b)))
    return d


def nearest(d, i):
    return sorted((j for j in range(len(d)) if j != i), key=lambda j: (d[i, j], j))


def weights(d, graph, affinity):
    n = len(d)
    if affinity == "rbf":
        scales = [d[i, nearest(d, i)[9]] for i in range(n)]
        positive = [scale for scale in scales if scale > 0]
        scales = [scale or (statistics.median(positive) if positive else 1) for scale in scales]
        w = np.exp(-np.minimum(d**2 / np.outer(scales, scales), 50))
    else:
        w = 1 / (d + 1e-6)
        if graph == "full":
            w = np.minimum(w, np.quantile([w[pair] for pair in combinations(range(n), 2)], 0.99))
    kept = np.zeros((n, n), dtype=bool)
    for i, j in edges(d, graph):
        kept[i, j] = kept[j, i] = True
    return np.where(kept, w, 0)


def edges(d, graph):
    n = len(d)
    if graph == "full":
        return list(combinations(range(n), 2))
    if graph == "knn":
        return [(i, j) for i in range(n) for j in nearest(d, i)[:10]]
    tree, part = [], list(range(n))
    for i, j in sorted(combinations(range(n), 2), key=lambda pair: (d[pair], *pair)):
        if part[i] != part[j]:
            tree.append((i, j))
            part = [part[i] if label == part[j] else label for label in part]
    return tree


def harmonic(w, values, hidden, observed):
    p = w / w.sum(axis=1, keepdims=True)
    mean = values[observed].mean(axis=0)
    system = (1 + 1e-10) * np.eye(len(hidden)) - p[np.ix_(hidden, hidden)]
    return mean + np.linalg.solve(system, p[np.ix_(hidden, observed)] @ (values[observed] - mean))


def iterate(w, d, shares, hidden, observed):
    current = list(shares)
    for i in hidden:
        current[i] = [sum(shares[j][k] for j in observed) / len(observed) for k in range(4)]
    peers = {i: sorted(np.flatnonzero(w[i]), key=lambda j: (-w[i, j], d[i, j], j))[:30] for i in hidden}
    functions = [quantile_function(profile) for profile in current]
    for _ in range(50):
        updated = {i: projected(sum(w[i, j] * functions[j] for j in peers[i]) / w[i, peers[i]].sum()) for i in hidden}
        change = math.sqrt(sum((updated[i][k] - current[i][k]) ** 2 for i in hidden for k in range(4)))
        for i in hidden:
            current[i], functions[i] = updated[i], quantile_function(updated[i])
        if change < 1e-6:
            break
    return [current[i] for i in hidden]


def errors(method, w, d, shares, truth, hidden, exact_w1):
    """W1 and W2 of each hidden node."""
    observed = [i for i in range(len(w)) if i not in hidden]
    profiles = None
    if method == "global-probability":
        profiles = [[sum(shares[j][k] for j in observed) / len(observed) for k in range(4)]] * len(hidden)
    elif method == "euclidean-harmonic":
        solved = np.clip(harmonic(w, np.array(shares, dtype=float), hidden, observed), 0, None)
        profiles = [list(row / row.sum()) for row in solved]
    elif method == "iterative":
        profiles = iterate(w, d, shares, hidden, observed)
    elif method == "w2-harmonic":
        predicted = np.maximum.accumulate(np.clip(harmonic(w, truth, hidden, observed), 1, 4), axis=1)
    else:
        predicted = []
        for i in hidden:
            lent = w[i, observed] if method == "one-step" and w[i, observed].any() else np.ones(len(observed))
            predicted.append(lent @ truth[observed] / lent.sum())
    if profiles is not None:
        predicted = [quantile_function(profile) for profile in profiles]
    found = []
    for place, i in enumerate(hidden):
        gap = predicted[place] - truth[i]
        w1 = np.abs(gap).mean()
        if exact_w1 and profiles is not None:
            w1 = float(sum(abs(a - b) for a, b in zip(accumulate(profiles[place]), accumulate(shares[i]), strict=True)))
        found.append((w1, math.sqrt((gap**2).mean())))
    return found
