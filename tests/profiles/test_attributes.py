"""Many attributes: the telling ones are read one by one, and all through a pool."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

import wassprop
from wassprop.history.accounts import Accounts
from wassprop.learning.cross_fitting import FOLDS, NO_FOLD
from wassprop.profiles.features import screening
from wassprop.profiles.features.attributes import PoolEncoder, encode_attributes, fit_attributes
from wassprop.transport.scale import Scale

N, WIDTH = 2000, 110
FOLD, EVERYONE = np.arange(N) % FOLDS, np.ones(N, dtype=bool)


def columns_of(values, text):
    return {f"attribute_{at}": (2 * x).round().astype(str) if text else x for at, x in enumerate(values.T)}


def fitted(values, targets, *, text=False):
    table = pa.table(columns_of(values, text))
    accounts = Accounts(Scale.of_classes(2), table, pa.table({}), np.zeros(len(values), dtype=np.intp))
    encoders = fit_attributes(accounts, FOLD, EVERYONE, EVERYONE, targets[:, None])
    return encoders, encode_attributes(encoders[-1:], accounts, FOLD).values[:, 0]


def test_each_folds_slopes_are_the_ridge_solution_on_the_other_folds(monkeypatch):
    monkeypatch.setattr(screening, "_PENALTIES", [7.0])
    rng = np.random.default_rng(0)
    x, y = rng.choice([-1.0, 1.0], size=(N, 5)), rng.normal(size=(N, 2))
    slopes, intercepts = screening.cross_fitted_ridge(sparse.csr_array(x.astype(np.float32)), y, FOLD)
    for fold in range(NO_FOLD + 1):
        seen = (x - x.mean(axis=0))[fold != FOLD]
        expected = np.linalg.solve(seen.T @ seen + 7 * np.eye(5), seen.T @ y[fold != FOLD])
        np.testing.assert_allclose(slopes[:, fold], expected, atol=1e-4)
        np.testing.assert_allclose(intercepts[fold], -x.mean(axis=0) @ expected, atol=1e-5)


@pytest.mark.parametrize("text", [False, True])
def test_only_telling_attributes_are_read_one_by_one(text):
    values = np.random.default_rng(0).normal(size=(N, WIDTH))
    (*single, pool), _ = fitted(values, values[:, 3] + values[:, 70] ** 2, text=text)
    assert {"attribute_3", "attribute_70"} <= {item.column for item in single}
    assert len(single) <= 4
    assert isinstance(pool, PoolEncoder)


@pytest.mark.parametrize(("text", "least"), [(False, 0.95), (True, 0.65)])
def test_the_pool_finds_what_no_single_attribute_shows(text, least):
    values = np.random.default_rng(0).normal(size=(N, WIDTH))
    _, pooled = fitted(values, targets := values.mean(axis=1), text=text)
    assert np.corrcoef(pooled, targets)[0, 1] > least


@pytest.mark.parametrize("text", [False, True])
def test_the_pool_finds_nothing_in_noise(text):
    rng = np.random.default_rng(0)
    _, pooled = fitted(rng.normal(size=(N, WIDTH)), targets := rng.normal(size=N), text=text)
    assert abs(np.corrcoef(pooled, targets)[0, 1]) < 0.1


def test_attributes_and_amounts_that_never_vary_leave_the_pool_at_zero():
    np.testing.assert_array_equal(fitted(np.ones((N, WIDTH)), np.ones(N))[1], 0)


def test_a_saved_model_places_new_accounts_by_many_weak_attributes(tmp_path):
    rng, keys = np.random.default_rng(0), np.array([f"a{number:03}" for number in range(400)])
    level = rng.normal(size=len(keys))
    values, owner = level[:, None] + 3 * rng.normal(size=(len(keys), WIDTH)), np.repeat(np.arange(300), 20)
    accounts = pa.table({"account": keys} | columns_of(values, False) | columns_of(values[:, :10], True))
    payments = pa.table({"account": keys[owner], "amount": np.exp(level[owner] + rng.normal(0, 0.5, len(owner)))})
    wassprop.reconstruct(payments, accounts=accounts[:350]).save(tmp_path)
    profiles = wassprop.load(tmp_path / "model.wassprop").predict(accounts=accounts[350:]).profiles
    assert np.corrcoef(np.log(profiles["p50"].to_numpy()), level[350:])[0, 1] > 0.8
