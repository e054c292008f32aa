import numpy as np

from wassprop.transport.support import classify, histograms


def test_classes_are_closed_on_the_right():
    amounts = np.array([1.0, 5, 5, 5, 5, 5, 5, 9])
    cuts = np.array([5.0])
    counts = histograms(np.array([0, 0, 0, 0, 2, 2, 2, 2]), classify(amounts, cuts), 3, len(cuts) + 1)
    np.testing.assert_array_equal(counts, [[4, 0], [0, 0], [3, 1]])
