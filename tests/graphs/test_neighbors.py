import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from wassprop.errors import WasspropError
from wassprop.graphs.neighbors import NeighborIndex
from wassprop.threads import thread_count


def assert_matches_a_full_sort(points, queries, k):
    distances, indices = NeighborIndex(points).query(queries, k)
    everything = cdist(queries, points)
    expected = np.argsort(everything, axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(indices, expected)
    np.testing.assert_allclose(distances, np.take_along_axis(everything, expected, axis=1), rtol=1e-14)


@given(st.integers(0, 999), st.integers(1, 90), st.integers(1, 9), st.integers(1, 6), st.integers(1, 20))
def test_ties_and_repeats_are_ordered_by_index(seed, n, columns, levels, k):
    lattice = np.random.default_rng(seed).integers(levels, size=(n + 20, columns)).astype(float)
    assert_matches_a_full_sort(lattice[:n], lattice, min(k, n))


@pytest.mark.parametrize("columns", [3, 40])
def test_tight_clusters_far_from_the_origin_are_told_apart(columns):
    rng = np.random.default_rng(0)
    points = 1e3 + rng.normal(size=(1500, columns))
    points[:300] = points[0] + 1e-9 * rng.normal(size=(300, columns))
    points[-1] = 1e12
    assert_matches_a_full_sort(points, points[::-3], 10)


def test_one_hot_rows_that_are_all_equally_far_apart_go_by_index():
    assert_matches_a_full_sort(np.eye(70), np.eye(70), 5)


def test_an_index_survives_pickling_and_a_thread_limit():
    points = np.random.default_rng(1).normal(size=(8000, 3))
    index = NeighborIndex(points)
    with threadpool_limits(1):
        assert thread_count() == 1
        alone = pickle.loads(pickle.dumps(index)).query(points, 10)
    np.testing.assert_array_equal(alone, index.query(points, 10))


def test_no_queries_get_no_answers():
    distances, indices = NeighborIndex(np.ones((5, 2))).query(np.empty((0, 2)), 3)
    assert distances.shape == indices.shape == (0, 3)


@pytest.mark.parametrize(
    ("points", "queries", "k", "message"),
    [
        ([[np.nan]], [[0.0]], 1, "finite"),
        ([[0.0]], [[1e200]], 1, "finite"),
        ([[0.0]], [[0.0]], 2, "k must be"),
        ([[0.0]], [[0.0, 1.0]], 1, "2 columns"),
        ([0.0, 1.0], [[0.0]], 1, "one row per account"),
        (np.empty((0, 1)), [[0.0]], 1, "no accounts"),
    ],
)
def test_unusable_input_is_refused(points, queries, k, message):
    with pytest.raises(WasspropError, match=message):
        NeighborIndex(points).query(queries, k)
