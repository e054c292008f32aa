import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from tests.graphs.plain import make_features, plain_weights
from wassprop.graphs.build import TOPOLOGIES, build_graph, from_matrix
from wassprop.propagation.iterative import iterative


def plain_iterative(weights, distances, observed, shares, strongest, sweeps):
    grid = (np.arange(128) + 0.5) / 128
    current = np.where(observed[:, None], shares, shares[observed].mean(axis=0))
    for sweep in range(1, sweeps + 1):
        quantiles = np.array([1 + np.searchsorted(np.cumsum(row) + 1e-12, grid) for row in current])
        previous, current = current, current.copy()
        for i in np.flatnonzero(~observed):
            peers = sorted(np.flatnonzero(weights[i]), key=lambda j: (-weights[i, j], distances[i, j], j))[:strongest]
            barycenter = np.average(quantiles[peers], axis=0, weights=weights[i, peers])
            current[i] = np.bincount(np.digitize(barycenter + 1e-9, [1.5, 2.5, 3.5]), minlength=4) / 128
        if np.linalg.norm(current - previous) < 1e-6:
            return current, sweep
    return current, sweeps


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize(("strongest", "sweeps"), [(30, 50), (2, 3)])
def test_sweeps_agree_with_a_loop(topology, strongest, sweeps):
    rng = np.random.default_rng(0)
    features = make_features("distinct", 150, 4)
    features[:12] = features[0] + 0.01 * features[:12]  # close enough for the cap to tie their weights
    shares, observed = rng.dirichlet(np.ones(4), size=150), rng.random(150) > 0.3
    weights, distances = plain_weights(features, topology, affinity="cosine"), cdist(features, features, "cosine")
    expected, used = plain_iterative(weights, distances, observed, shares, strongest, sweeps)

    shares[~observed] = np.nan
    graph = build_graph(features, topology, affinity="cosine")
    result = iterative(graph, observed, shares, strongest=strongest, max_sweeps=sweeps)
    np.testing.assert_array_equal(result.values, expected)
    assert result.sweeps == used


def test_accounts_out_of_reach_are_marked_and_one_without_neighbors_keeps_its_start():
    links = [1.0, 1.0, 0.0, 1.0, 0.0]
    graph = from_matrix(sparse.diags_array([links, links], offsets=[1, -1]))
    result = iterative(graph, np.arange(6) == 0, np.tile([0.3, 0.7], (6, 1)))
    np.testing.assert_array_equal(result.fallback, np.arange(6) > 2)
    np.testing.assert_array_equal(result.values[5], [0.3, 0.7])
    assert result.converged
