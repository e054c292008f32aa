"""An account with most of the rows sets neither the scale nor the estimates."""

import numpy as np
import pandas as pd
import pytest

import wassprop
from tests.jobs.bank import BANK, by_account, fitted, plain_classes, plain_cuts, plain_profile, plain_w2, visible
from wassprop.engines.quantiles import amount_quantiles
from wassprop.profiles.fitting.census import Census
from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading

LEVELS = np.arange(17) / 16


def paying(counts, currency="EUR"):
    """Each account pays more than the one before."""
    owner = np.repeat(np.arange(len(counts)), counts)
    amount = np.random.default_rng(0).lognormal(3 + owner / 10, 1).round(2)
    return pd.DataFrame({"account": [f"a{number}" for number in owner], "amount": amount, "currency": currency})


def quantiles(rows, engine="duckdb"):
    with open_ledger(rows, reading=Reading(engine=engine)) as ledger:
        return amount_quantiles(ledger.engine, ledger.rows, LEVELS, Census.of(ledger, 20, ()).giants(ledger))


def error(result):
    profiles, truth, cuts = by_account(result).profile, visible(BANK.truth), result.record()["cuts"][""]
    hidden = BANK.kind.index[BANK.kind != "complete"]
    return np.mean([plain_w2(profiles[name], plain_profile(plain_classes(truth[name], cuts))) for name in hidden])


@pytest.mark.parametrize("counts", [[5, 2000], [500] * 3 + [30] * 20, [30] * 200 + [1400], [1] * 30 + [900]], ids=len)
def test_without_a_giant_every_amount_counts_alike(counts):
    rows = paying(counts)
    np.testing.assert_array_equal(quantiles(rows)["EUR"][1], np.quantile(rows.amount, LEVELS, method="inverted_cdf"))


def test_each_giant_counts_like_the_busiest_other_account_of_its_currency(engine):
    euros, yen = paying([8] * 30 + [16] + [512] * 5 + [2048]), paying([10] * 40, "JPY")
    found, counts = quantiles(pd.concat([euros, yen]), engine), euros.groupby("account").amount.transform("size")
    repeated = np.repeat(euros.amount, 128 * np.minimum(counts, 16) // counts)
    np.testing.assert_array_equal(found["EUR"][1], np.quantile(repeated, LEVELS, method="inverted_cdf"))
    np.testing.assert_array_equal(found["JPY"][1], np.quantile(yen.amount, LEVELS, method="inverted_cdf"))


def test_a_giant_leaves_the_cuts_and_the_estimates_nearly_as_they_were():
    giant = BANK.truth.sample(30_000, replace=True, random_state=0)
    giant = giant.assign(account="giant", amount=np.random.default_rng(0).lognormal(11, 0.5, len(giant)))
    result = wassprop.reconstruct(pd.concat([BANK.transactions, giant]), accounts=BANK.accounts, context="terminal")
    assert result.record()["cuts"][""] == pytest.approx(plain_cuts(BANK.transactions.amount.to_numpy()), rel=0.05)
    assert error(result) < 1.1 * error(fitted())
