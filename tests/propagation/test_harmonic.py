import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from tests.graphs.plain import awkward_features, make_features, plain_harmonic, plain_weights, topologies
from wassprop.errors import WasspropError
from wassprop.graphs.build import build_graph, from_matrix
from wassprop.propagation.harmonic import Harmonic
from wassprop.propagation.one_step import one_step

rates = st.sampled_from([0.0, 0.2, 0.6, 0.95])


def hide(n, rate):
    """A mask, and values whose hidden rows would spoil any result that read them."""
    rng = np.random.default_rng(n)
    observed = rng.random(n) >= rate
    observed[-1] = True
    return observed, np.where(observed[:, None], rng.uniform(1, 4, size=(n, 3)), np.nan)


def chain(*weights):
    return from_matrix(sparse.diags_array([weights, weights], offsets=[1, -1]))


@given(awkward_features, topologies, rates)
def test_harmonic_agrees_with_a_dense_solve_and_obeys_the_maximum_principle(features, topology, rate):
    observed, values = hide(len(features), rate)
    weights = plain_weights(features, topology)
    result = Harmonic(build_graph(features, topology), observed).extend(values)
    np.testing.assert_allclose(result.values, plain_harmonic(weights, observed, values), rtol=0, atol=1e-8)
    np.testing.assert_array_equal(result.values[observed], values[observed])
    assert (result.values >= values[observed].min(axis=0) - 1e-9).all()
    assert (result.values <= values[observed].max(axis=0) + 1e-9).all()


@given(awkward_features, topologies, rates)
def test_one_step_is_the_mean_of_observed_neighbors(features, topology, rate):
    observed, values = hide(len(features), rate)
    graph, weights = build_graph(features, topology), plain_weights(features, topology)[:, observed]
    result = one_step(graph, observed, values)
    for node in np.flatnonzero(~observed):
        alone = not weights[node].any()
        expected = np.average(values[observed], axis=0, weights=None if alone else weights[node])
        np.testing.assert_allclose(result.values[node], expected, rtol=1e-10)
        assert result.fallback[node] == alone
    np.testing.assert_array_equal(Harmonic(graph, observed).with_one_step(values)[1].values, result.values)


@given(awkward_features, topologies, rates)
def test_peer_weights_reproduce_the_estimate(features, topology, rate):
    observed, values = hide(len(features), rate)
    harmonic = Harmonic(build_graph(features, topology), observed)
    start = np.random.default_rng(0).dirichlet(np.ones(len(features)))
    weights = harmonic.peer_weights(start)
    np.testing.assert_allclose(weights[observed] @ values[observed], start @ harmonic.extend(values).values)
    assert not weights[~observed].any()
    assert weights.min() >= -1e-12
    assert weights.sum() == pytest.approx(1)


def test_a_path_is_interpolated_by_resistance():
    values = np.array([[0.0], [np.nan], [np.nan], [7.0]])
    result = Harmonic(chain(1.0, 0.5, 0.25), ~np.isnan(values[:, 0])).extend(values)
    np.testing.assert_allclose(result.values[:, 0], [0, 1, 3, 7], atol=1e-8)
    assert not result.fallback.any()


@pytest.mark.parametrize("link", [0.0, np.exp(-50)])
def test_a_group_out_of_reach_gets_the_mean_and_is_marked(link):
    observed = np.array([True, True, False, False, False])
    result = Harmonic(chain(1.0, link, 1.0, 0.0), observed).extend(np.array([[1.0], [4.0], [0], [0], [0]]))
    np.testing.assert_allclose(result.values[2:], 2.5)
    np.testing.assert_array_equal(result.fallback, ~observed)


def test_a_lone_outlier_follows_its_neighbor_however_faint_the_edge():
    result = Harmonic(chain(1.0, np.exp(-50)), np.array([True, True, False])).extend(np.array([[1.0], [4.0], [0]]))
    assert result.values[2, 0] == pytest.approx(4)
    assert not result.fallback.any()


def test_a_failed_solve_gets_the_mean_and_is_marked(caplog):
    observed = np.array([True, True, False, False])
    result = Harmonic(chain(1.0, 1e-30, 1.0), observed, ridge=1e-300).extend(np.array([[1.0], [4.0], [0], [0]]))
    np.testing.assert_array_equal(result.values[2:], 2.5)
    np.testing.assert_array_equal(result.fallback, ~observed)
    assert "observed mean" in caplog.text


@pytest.mark.parametrize(
    ("observed", "values", "message"),
    [
        ([False, False, False], np.ones((3, 1)), "No account is observed"),
        ([0, 1, 1], np.ones((3, 1)), "True or False"),
        ([True, False], np.ones((3, 1)), "True or False"),
        ([True, True, False], np.ones(3), "one row for each"),
        ([True, True, False], np.full((3, 1), np.nan), "finite"),
    ],
)
def test_unusable_input_is_refused(observed, values, message):
    with pytest.raises(WasspropError, match=message):
        Harmonic(build_graph(make_features("distinct", 3, 2), "knn"), observed).extend(values)
