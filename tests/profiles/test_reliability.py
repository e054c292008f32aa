"""`reliable` means that the bound holds."""

import numpy as np
import pandas as pd
import pytest

import wassprop
from tests.jobs.bank import by_account, plain_classes, plain_profile, plain_w2, reloaded
from wassprop.learning.cross_fitting import HELD_OUT, fold_of
from wassprop.profiles.fitting.conformal import Residuals, widening


def paying(levels, each=24, spread=0.3):
    amounts = np.random.default_rng(0).lognormal(np.repeat(levels, each), spread)
    return pd.DataFrame({"account": np.repeat([f"a{n:03}" for n in range(len(levels))], each), "amount": amounts})


def held(result, rows):
    """For each reliable account of these rows, whether its bound holds."""
    table, cuts = by_account(result).query("reliable"), result.record()["cuts"][""]
    truth = {name: plain_profile(plain_classes(amounts, cuts)) for name, amounts in rows.groupby("account").amount}
    return [
        plain_w2(table.profile[name], truth[name]) <= table.error_bound[name] for name in truth if name in table.index
    ]


@pytest.mark.parametrize("seed", range(5))
def test_the_bound_holds_where_each_account_pays_one_size_and_many_errors_tie(seed):
    rows = paying(np.random.default_rng(seed).normal(4, 1.5, 500))
    hidden = rows.account >= "a250"
    result = wassprop.reconstruct(rows.assign(amount=rows.amount.mask(hidden)), graph="none")
    assert np.mean(held(result, rows[hidden])) >= 0.85


def test_a_bound_that_fails_on_the_held_out_accounts_is_widened():
    rows = paying(np.full(400, 4.0), spread=1)
    rows.loc[rows.account == "a399", "amount"] = np.nan
    usual = wassprop.reconstruct(rows, graph="none")
    work = usual.detailed.to_pandas()
    odd = rows.account.isin(work.account[fold_of(work._key_hash.to_numpy(), 0) == HELD_OUT][::3])
    result = wassprop.reconstruct(rows.assign(amount=rows.amount.mask(odd, rows.amount * 3)), graph="none")
    score = result.validation.kinds["blank"]
    assert score.overall.bound_held < 0.8
    assert score.widened > 1.2
    assert by_account(result).error_bound["a399"] > 1.2 * by_account(usual).error_bound["a399"]


@pytest.mark.parametrize(("scale", "widened"), [(0.8, False), (1, False), (1.3, True), (3, True)])
def test_widening_restores_the_coverage_and_leaves_a_sound_bound_alone(scale, widened):
    errors, bounds = scale * (np.arange(400) + 0.5) / 400, np.full(400, 0.9)
    factor = widening(errors, bounds, np.ones(400), 0.9, np.inf)
    assert (factor > 1) == widened
    assert not widened or 0.885 < np.mean(errors <= factor * bounds) <= 0.9


def test_the_bound_holds_among_the_accounts_whose_bound_is_narrow_enough_to_use():
    rng = np.random.default_rng(0)
    hard = rng.random((8000, 1)) < 0.8
    # The easy accounts' errors are smaller, but have the longer tail.
    errors = np.where(hard, rng.uniform(8, 12, hard.shape), rng.exponential(4, hard.shape))[:, 0]
    residuals = Residuals.of(1.0 * hard[:4000], errors[:4000], np.ones(4000))
    for widest, low, high in [(np.inf, 0, 0.85), (11, 0.87, 0.93)]:
        holds = errors[4000:] <= residuals.bounds(0.9, widest)(1.0 * hard[4000:])
        assert low < holds[~hard[4000:, 0]].mean() < high


def test_an_account_beyond_the_range_of_an_attribute_that_amounts_follow_is_marked(tmp_path):
    rng = np.random.default_rng(0)
    turnover = rng.lognormal(0, 1.5, 400)
    rows, names = paying(np.log(turnover) + 4), [f"a{n:03}" for n in range(400)]
    accounts = pd.DataFrame({"account": names, "turnover": turnover, "floor": rng.normal(size=400)})
    accounts.loc[300, "turnover"], accounts.loc[301, "floor"] = 1.3 * turnover[:300].max(), 4.5
    result = wassprop.reconstruct(rows[rows.account < "a300"], accounts=accounts)
    later = reloaded(result, tmp_path, known=False).predict(None, accounts=accounts[300:])
    for table in (by_account(result)[300:], by_account(later)):
        assert table.reason["a300"] == "unlike any observed account"
        assert table.reliable["a301"]
        assert table.reliable.mean() > 0.95
