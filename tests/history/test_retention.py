import numpy as np
import pandas as pd
import pytest

from tests.history.rows import START, market_with, payments_of, purchases
from wassprop.history import market_sample, retention
from wassprop.history.layout import Layout
from wassprop.history.periods import Period
from wassprop.history.retention import COUNTERPARTY_ROWS, RECENT_ROWS, kept, kept_amounts
from wassprop.history.state import market_of
from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading
from wassprop.totals.sums import recent_totals


def test_a_history_keeps_the_latest_payments_and_older_ones_to_rare_counterparties():
    n = 5000
    frame = pd.DataFrame({"account": "busy", "amount": 5.0, "time": START + pd.to_timedelta(np.arange(n), "h")})
    frame["counterparty"] = ["landlord"] * 10 + ["canteen"] * (n - 10)
    frame.loc[n - 1, "amount"] = None
    assert kept_amounts(payments_of(frame)).row.tolist() == [6, 7, 8, 9, *range(n - 1 - RECENT_ROWS, n - 1)]
    assert kept(payments_of(frame))[-1]
    assert len(kept_amounts(payments_of(frame.assign(counterparty=frame.index.astype(str))))) == COUNTERPARTY_ROWS


def test_a_history_without_times_is_a_fair_sample():
    amounts = kept_amounts(payments_of({"account": "busy", "amount": np.arange(1.0, 10_001)})).amount
    assert np.median(amounts) == pytest.approx(5000, rel=0.1)


@pytest.mark.parametrize("moments", [6, 30, 1000])
def test_dropping_payments_early_changes_nothing_of_what_is_kept_later(moments, monkeypatch):
    for name, limit in {"RECENT_ROWS": 3, "ROWS_PER_COUNTERPARTY": 2, "COUNTERPARTY_ROWS": 7}.items():
        monkeypatch.setattr(retention, name, limit)
    rng, n = np.random.default_rng(0), 20_000
    frame = pd.DataFrame({"account": rng.integers(500, size=n), "counterparty": rng.geometric(0.5, n)}).astype(str)
    frame["time"] = START + pd.to_timedelta(rng.integers(moments, size=n), "D")
    frame["amount"] = 1.0 + frame.index

    def left(rows):
        return frame.loc[np.sort(kept_amounts(payments_of(rows)).amount).astype(int) - 1]

    for first in (rng.random(n) < 0.6, frame.time < frame.time.quantile(0.7)):
        pd.testing.assert_frame_equal(left(pd.concat([left(frame[first]), frame[~first]])), left(frame))


def test_no_account_crowds_the_market_by_its_rows_or_lifts_it_by_its_amounts():
    busy = pd.DataFrame({"account": "busy", "amount": 20.0, "counterparty": ["shop 01"] * 9000})
    huge = pd.DataFrame({"account": "huge", "amount": 1e7, "counterparty": ["shop 01"] * 50})
    market = market_with(pd.concat([purchases(30), busy, huge]))
    counts = market.payments.column("account").to_pandas().astype(str).value_counts()
    assert counts["busy"] == 32
    assert "huge" not in counts
    assert counts["card 000"] == 40


def test_a_sampled_market_is_bounded_keeps_what_is_rare_and_is_the_same_on_any_engine(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(market_sample, "MARKET_ROWS", 1500)
    rare = pd.DataFrame({"account": ["a", "b"], "counterparty": "notary", "amount": 70.0, "time": START})
    common = pd.concat([purchases(), purchases(each=12, seed=1).assign(counterparty="films")])
    frame = pd.concat([common.assign(currency="EUR"), rare.assign(currency="EUR"), rare.assign(currency="CHF")])
    markets = []
    for rows, name in ((frame, "duckdb"), (frame.sample(frac=1, random_state=0), engine)):
        rows.to_parquet(path := tmp_path / f"{len(markets)}.parquet", index=False, coerce_timestamps="us")
        with open_ledger(path, None, Reading(engine=name)) as ledger:
            markets.append(market_of(ledger, Layout.of(ledger, ())).sample.to_pandas())
    pd.testing.assert_frame_equal(*markets)
    counts = markets[0]["counterparty"].value_counts()
    # Each row is drawn by itself, so the size varies as a binomial count does.
    assert len(markets[0]) == pytest.approx(1500, abs=3 * np.sqrt(1500))
    assert counts["notary"] == 4
    assert counts["films"] < 80


@pytest.mark.parametrize("seed", range(3))
def test_recent_totals_are_the_true_ones_of_the_latest_periods(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"account": np.repeat(["a", "b", "c"], [3000, 30, 1000])})
    frame["time"] = START + pd.to_timedelta(rng.integers(300, size=len(frame)), unit="D")
    frame = frame.assign(
        amount=rng.lognormal(3, 1, len(frame)), counterparty=rng.integers(900, size=len(frame)).astype(str)
    )
    sums = recent_totals(kept_amounts(payments_of(frame)), Period.MONTH)
    truth = frame.groupby(["account", frame.time.dt.month]).amount.sum()
    assert sums.n_periods[0] == 3
    assert sums.n_periods[1] == len(truth["b"])
    for at, name in enumerate("abc"):
        np.testing.assert_allclose(sums.total[sums.owner == at], truth[name].iloc[-sums.n_periods[at] :])
