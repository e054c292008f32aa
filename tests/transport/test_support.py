import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wassprop.transport.support import classify, histograms, quantile_cuts


@given(st.lists(st.integers(1, 30), min_size=1, max_size=60), st.integers(1, 12))
def test_each_cut_is_the_least_amount_that_reaches_its_level(amounts, classes):
    expected = {
        min(cut for cut in amounts if classes * sum(amount <= cut for amount in amounts) >= level * len(amounts))
        for level in range(1, classes)
    }
    np.testing.assert_array_equal(quantile_cuts(np.array(amounts, dtype=float), classes), sorted(expected))


def test_tied_quartiles_leave_fewer_classes_closed_on_the_right():
    amounts = np.array([1.0, 5, 5, 5, 5, 5, 5, 9])
    cuts = quantile_cuts(amounts, 4)
    counts = histograms(np.array([0, 0, 0, 0, 2, 2, 2, 2]), classify(amounts, cuts), 3, len(cuts) + 1)
    np.testing.assert_array_equal(counts, [[4, 0], [0, 0], [3, 1]])
