import numpy as np
import pandas as pd
import pytest

import wassprop
from wassprop.history.winsorizing import winsorized


def plainly(logs, days):
    seen = ~np.isnan(logs)
    if seen.sum() < 6 or not pd.Series(days[seen]).max() - pd.Series(days[seen]).min() >= 100:
        return logs
    third = np.sort(logs[seen])[-3]
    return np.minimum(logs, third + max(np.log(3), np.minimum(logs[seen], third).std()))


@pytest.mark.parametrize("seed", range(5))
def test_each_account_is_winsorized_as_if_it_were_alone(seed):
    rng = np.random.default_rng(seed)
    owner = np.repeat(np.arange(200), rng.integers(0, 15, 200))
    logs = np.where(rng.random(len(owner)) < 0.2, np.nan, rng.standard_t(2, len(owner)).round(seed))
    days = np.where(rng.random(len(owner)) < 0.1, np.nan, rng.integers(150, size=len(owner)))
    expected = np.concatenate([plainly(logs[owner == one], days[owner == one]) for one in np.unique(owner)])
    assert (expected < logs).any()
    np.testing.assert_allclose(winsorized(owner, logs, days), expected)


@pytest.fixture(scope="module")
def limits():
    """Of cards that pay about 50 every three days for a year. Three of them also made some payments of 20,000."""
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", "2024-12-31")
    rows = pd.DataFrame({"account": rng.integers(60, size=7000).astype(str), "time": rng.choice(days, 7000)})
    rows["amount"] = rng.lognormal(np.log(50), 0.5, len(rows)).round(2)
    huge = [("0", days[-9]), ("1", days[-9]), ("1", days[-40]), *(("2", day) for day in days[4::30])]
    rows = pd.concat([rows, pd.DataFrame(huge, columns=["account", "time"]).assign(amount=20_000.0)])
    result = wassprop.reconstruct(rows, period="month")
    limits = result.profiles[["account", "p99"]].merge(result.totals).set_index("account")
    return limits.assign(record=rows[rows.amount < 20_000].groupby("account").amount.max())


def test_one_or_two_huge_payments_do_not_become_the_limits(limits):
    assert (limits.p99[["0", "1"]] < 4 * limits.record[["0", "1"]]).all()
    assert (limits.total_p95[["0", "1"]] < 2 * limits.total_p95.median()).all()


def test_a_huge_payment_that_recurs_counts_in_full(limits):
    assert (limits.loc["2", ["p99", "total_p95"]] > 10_000).all()
