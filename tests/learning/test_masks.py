import numpy as np
import pandas as pd
import pytest

from tests.history.rows import START, payments_of, purchases
from wassprop.learning.masks import Mask, earliest, scattered, some_accounts

PAYMENTS = payments_of(purchases(400, 10))


@pytest.mark.parametrize("make", [Mask.hiding, Mask.removing])
def test_what_is_seen_has_no_amount_that_is_asked_for_or_hidden(make):
    rng = np.random.default_rng(0)
    asked, hidden, chosen = rng.random((3, len(PAYMENTS))) < 0.4
    asked |= PAYMENTS.owner == 3
    mask, accounts = make(asked).also_hiding(hidden).asking(chosen), np.array([7, 3, 0, 7, 399])
    seen = mask.seen(PAYMENTS, accounts)
    there = ~asked | (make == Mask.hiding)
    rows = [np.flatnonzero((PAYMENTS.owner == account) & there) for account in accounts]
    assert seen.counts.tolist() == list(map(len, rows))
    np.testing.assert_array_equal(seen.account, PAYMENTS.account[accounts])
    np.testing.assert_array_equal(seen.time, PAYMENTS.time[np.concatenate(rows)])
    np.testing.assert_array_equal(seen.amount, np.where(asked | hidden, np.nan, PAYMENTS.amount)[np.concatenate(rows)])
    np.testing.assert_array_equal(mask.asked, asked & chosen)


def test_accounts_are_masked_whole_and_rows_at_their_rate():
    rng = np.random.default_rng(0)
    counts = PAYMENTS.total(some_accounts(PAYMENTS, 0.3, rng))
    assert set(counts) == {0, 10}
    assert counts.mean() == pytest.approx(3, abs=0.7)
    mask = scattered(PAYMENTS, 0.2, 0.25, rng)
    assert mask.present.all()
    assert (mask.asked != mask.shown).all()
    assert mask.asked.mean() == pytest.approx(1 - 0.8 * 0.75, abs=0.05)


def test_the_earliest_rows_are_first_by_time_and_then_by_their_draws():
    rng, frame = np.random.default_rng(0), purchases(50, 10)
    payments = payments_of(frame.assign(time=frame.time.dt.floor("120D").mask(rng.random(500) < 0.2)))
    counts, draws = rng.integers(13, size=50), rng.random(500)
    rows = pd.DataFrame({"owner": payments.owner, "time": payments.column("time").to_pandas(), "draw": draws})
    place = rows.sort_values(["time", "draw"]).groupby("owner").cumcount().sort_index()
    np.testing.assert_array_equal(earliest(payments, counts, draws), place < counts[payments.owner])


def test_the_earliest_rows_of_one_moment_are_not_the_smallest():
    payments = payments_of({"account": "a", "time": START, "amount": np.arange(1.0, 2001)})
    first = earliest(payments, np.array([500]), np.random.default_rng(0).random(2000))
    assert payments.amount[first].mean() == pytest.approx(1000, rel=0.1)
