import numpy as np
import pandas as pd
import pytest

import wassprop
from tests.jobs.bank import make_bank, reloaded


def accounts_are_paid(result):
    return result.model.profiles.describer.encoder.payments.accounts_are_paid


def numbered(seed):
    """Accounts and shops that are both numbered from zero."""
    rng = np.random.default_rng(seed)
    account = np.repeat(np.arange(120), 25)
    shop = (rng.integers(4, size=120)[account] + 4 * rng.integers(20, size=len(account))).astype(str)
    amount = rng.lognormal(shop.astype(int) % 4, 0.6).round(2) + 0.01
    return pd.DataFrame({"account": account, "counterparty": shop, "amount": np.where(account % 5, amount, np.nan)})


@pytest.mark.parametrize("seed", range(3))
def test_numbers_that_merely_collide_move_no_profile(seed):
    rows = numbered(seed)
    colliding, apart = (wassprop.reconstruct(r) for r in (rows, rows.assign(counterparty="shop " + rows.counterparty)))
    assert not accounts_are_paid(colliding)
    np.testing.assert_array_equal(np.stack(colliding.profiles.profile), np.stack(apart.profiles.profile))


def test_accounts_that_pay_what_they_receive_are_noticed_without_any_self_transfer():
    rng, account = np.random.default_rng(0), np.repeat(np.arange(120), 25)
    payee = (account + 4 * rng.integers(1, 30, len(account))) % 120
    rows = pd.DataFrame({"account": account, "counterparty": payee, "amount": rng.lognormal(account % 4, 0.6)})
    assert accounts_are_paid(wassprop.reconstruct(rows, graph="knn"))


def test_an_account_with_private_payees_gets_the_same_answer_inside_a_fit_and_from_a_model_that_never_saw_it(tmp_path):
    bank = make_bank(150, kinds=(0.92, 0.08, 0, 0))
    rows = bank.transactions.assign(counterparty=lambda r: r.account + "/" + (r.index % 4).astype(str))
    blank = rows.account.isin(bank.of_kind("blank"))
    inside = wassprop.reconstruct(rows, graph="learned")
    strangers = rows[blank].assign(counterparty=rows.counterparty + " never seen")
    unknown = reloaded(inside, tmp_path, known=False).predict(strangers).profiles
    expected = inside.profiles[inside.profiles.account.isin(unknown.account)]
    assert not unknown.known.any()
    assert unknown.reason.tolist() == expected.reason.tolist()
    assert "unlike any observed account" not in set(unknown.reason)
    np.testing.assert_allclose(np.stack(unknown.profile), np.stack(expected.profile), atol=1e-3)
