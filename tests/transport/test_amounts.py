import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wassprop.transport.amounts import Amounts

money = st.sampled_from([1.0, 2.5, 100.0]) | st.floats(1e-6, 1e12)
rows = st.lists(st.tuples(st.integers(0, 4), money | st.just(math.nan)), max_size=40)


def grouped(rows):
    owner, amounts = np.array([row[0] for row in rows], dtype=np.intp), np.array([row[1] for row in rows])
    plain = [sorted(amount for owner, amount in rows if owner == n and not math.isnan(amount)) for n in range(6)]
    return Amounts.of(owner, amounts, 6), plain


def runs(amounts):
    return [run.tolist() for run in np.split(amounts.values, np.cumsum(amounts.counts))[:-1]]


@given(rows, st.lists(st.integers(0, 5), max_size=8))
def test_visible_amounts_are_grouped_sorted_chosen_and_joined(rows, chosen):
    amounts, plain = grouped(rows)
    assert runs(amounts) == plain
    assert runs(amounts[np.array(chosen, dtype=np.intp)]) == [plain[n] for n in chosen]
    assert runs(amounts[np.arange(6) % 2 == 0]) == plain[::2]
    assert runs(Amounts.joined([amounts, Amounts.none(1), amounts])) == [*plain, [], *plain]


@given(rows)
def test_quantiles_invert_the_empirical_cdf(rows):
    amounts, plain = grouped(rows)
    percents = range(1, 101)
    expected = [[own[-(-p * len(own) // 100) - 1] if own else math.nan for p in percents] for own in plain]
    np.testing.assert_array_equal(amounts.quantiles(np.array(percents) / 100), expected)


@given(rows, st.lists(st.tuples(money, money), min_size=6, max_size=6))
def test_exceedances_follow_their_definition(rows, forecasts):
    amounts, plain = grouped(rows)
    expected = [[sum(amount > limit for amount in own) for limit in forecasts[n]] for n, own in enumerate(plain)]
    assert amounts.above(np.array(forecasts)).tolist() == expected
