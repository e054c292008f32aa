from dataclasses import replace

import numpy as np
import pytest

from tests.jobs.bank import BANK, fitted
from wassprop.history.accounts import Accounts
from wassprop.learning.cross_fitting import NO_FOLD
from wassprop.profiles.fitting.shortening import shortenings
from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading


@pytest.fixture(scope="module")
def accounts():
    with open_ledger(BANK.truth, BANK.accounts, Reading(context="terminal")) as ledger:
        return Accounts.of(ledger.block(ledger.rows, ledger.attributes), fitted().model.scale)


def histories_of(accounts):
    return fitted().model.profiles.describer.encoder.histories(accounts, np.full(len(accounts), NO_FOLD))


def with_amounts(accounts, amounts):
    return replace(accounts, payments=replace(accounts.payments, amount=amounts))


def cuts_of(accounts):
    return list(shortenings(accounts.payments, (np.array([3, 9]), np.array([3, 0])), 20, np.random.default_rng(0)))


def test_core_features_are_the_papers_three_counts(accounts):
    rows = BANK.truth.groupby("account")
    expected = np.column_stack([rows.size(), rows.counterparty.nunique(), rows.channel.nunique()])
    np.testing.assert_allclose(histories_of(accounts).counts, np.log1p(expected), rtol=1e-6)


def test_only_own_features_read_the_accounts_amounts(accounts):
    seen, blank = histories_of(accounts), histories_of(with_amounts(accounts, accounts.amount * np.nan))
    np.testing.assert_array_equal(seen.account_features.values, blank.account_features.values)
    np.testing.assert_array_equal(seen.cell_features.values, blank.cell_features.values)
    np.testing.assert_array_equal(seen.row_features.values, blank.row_features.values)
    assert np.isfinite(seen.account_features.values).all()
    assert (seen.own_features.values != blank.own_features.values).any(axis=1).all()


def test_a_shortened_history_has_the_features_of_one_that_really_is_that_short(accounts):
    histories = histories_of(accounts)
    for mask in cuts_of(accounts):
        real = histories_of(replace(accounts, payments=accounts.payments.hiding(~mask.shown).where(mask.present)))
        cut = histories.under(mask)
        np.testing.assert_allclose(cut.account_features.values, real.account_features.values, atol=1e-5)
        np.testing.assert_allclose(cut.own_features.values, real.own_features.values, atol=1e-5)
    assert not np.isnan(histories.payments.amount).any()


def test_a_shortening_keeps_the_earliest_rows_and_at_most_half_of_the_amounts(accounts):
    table = accounts.payments.table.select(["account", "time"]).to_pandas().astype({"account": str})
    for mask in cuts_of(accounts):
        rows, amounts = mask.present, mask.shown
        assert not (amounts & ~rows).any()
        assert (np.bincount(accounts.owner, amounts) <= accounts.n_rows / 2).all()
        last, dropped = table[rows].groupby("account").time.max(), table[~rows].groupby("account").time.min()
        assert len(last) == len(accounts)
        assert (last[dropped.index] <= dropped).all()


def test_rows_of_one_moment_are_not_kept_by_their_size():
    rows = BANK.truth[["account", "amount"]]
    with open_ledger(rows, None, Reading()) as ledger:
        accounts = Accounts.of(ledger.block(ledger.rows), fitted(graph="none").model.scale)
    rank = (accounts.payments.place + 0.5) / accounts.n_rows[accounts.owner]
    for mask in cuts_of(accounts):
        assert rank[mask.shown].mean() == pytest.approx(0.5, abs=0.06)
