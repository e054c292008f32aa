import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.graphs.plain import awkward_features, make_features, plain_harmonic, plain_weights, topologies
from wassprop.errors import WasspropError
from wassprop.estimator import METHODS, WassersteinPropagation, w2_scorer
from wassprop.transport.quantiles import to_quantiles

EXCEPTIONS = {"check_regressor_multioutput": "Its rows of y decrease, so they are not quantile functions."}


def profiles(features):
    """Quantile functions that follow the first feature, with every fourth account hidden."""
    level = np.tanh(features[:, :1]) * 1.5 + 2.5
    quantiles = to_quantiles(np.exp(-((np.arange(1, 5) - level) ** 2)))
    quantiles[1::4] = np.nan
    return quantiles


X = make_features("distinct", 200, 2)
Y = profiles(X)


@parametrize_with_checks(
    [WassersteinPropagation(), WassersteinPropagation("full"), WassersteinPropagation("mst", method="one-step")],
    expected_failed_checks=lambda _: EXCEPTIONS,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@given(awkward_features, topologies, st.sampled_from(METHODS), st.sampled_from(["rbf", "cosine"]))
def test_observed_profiles_are_untouched_and_all_are_quantile_functions(features, graph, method, affinity):
    quantiles = profiles(features)
    observed = ~np.isnan(quantiles[:, 0])
    model = WassersteinPropagation(graph, method=method, affinity=affinity).fit(features, quantiles)
    np.testing.assert_array_equal(model.transduction_[observed], quantiles[observed])
    assert not model.fallback_[observed].any()
    assert np.isnan(quantiles[~observed]).all()
    for result in (model.transduction_, model.predict(features * 3 + 1)):
        assert (np.diff(result) >= 0).all()
        assert 1 <= result.min() <= result.max() <= 4


@pytest.mark.parametrize("graph", ["knn", "full", "mst"])
def test_transduction_is_the_dense_solution_and_a_users_matrix_gives_the_same(graph):
    weights = plain_weights(X, graph)
    expected = plain_harmonic(weights, ~np.isnan(Y[:, 0]), Y)
    for model in (WassersteinPropagation(graph), WassersteinPropagation(sparse.coo_matrix(weights), n_jobs=1)):
        np.testing.assert_allclose(clone(model).fit(X, Y).transduction_, expected, rtol=0, atol=1e-8)


def test_a_users_matrix_predicts_from_the_nearest_features_if_there_are_any():
    model = WassersteinPropagation(sparse.csr_array(plain_weights(X, "knn")))
    np.testing.assert_allclose(model.fit(X, Y).predict(X + 0.1), WassersteinPropagation().fit(X, Y).predict(X + 0.1))
    with pytest.raises(WasspropError, match="not built from features"):
        model.fit(None, Y).predict(X)


def test_an_island_of_hidden_accounts_is_marked_and_gets_the_global_barycenter():
    model = WassersteinPropagation().fit(np.vstack([X, 1e3 + X[:20]]), np.vstack([Y, np.full((20, 128), np.nan)]))
    np.testing.assert_array_equal(model.fallback_, np.arange(220) >= 200)
    np.testing.assert_allclose(model.transduction_[-1], np.nanmean(Y, axis=0))


@pytest.mark.parametrize("scoring", [None, w2_scorer])
def test_a_grid_search_over_a_pipeline_copes_with_hidden_rows(scoring):
    pipeline = make_pipeline(StandardScaler(), WassersteinPropagation())
    grid = {"wassersteinpropagation__neighbors": [120, 5]}
    search = GridSearchCV(pipeline, grid, scoring=scoring, cv=3).fit(X * [1, 1000], Y)
    assert search.best_params_ == {"wassersteinpropagation__neighbors": 5}
    assert -0.3 < search.best_score_ < 0


def test_the_score_is_minus_the_mean_w2_of_observed_rows():
    model = WassersteinPropagation().fit([[0], [1]], [[1, 1], [1, 1]])
    assert model.score([[0], [1], [2]], [[2, 8], [np.nan, np.nan], [1, 1]]) == pytest.approx(-2.5)


@pytest.mark.parametrize(
    ("settings", "features", "quantiles", "message"),
    [
        ({}, X, np.tile([0.5, 0.3, 0.2], (200, 1)), "to_quantiles"),
        ({}, X, np.where(np.arange(128) == 5, np.nan, Y), "NaN throughout"),
        ({}, X, Y * np.nan, "no account is observed"),
        ({}, X[1:], Y, "199 rows"),
        ({}, None, Y, "X is None"),
        ({"graph": sparse.eye_array(3)}, X, Y, "3 nodes"),
        ({"graph": np.eye(200)}, X, Y, "csr_array"),
        ({"method": "two-step"}, X, Y, "two-step"),
        ({"ridge": 0}, X, Y, "ridge"),
        ({"n_jobs": 0}, X, Y, "n_jobs"),
    ],
)
def test_unusable_input_is_refused(settings, features, quantiles, message):
    with pytest.raises(WasspropError, match=message):
        WassersteinPropagation(**settings).fit(features, quantiles)


@pytest.mark.parametrize("distance", [1e3, 1e9])
def test_a_far_account_on_the_full_graph_gets_its_nearest_peers_and_not_the_overall_mean(distance):
    line = np.arange(100.0)[:, None]
    model = WassersteinPropagation("full").fit(line, line[:, 0])
    np.testing.assert_allclose(model.predict([[-distance], [49.5], [distance]]), [4.5, 49.5, 94.5])
    np.testing.assert_allclose(model.graph_.attachment([distance]), np.repeat([0, 0.1], [90, 10]))


def test_a_pipeline_scores_with_metadata_routing_and_weights():
    features, truth = [[0], [1], [2]], [[2, 8], [np.nan, np.nan], [1, 1]]
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), WassersteinPropagation()).fit([[0], [1]], [[1, 1], [1, 1]])
        assert pipeline.score(features, truth) == pytest.approx(-2.5)
        pipeline[-1].set_score_request(sample_weight=True)
        assert pipeline.score(features, truth, sample_weight=[1, 9, 4]) == pytest.approx(-1)


@pytest.mark.parametrize("graph", ["matrix", "full"])
def test_a_component_that_cannot_be_solved_leaves_the_others_their_values(graph, caplog):
    # With no ridge to speak of, two hidden accounts that hang on next to nothing make the system singular.
    features, targets = np.array([[0], [1], [2], [3], [4], [1e3], [1e3 + 1]]), np.full(7, np.nan)
    targets[[0, 2, 4]] = 1, 3, 11
    edges = sparse.diags_array([1.0, 1, 1, 1, 1e-30, 1], offsets=1)
    model = WassersteinPropagation(edges + edges.T if graph == "matrix" else graph, neighbors=1, ridge=1e-300)
    model.fit(features, targets)
    weights = (edges + edges.T).toarray() if graph == "matrix" else plain_weights(features, graph, 1)
    expected = plain_harmonic(weights[:5, :5], ~np.isnan(targets[:5]), targets[:5, None])[:, 0]
    np.testing.assert_allclose(model.transduction_, [*expected, 5, 5])
    np.testing.assert_array_equal(model.fallback_, np.arange(7) >= 5)
    assert "2 hidden accounts" in caplog.text
