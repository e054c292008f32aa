"""Accounts are marked where their visible amounts are no fair sample of their payments, and nowhere else."""

import numpy as np
import pandas as pd
import pytest

import wassprop
from tests.jobs.bank import by_account, make_bank, reloaded
from wassprop.learning.cross_fitting import fold_of
from wassprop.profiles.fitting.missing_at_random import find_hiding
from wassprop.profiles.fitting.training_data import TrainingData
from wassprop.profiles.hiding import Hiding
from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading
from wassprop.settings import Settings

REASON = "hidden amounts are unlike visible ones"
BANK = make_bank(300, seed=3)
ROWS = BANK.truth


def without(hidden, rows=ROWS):
    return rows.assign(amount=rows.amount.mask(hidden))


def found(rows):
    """The record, the notes, and the affected accounts."""
    with open_ledger(rows, reading=Reading(context="terminal" if "terminal" in rows else None)) as ledger:
        data = TrainingData.of(ledger, Settings())
    sample = data.sample.accounts
    hiding, notes = find_hiding(sample, fold_of(sample.key_hash, 0), data.answering, data.peers, data.layout.labels)
    return hiding, " ".join(notes), set(sample.table["account"].filter(hiding.affects(sample)).to_pylist())


def alike(amounts):
    """Accounts that nothing tells apart."""
    return pd.DataFrame({"account": np.arange(len(amounts)) // 30, "amount": amounts.round(2)})


@pytest.mark.parametrize(
    ("hidden", "sign"),
    [
        (ROWS.amount > 300, "stop at 299"),
        (ROWS.amount > ROWS.amount.quantile(0.98), "expected to be largest are hidden"),
        (ROWS.amount < 15, "too high"),
        (ROWS.channel == "wire", 'channel is "wire"'),
        (ROWS.terminal == "north", 'terminal is "north"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_systematic_hiding_is_named_and_affects_the_accounts_that_it_touches(hidden, sign):
    _, notes, affected = found(without(hidden))
    assert sign in notes
    assert affected == set(ROWS.account[hidden])


def test_a_channel_is_unshown_too_where_it_takes_whole_accounts():
    hidden = ROWS.account < "a0020"
    assert found(without(hidden).assign(channel=ROWS.channel.mask(hidden, "check")))[2] == set(ROWS.account[hidden])


def test_a_ceiling_tells_where_nothing_is_expected_of_a_payment():
    rows = alike(np.random.default_rng(0).lognormal(4, 1, 6000))
    assert "stop at 199" in found(without(rows.amount > 200, rows))[1]


def test_gaps_at_random_beside_a_ceiling_affect_few_other_accounts():
    large = ROWS.amount > 300
    affected = found(without(large | (np.random.default_rng(0).random(len(ROWS)) < 0.1)))[2]
    shares = large.groupby(ROWS.account).mean()
    assert shares.index[shares > 0.4].isin(affected).all()
    assert shares.index[shares == 0].isin(affected).mean() < 0.1


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("accounts", "rows"), [(0, 0.02), (0, 0.5), (0, 0.9), (0.3, 0), (0.3, 0.2)])
def test_amounts_and_accounts_hidden_at_random_affect_nobody(seed, accounts, rows):
    rng = np.random.default_rng(seed)
    withheld = ROWS.account.isin(BANK.accounts.account[rng.random(300) < accounts])
    assert found(without(withheld | (rng.random(len(ROWS)) < rows))) == (Hiding(), "", set())


@pytest.mark.parametrize("capped", [lambda x: x.clip(max=200), lambda x: 10 + x % 1 * 90], ids=["limit", "uniform"])
def test_a_ceiling_of_the_amounts_own_affects_nobody(capped):
    rng = np.random.default_rng(0)
    rows = alike(capped(rng.lognormal(4, 1, 6000)))
    assert found(without(rng.random(len(rows)) < 0.1, rows)) == (Hiding(), "", set())


def test_observed_new_and_unknown_accounts_are_marked_alike(tmp_path):
    rows, trade = without(ROWS.amount > 500), BANK.accounts.set_index("account").trade
    result = wassprop.reconstruct(rows[rows.account < "a0260"], accounts=BANK.accounts)
    assert "Hiding follows the amount" in result.validation.notes[0]
    fitted = by_account(result)
    later = by_account(reloaded(result, tmp_path, known=False).predict(rows, accounts=BANK.accounts))
    for table in (fitted, later):
        observed = table.query("source == 'observed'")
        assert ((observed.reason == REASON) == (observed.n_amounts < observed.n_transactions)).all()
        assert 0.1 < observed.reliable.mean() < 0.9
    marked = (fitted.query("n_transactions == 0").reason == REASON).groupby(trade).mean()
    assert (marked["baker"], marked["mason"]) == (0, 1)
