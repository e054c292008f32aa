import pickle

import numpy as np
import pandas as pd
import pytest

from tests.forecast.cards import block, cards
from wassprop.forecast.payments.inputs import OWN, POOLS, payment_inputs
from wassprop.forecast.payments.search import PaymentSearch
from wassprop.forecast.pools import SLOTS
from wassprop.forecast.retention import kept_history, market_of

FRAME = cards(12, 150)
ASKED = np.random.default_rng(0).random(len(FRAME)) < 0.1
KEYS = {
    "own_counterparty": ["account", "counterparty"],
    "own_kind": ["account", "channel"],
    "own": ["account"],
    "market_counterparty": ["counterparty"],
    "market_kind": ["channel"],
}


def arrays(asked, rows, market):
    return vars(payment_inputs(PaymentSearch.of(asked, kept_history(rows), market), slice(None))[0])


def assert_same(first, second, rows=slice(None)):
    for name, values in first.items():
        np.testing.assert_allclose(values[..., rows], second[name], atol=1e-5, err_msg=name)


@pytest.mark.parametrize("pool", KEYS)
def test_comparables_are_the_nearest_in_time_and_summaries_are_their_pools(pool):
    rows, asked, number = block(FRAME[~ASKED]), block(FRAME[ASKED]), POOLS.index(pool)
    market = market_of(rows)
    search = PaymentSearch.of(asked, rows, market)
    inputs, names, found = payment_inputs(search, slice(None))
    side, table = (search.own, rows) if number < OWN else (search.market, market.rows)
    table, columns = table.to_pandas(), dict(zip(names, inputs.columns, strict=True))
    assert len(columns) == len(names)
    for at, payment in asked.to_pandas()[::5].iterrows():
        group = table[(table[KEYS[pool]] == payment[KEYS[pool]]).all(axis=1)].sort_values("time")
        first = min(max((group["time"] < payment["time"]).sum() - SLOTS // 2, 0), max(len(group) - SLOTS, 0))
        assert set(side.source[found[number, :, at]]) & set(group.index) == set(group.index[first : first + SLOTS])
        assert np.expm1(columns[f"{pool}_count"][at]) == pytest.approx(len(group), rel=1e-4)
        if len(group):
            mean = np.sinh(columns[f"{pool}_mean"][at]) * inputs.spread[at] + inputs.center[at] + search.median[at]
            assert mean == pytest.approx(np.log(group["amount"]).mean(), abs=1e-4)


def test_similar_payers_pay_more_like_the_account_than_the_nearest_in_time_do():
    frame = cards(300)
    asked, rows = block(frame[:12_000:20]), block(frame.drop(frame.index[:12_000:20]))
    search = PaymentSearch.of(asked, rows, market_of(rows))
    logs = payment_inputs(search, slice(None))[0].logs + search.median
    errors = dict(zip(POOLS, (logs.mean(axis=1) - np.log(asked["amount"])).std(axis=1), strict=True))
    assert errors["market_similar_payers"] < 0.35 < 0.45 < errors["market_counterparty"]


def test_no_asked_amount_is_read():
    rows, asked = block(FRAME[~ASKED]), block(FRAME[ASKED])
    assert_same(arrays(asked, rows, market_of(rows)), arrays(asked.drop_columns("amount"), rows, market_of(rows)))


@pytest.mark.parametrize("dropped", [[], ["time"], ["counterparty", "channel"], ["time", "counterparty", "channel"]])
def test_an_account_alone_gets_what_it_gets_in_a_block_whatever_the_order_of_rows(dropped):
    frame = FRAME.assign(time=FRAME["time"].dt.floor("30D")).drop(columns=dropped)
    rows, asked = block(frame[~ASKED]), block(frame[ASKED])
    together, shuffled = arrays(asked, rows, market_of(rows)), frame[~ASKED].sample(frac=1, random_state=0)
    market = pickle.loads(pickle.dumps(market_of(block(shuffled))))
    for account in ("card 000", "card 007"):
        own = np.flatnonzero(asked["account"].to_pandas() == account)[::-1]
        assert_same(together, arrays(asked.take(own), block(shuffled[shuffled["account"] == account]), market), own)


def test_currencies_are_never_pooled():
    rows, asked = block(FRAME[~ASKED].assign(currency="EUR")), block(FRAME[ASKED].assign(currency="EUR"))
    both = block(pd.concat([FRAME[~ASKED].assign(currency="EUR"), FRAME.assign(currency="JPY", amount=1e4)]))
    assert_same(arrays(asked, rows, market_of(rows)), arrays(asked, both, market_of(both)))
