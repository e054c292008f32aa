from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wassprop.errors import WasspropError
from wassprop.transport.quantiles import monotone, to_quantiles, to_shares

counts = st.lists(st.integers(0, 300), min_size=1, max_size=12).filter(any)


def exact_quantiles(row):
    steps = [Fraction(total, sum(row)) for total in accumulate(row)]
    return [1 + sum(step < Fraction(2 * m + 1, 256) for step in steps) for m in range(128)]


@given(counts)
def test_quantiles_are_those_of_exact_fractions(row):
    np.testing.assert_array_equal(to_quantiles([row, np.divide(row, sum(row))]), [exact_quantiles(row)] * 2)


def test_rounding_does_not_move_a_step_that_lands_on_the_grid():
    rows = [[first, 5 * odd - first, 1280 - 5 * odd] for odd in range(1, 256, 6) for first in (1, 2, 3, 4)]
    np.testing.assert_array_equal(to_quantiles(np.divide(rows, 1280)), [exact_quantiles(row) for row in rows])


@given(counts)
def test_shares_come_back_within_one_grid_step(row):
    np.testing.assert_allclose(to_shares(to_quantiles([row]), len(row))[0], np.divide(row, sum(row)), atol=1 / 128)


def test_positions_place_the_classes_and_hidden_rows_stay_hidden():
    quantiles = to_quantiles([[1, 3], [np.nan, np.nan]], positions=[-2.0, 0.5])
    np.testing.assert_array_equal(quantiles, [[-2.0] * 32 + [0.5] * 96, [np.nan] * 128])
    assert np.isnan(to_shares(quantiles, 2)[1]).all()


def test_a_value_on_a_boundary_goes_up():
    np.testing.assert_array_equal(to_shares(np.array([[1.5 - 1e-6, 1.5 - 1e-12, 2.5, 9.0]]), 4), [[0.25] * 4])


def test_monotone_clips_then_never_falls():
    np.testing.assert_array_equal(
        monotone(np.array([[0, 3, 2, 5.0], [1, 2, 2, 3]]), 1, 4), [[1, 3, 3, 4], [1, 2, 2, 3]]
    )


@pytest.mark.parametrize("shares", [[[0, 0]], [[2, -1]], [[1, np.nan]], [[1, np.inf]], [0.5, 0.5]])
def test_what_is_no_histogram_is_refused(shares):
    with pytest.raises(WasspropError, match="shares"):
        to_quantiles(shares)
