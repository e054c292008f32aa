import numpy as np
import pandas as pd
import pytest

from tests.forecast.cards import START, block, cards
from wassprop.forecast.columns import accounts_of
from wassprop.forecast.retention import OLDER_ROWS, RECENT_ROWS, draw_market, kept_history, market_of
from wassprop.forecast.totals.periods import Period
from wassprop.forecast.totals.sums import kept_totals
from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading


def test_a_history_keeps_the_latest_visible_payments_and_older_ones_to_rare_counterparties():
    n = 5000
    frame = pd.DataFrame({"account": "busy", "amount": 5.0, "time": START + pd.to_timedelta(np.arange(n), "h")})
    frame["counterparty"] = ["landlord"] * 10 + ["canteen"] * (n - 10)
    frame.loc[n - 1, "amount"] = None
    assert kept_history(block(frame))["row"].to_pylist() == [6, 7, 8, 9, *range(n - 1 - RECENT_ROWS, n - 1)]
    assert len(kept_history(block(frame.assign(counterparty=frame.index.astype(str))))) == RECENT_ROWS + OLDER_ROWS


def test_a_history_without_times_is_a_fair_sample():
    kept = kept_history(block({"account": "busy", "amount": np.arange(1.0, 10_001)}))
    assert np.median(kept["amount"]) == pytest.approx(5000, rel=0.1)


def test_no_account_crowds_the_market_by_its_rows_or_lifts_it_by_its_amounts():
    busy = pd.DataFrame({"account": "busy", "amount": 20.0, "counterparty": ["shop 01"] * 9000})
    huge = pd.DataFrame({"account": "huge", "amount": 1e7, "counterparty": ["shop 01"] * 50})
    counts = market_of(block(pd.concat([cards(30), busy, huge]))).rows["account"].to_pandas().value_counts()
    assert counts["busy"] == 32
    assert "huge" not in counts
    assert counts["card 000"] == 52


def test_a_sampled_market_is_bounded_keeps_what_is_rare_and_is_the_same_on_any_engine(engine, tmp_path):
    rare = pd.DataFrame({"account": ["a", "b"], "counterparty": "notary", "amount": 70.0, "time": START})
    frame = pd.concat([cards().assign(currency="EUR"), rare.assign(currency="EUR"), rare.assign(currency="CHF")])
    markets = []
    for rows, name in ((frame, "duckdb"), (frame.sample(frac=1, random_state=0), engine)):
        rows.to_parquet(path := tmp_path / f"{len(markets)}.parquet", index=False, coerce_timestamps="us")
        with open_ledger(path, None, Reading(engine=name)) as ledger:
            markets.append(draw_market(ledger, most=1500).rows.to_pandas())
    pd.testing.assert_frame_equal(*markets)
    counts = markets[0]["counterparty"].value_counts()
    assert 1350 < len(markets[0]) <= 1500
    assert counts["notary"] == 4
    assert counts["films"] < 80


@pytest.mark.parametrize("seed", range(3))
def test_kept_totals_are_the_true_ones_of_the_latest_periods(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"account": np.repeat(["a", "b", "c"], [3000, 30, 1000])})
    frame["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=len(frame)), unit="D")
    frame = frame.assign(
        amount=rng.lognormal(3, 1, len(frame)), counterparty=rng.integers(900, size=len(frame)).astype(str)
    )
    history = kept_history(block(frame))
    order = rng.permutation(len(history))
    sums = kept_totals(history.take(order), accounts_of(history)[order], 3, Period.MONTH)
    truth = frame.groupby(["account", frame.time.dt.month]).amount.sum()
    assert sums.n_periods[0] == 3
    assert sums.n_periods[1] == len(truth["b"])
    for at, name in enumerate("abc"):
        np.testing.assert_allclose(sums.total[sums.owner == at], truth[name].iloc[-sums.n_periods[at] :])
