import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wassprop.study import missingness

rates = st.floats(0.01, 0.99)


@given(st.integers(2, 300), rates)
def test_a_mask_hides_its_share_but_never_none_or_all(n, rate):
    hidden = missingness.random_mask(n, rate, np.random.default_rng(0)).sum()
    assert 0 < hidden < n
    assert abs(hidden - rate * n) <= 1


def test_a_random_mask_hides_every_account_equally_often():
    rng = np.random.default_rng(0)
    frequency = np.mean([missingness.random_mask(20, 0.3, rng) for _ in range(3000)], axis=0)
    np.testing.assert_allclose(frequency, 0.3, atol=0.03)


@given(st.lists(st.integers(1, 9), min_size=2, max_size=50), rates)
def test_an_activity_mask_hides_no_account_busier_than_an_observed_one(counts, rate):
    counts = np.array(counts)
    hidden = missingness.activity_mask(counts, rate, np.random.default_rng(0))
    assert counts[hidden].max() <= counts[~hidden].min()


def test_an_amount_mask_hides_larger_payers_more_often():
    rng = np.random.default_rng(0)
    amounts = rng.lognormal(size=100)
    frequency = np.mean([missingness.amount_mask(amounts, 0.2, rng) for _ in range(500)], axis=0)
    by_quarter = frequency[np.argsort(amounts)].reshape(4, -1).mean(axis=1)
    assert by_quarter[0] > 0
    assert (np.diff(by_quarter) > 0.04).all()


@given(st.lists(st.integers(0, 8), min_size=2, max_size=60), rates)
def test_group_masks_are_distinct_and_never_split_a_group(groups, rate):
    groups = np.array(groups)
    found = missingness.group_masks(groups, rate, 5, np.random.default_rng(0))
    assert bool(found) == (len(set(groups)) > 1)
    assert len({hidden.tobytes() for hidden in found}) == len(found)
    for hidden in found:
        assert set(groups[hidden]).isdisjoint(groups[~hidden])
        assert len(set(groups[hidden])) == 1 or hidden.sum() <= round(rate * len(groups))
        assert not hidden.all()
