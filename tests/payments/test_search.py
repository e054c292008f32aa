import pickle

import numpy as np
import pandas as pd
import pytest

from tests.history.rows import market_with, payments_of, purchases
from wassprop.history.pools import SLOTS
from wassprop.history.retention import kept_amounts
from wassprop.payments.inputs import POOLS, Nearest, payment_inputs
from wassprop.payments.search import OWN_POOLS, PaymentSearch

FRAME = purchases(12, 150)
ASKED = np.random.default_rng(0).random(len(FRAME)) < 0.1
KEYS = {
    "own_counterparty": ["account", "counterparty"],
    "own_kind": ["account", "channel"],
    "own": ["account"],
    "market_counterparty": ["counterparty"],
    "market_kind": ["channel"],
}


def searched(asked, rows, market):
    history = kept_amounts(payments_of(rows)).aligned(asked.account, asked.currency)
    search = PaymentSearch.of(asked, history, market.whole, np.empty((asked.n_accounts, 0)))
    nearest = Nearest.of(search, slice(None), own=True)
    return search, nearest, *payment_inputs(search, slice(None), nearest)


def arrays(asked, rows, market):
    return vars(searched(asked, rows, market)[2])


def assert_same(first, second, rows=slice(None)):
    for name, values in first.items():
        np.testing.assert_allclose(values[..., rows], second[name], atol=1e-5, err_msg=name)


@pytest.mark.parametrize("pool", KEYS)
def test_comparables_are_the_nearest_in_time_and_summaries_are_their_pools(pool):
    asked, market = payments_of(FRAME[ASKED]), market_with(FRAME[~ASKED])
    search, nearest, inputs, names = searched(asked, FRAME[~ASKED], market)
    side, rows = (search.own, payments_of(FRAME[~ASKED])) if pool in OWN_POOLS else (search.market, market.payments)
    table, columns = rows.table.take(rows.row).to_pandas(), dict(zip(names, inputs.columns, strict=True))
    assert len(columns) == len(names)
    for at, payment in asked.table.to_pandas()[::5].iterrows():
        group = table[(table[KEYS[pool]] == payment[KEYS[pool]]).all(axis=1)].sort_values("time")
        first = min(max((group["time"] < payment["time"]).sum() - SLOTS // 2, 0), max(len(group) - SLOTS, 0))
        found = side.comparables.timeline.source[nearest.found[POOLS.index(pool), :, at]]
        assert set(found) & set(group.index) == set(group.index[first : first + SLOTS])
        assert np.expm1(columns[f"{pool}_count"][at]) == pytest.approx(len(group), rel=1e-4)
        if len(group):
            mean = np.sinh(columns[f"{pool}_mean"][at]) * inputs.spread[at] + inputs.center[at] + search.median[at]
            assert mean == pytest.approx(np.log(group["amount"]).mean(), abs=1e-4)


def test_similar_payers_pay_more_like_the_account_than_the_nearest_in_time_do():
    frame = purchases(300)
    asked, rows = payments_of(frame[::20]), frame.drop(frame.index[::20])
    search, _, inputs, _ = searched(asked, rows, market_with(rows))
    errors = dict(zip(POOLS, (inputs.logs.mean(axis=1) + search.median - asked.logs).std(axis=1), strict=True))
    assert errors["market_similar_payers"] < 0.35 < 0.45 < errors["market_counterparty"]


def test_no_asked_amount_is_read():
    rows, asked = FRAME[~ASKED], payments_of(FRAME[ASKED])
    assert_same(arrays(asked, rows, market_with(rows)), arrays(asked.hiding(), rows, market_with(rows)))


@pytest.mark.parametrize("dropped", [[], ["time"], ["counterparty", "channel"], ["time", "counterparty", "channel"]])
def test_an_account_alone_gets_what_it_gets_in_a_block_whatever_the_order_of_rows(dropped):
    frame = FRAME.assign(time=FRAME["time"].dt.floor("30D")).drop(columns=dropped)
    rows, asked = frame[~ASKED], payments_of(frame[ASKED])
    together, shuffled = arrays(asked, rows, market_with(rows)), rows.sample(frac=1, random_state=0)
    market = pickle.loads(pickle.dumps(market_with(shuffled)))
    for account in ("card 000", "card 007"):
        own = np.flatnonzero(asked.column("account").to_pandas() == account)
        alone = payments_of(frame[ASKED & (frame["account"] == account)][::-1])
        assert_same(together, arrays(alone, shuffled[shuffled["account"] == account], market), own)


def test_currencies_are_never_pooled():
    rows, asked = FRAME[~ASKED].assign(currency="EUR"), payments_of(FRAME[ASKED].assign(currency="EUR"))
    both = pd.concat([rows, FRAME.assign(currency="JPY", amount=1e4)])
    assert_same(arrays(asked, rows, market_with(rows)), arrays(asked, both, market_with(both)))
