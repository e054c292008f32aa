"""Models that the first release wrote, against what that release answered."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wassprop
from tests.model.saving import format_of, saved_again

DATA = Path(__file__).parents[1] / "data/format-1"
NAMES = ["log-currencies", "knn", "none", "landmarks-shift", "shares"]
LIMITS = r"^(above_)?p\d"


def predicted(model, name):
    payments = DATA / name / "payments.csv"
    return model.predict(payments if payments.exists() else None, accounts=DATA / name / "accounts.csv")


def assert_alike(found, expected, atol):
    """That release let an unknown account's amounts set its limits, so only those without any can be compared."""
    same = expected.columns.drop(expected.filter(regex=LIMITS).columns)
    pd.testing.assert_frame_equal(found[same], expected[same], rtol=2e-3, atol=atol)
    points, blind = expected.filter(regex=r"^p\d+$").columns, expected.source == "reconstructed"
    np.testing.assert_allclose(found[points][blind], expected[points][blind], rtol=2e-3)


def assert_answers(found, expected):
    assert set(expected.known) == {True, False}
    # Another processor's rounding can move a step of one peer's profile by one quantile.
    np.testing.assert_allclose(np.stack(found.profile), np.stack(expected.profile), atol=0.02)
    np.testing.assert_allclose(np.stack(found.profile).mean(axis=1), np.stack(expected.profile).mean(axis=1), atol=2e-4)
    columns = expected.columns.drop("profile")
    assert_alike(found[columns], expected[columns], atol=1e-4)
    pd.testing.assert_frame_equal(found[found.known][columns], expected[expected.known][columns], check_exact=True)


@pytest.mark.parametrize("name", NAMES)
def test_known_and_unknown_accounts_get_the_answers_of_that_release(name):
    found = predicted(wassprop.load(DATA / name / "model.wassprop"), name).table.to_pandas()
    assert_answers(found, pd.read_parquet(DATA / name / "answers.parquet"))


def test_the_learned_graph_in_both_forms_gives_the_answers_of_that_release():
    expected = pd.read_csv(DATA / "learned/answers.csv")
    table = predicted(wassprop.load(DATA / "learned/model.wassprop"), "learned").table.to_pandas()
    found = table.assign(profile_mean=np.stack(table.profile).mean(axis=1, dtype=float))[expected.columns]
    assert set(expected.source) >= {"observed", "blended", "reconstructed"}
    assert_alike(found, expected, atol=1e-3)
    assert table.filter(regex=LIMITS).notna().all(axis=None)


@pytest.mark.parametrize("name", NAMES)
def test_stored_answers_are_explained_by_the_same_peers_and_add_up(name):
    model = wassprop.load(DATA / name / "model.wassprop")
    for account, expected in pd.read_parquet(DATA / name / "peers.parquet").groupby("explained"):
        why = model.explain(account)
        peers = why.peers.to_pandas()
        weights = peers.groupby("account").weight.sum().sub(expected.groupby("account").weight.sum(), fill_value=0)
        np.testing.assert_allclose(weights, 0, atol=1e-4)
        own = why.own_weight and why.own_weight * why.derivation.own_profile
        lent = peers.weight.to_numpy() @ np.stack(peers.profile) + why.adjustment
        np.testing.assert_allclose(own + (1 - why.own_weight) * lent, why.answer["profile"], atol=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_an_upgraded_model_is_saved_in_the_current_format_and_answers_alike(name, tmp_path):
    model = wassprop.load(DATA / name / "model.wassprop")
    first = predicted(model, name)
    assert predicted(saved_again(model, tmp_path), name).table.equals(first.table)
    first.save(tmp_path / "prediction")
    file = tmp_path / "prediction" / first.model_file
    assert format_of(file) == 3
    again = replace(model.stored, model=wassprop.load(file).stored.model)
    assert predicted(type(model)(again), name).table.equals(first.table)


def test_an_old_model_says_what_a_refit_would_add():
    model = wassprop.load(DATA / "knn/model.wassprop")
    prediction = predicted(model, "knn")
    assert any("Run reconstruct again" in note for note in prediction.record()["notes"])
    for asked in (lambda: prediction.payments, lambda: prediction.alerts, lambda: model.forecast("a0000")):
        with pytest.raises(wassprop.WasspropError, match="Run reconstruct again"):
            asked()
