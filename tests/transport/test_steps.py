import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wassprop.transport.quantiles import step_places
from wassprop.transport.steps import barycenters, median_weights

GRID = (np.arange(128) + 0.5) / 128


def written_out(cdf, positions):
    return np.array([positions[(cdf < level).sum()] for level in GRID])


@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(1, 8), st.integers(1, 3))
def test_barycenters_from_steps_are_those_of_weiszfelds_rule_on_whole_profiles(seed, steps, peers, rounds):
    rng = np.random.default_rng(seed)
    cdf = np.sort(rng.integers(0, 17, (steps, 3, peers)) / 16, axis=0)
    positions, weights = np.sort(rng.normal(5, 3, steps + 1)), rng.dirichlet(np.ones(peers), 3)
    finals, spreads = median_weights(step_places(cdf), positions, weights, rounds=rounds, smoothing=0.05)
    centers = barycenters(step_places(cdf), positions, finals)
    for n in range(3):
        profiles = np.array([written_out(cdf[:, n, peer], positions) for peer in range(peers)])
        final = weights[n]
        for _ in range(rounds):
            distances = np.sqrt(((profiles - final @ profiles) ** 2).mean(axis=1))
            final = weights[n] / (distances + 0.05) / (weights[n] / (distances + 0.05)).sum()
        np.testing.assert_allclose(finals[n], final, atol=1e-4)
        np.testing.assert_allclose(centers[n], finals[n] @ profiles, atol=1e-5)
        np.testing.assert_allclose(spreads[n], weights[n] @ distances, atol=1e-4)
        assert (np.diff(centers[n]) >= 0).all()
        assert positions[0] <= centers[n, 0] <= centers[n, -1] <= positions[-1]


@given(st.integers(1, 300).flatmap(lambda n: st.integers(0, n).map(lambda k: k / n)))
def test_a_step_comes_after_the_grid_points_that_the_cdf_reaches(share):
    assert step_places(np.array([share]))[0] == (share >= GRID).sum()


def test_an_outlying_peer_loses_weight():
    places, weights = step_places(np.array([[[0.9, 0.9, 0.88, 0.92, 0.0]]])), np.full((1, 5), 0.2)
    robust, _ = median_weights(places, np.array([1.0, 2]), weights, rounds=2, smoothing=0.01)
    mean, median = (barycenters(places, np.array([1.0, 2]), each)[0] for each in (weights, robust))
    assert robust[0, -1] < 0.05
    assert median[64] - 1 < (mean[64] - 1) / 4
