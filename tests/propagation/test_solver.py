"""The routes that large graphs take, forced on graphs small enough for a dense solve."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

from tests.graphs.plain import make_features, plain_harmonic, plain_weights
from wassprop.graphs import full, tiles
from wassprop.graphs.build import build_graph, from_matrix
from wassprop.propagation import solver
from wassprop.propagation.harmonic import Harmonic


@pytest.fixture
def only_iteration(monkeypatch):
    monkeypatch.setattr(solver, "_FACTORIZED_ROWS", 0)
    monkeypatch.setattr(solver, "factorize", lambda *_: pytest.fail("Iteration gave up."))
    monkeypatch.setattr(full, "_STORED_ROWS", 0)
    monkeypatch.setattr(full, "DENSE_ROWS", 0)
    monkeypatch.setattr(tiles, "_SIDE", 100)
    monkeypatch.setattr(tiles, "KEPT_BYTES", 250_000)


def masked(n, rate, columns=20):
    rng = np.random.default_rng(1)
    return rng.random(n) >= rate, rng.uniform(1, 4, size=(n, columns))


@pytest.mark.usefixtures("only_iteration")
@pytest.mark.parametrize("topology", ["knn", "full"])
@pytest.mark.parametrize("kind", ["distinct", "repeated", "outliers", "clusters", "lattices"])
@pytest.mark.parametrize("rate", [0.4, 0.95])
def test_iteration_agrees_with_a_dense_solve(topology, kind, rate):
    features = make_features(kind, 450, 3)
    observed, values = masked(450, rate)
    harmonic = Harmonic(build_graph(features, topology), observed)
    expected = plain_harmonic(plain_weights(features, topology), observed, values)
    np.testing.assert_allclose(harmonic.extend(values).values, expected, rtol=0, atol=1e-8)
    node = observed.argmin()
    np.testing.assert_allclose(harmonic.peer_weights(np.arange(450) == node) @ values, expected[node], atol=1e-8)


@pytest.mark.usefixtures("only_iteration")
@pytest.mark.parametrize("topology", ["knn", "full"])
def test_tight_hidden_clusters_on_every_strength_of_link_are_solved(topology):
    rng = np.random.default_rng(0)
    spreads = np.geomspace(1e-4, 0.3, 15)
    clusters = [2 * rng.normal(size=3) + spread * rng.normal(size=(12, 3)) for spread in spreads]
    features = np.vstack([rng.normal(size=(300, 3)), *clusters])
    observed, values = masked(len(features), 0.5)
    observed[300:] = False
    weights = plain_weights(features, topology)
    result = Harmonic(build_graph(features, topology), observed).extend(values)
    # The ridge bounds the condition number at 1e10, so the dense solve itself is good to about 1e-6.
    np.testing.assert_allclose(result.values, plain_harmonic(weights, observed, values), rtol=0, atol=1e-6)
    assert 0 < result.fallback.sum() < 15 * 12


@pytest.mark.usefixtures("only_iteration")
def test_iteration_gives_a_group_out_of_reach_exactly_the_mean():
    features = np.vstack([make_features("distinct", 300, 3), 1e3 + make_features("distinct", 30, 3)])
    observed, values = masked(330, 0.5)
    observed[300:] = False
    result = Harmonic(build_graph(features, "knn"), observed).extend(values)
    np.testing.assert_array_equal(result.fallback, np.arange(330) >= 300)
    np.testing.assert_allclose(result.values[-1], values[observed].mean(axis=0), rtol=1e-14)


def test_a_slightly_wrong_solution_does_not_pass_the_residual_check(monkeypatch):
    exact = solver.factorize
    monkeypatch.setattr(solver, "factorize", lambda *system: lambda sources: exact(*system)(sources) * (1 + 1e-8))
    observed, values = masked(50, 0.5)
    result = Harmonic(build_graph(make_features("distinct", 50, 3), "knn"), observed).extend(values)
    np.testing.assert_array_equal(result.fallback, ~observed)


def test_a_long_thin_graph_is_handed_to_the_factorization():
    n = 6000
    graph = from_matrix(sparse.diags_array([1.0] * 4, offsets=[-2, -1, 1, 2], shape=(n, n)))
    line = np.linspace(0, 1, n)[:, None]
    result = Harmonic(graph, (np.arange(n) < 2) | (np.arange(n) >= n - 2), ridge=1e-18).extend(line)
    np.testing.assert_allclose(result.values, line, atol=1e-8)


@pytest.mark.usefixtures("only_iteration")
@pytest.mark.parametrize(("topology", "rounding"), [("knn", 0), ("full", 1e-13)])
def test_the_number_of_threads_does_not_change_the_answer(topology, rounding):
    graph = build_graph(make_features("distinct", 500, 3), topology)
    observed, values = masked(500, 0.8, columns=40)
    with threadpool_limits(1):
        alone = Harmonic(graph, observed).extend(values)
    with threadpool_limits(3):
        np.testing.assert_allclose(Harmonic(graph, observed).extend(values).values, alone.values, rtol=rounding)


@pytest.mark.parametrize(("kind", "topology"), [("repeated", "full"), ("repeated", "knn"), ("distinct", "mst")])
def test_memory_is_linear_in_the_accounts(kind, topology):
    n = 20_000
    features, (observed, values) = make_features(kind, n, 3), masked(n, 0.5, columns=2)
    tracemalloc.start()
    try:
        Harmonic(build_graph(features, topology), observed).extend(values)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2_000 * n
