"""A model of format 2 keeps its stored answers, and forecasts, alerts and gives totals no worse than its release."""

import io
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_poisson_deviance

import wassprop
from tests.model.saving import format_of, saved_again, tables_of
from wassprop.model.reconstruction import relearn

DATA = Path(__file__).parents[1] / "data/format-2"
NAMES = ["totals-and-groups", "pooled-attributes"]
LEVELS = {"p50": 0.5, "p85": 0.85, "p95": 0.95, "p99": 0.99}
# Which of several equally near payments are compared is a draw, and these files have only a few hundred rows.
NOISE = 1.02


def opened(name):
    return wassprop.load(DATA / name / "model.wassprop")


def predicted(model, name, **options):
    return model.predict(DATA / name / "payments.parquet", accounts=DATA / name / "accounts.parquet", **options)


@cache
def prediction(name):
    return predicted(opened(name), name, alert_rate=0.02)


def both(name, table):
    """Today's table, and that of the release."""
    return getattr(prediction(name), table).to_pandas(), pd.read_parquet(DATA / name / f"expected-{table}.parquet")


def loss(table, truth="amount", prefix=""):
    rows, levels = table.dropna(subset=truth), np.array(list(LEVELS.values()))
    excess = np.log1p(rows[[truth]].to_numpy(float)) - np.log1p(rows[[prefix + name for name in LEVELS]].to_numpy())
    return np.maximum(levels * excess, (levels - 1) * excess).mean()


def deviance(table, truth):
    """The Poisson deviance, which the true mean makes least."""
    rows = table.dropna(subset=truth)
    return mean_poisson_deviance(rows[truth], rows[f"expected_{truth}"])


@pytest.mark.parametrize("name", NAMES)
def test_every_stored_answer_and_payment_is_read_unchanged(name):
    tables = tables_of(opened(name))
    members = {"answers": "profiles", "history": "history"} | ({"groups": "profiles_by"} if "groups" in name else {})
    with zipfile.ZipFile(DATA / name / "model.wassprop") as archive:
        for member, table in members.items():
            expected = pd.read_parquet(io.BytesIO(archive.read(f"known/{member}.parquet")))
            # These describe the input of the fit, and no release has read them back.
            expected = expected.drop(columns=expected.filter(regex="^(key_hash|file|row|hidden_total.*)$").columns)
            pd.testing.assert_frame_equal(tables[table].to_pandas()[expected.columns], expected, check_exact=True)


@pytest.mark.parametrize("name", NAMES)
def test_known_accounts_keep_their_answers_and_unknown_ones_get_the_profiles_of_that_release(name):
    found, expected = both(name, "profiles")
    assert set(expected.known) == {True, False}
    stored = expected.columns.drop(expected.filter(regex="^(hidden_total|change)").columns)
    pd.testing.assert_frame_equal(found[found.known][stored], expected[expected.known][stored], check_exact=True)
    # Another processor's rounding can move a step of a profile by one quantile.
    np.testing.assert_allclose(np.stack(found.profile), np.stack(expected.profile), atol=0.05)
    same = expected.filter(regex="^(share_|source|reliable|error_bound)").columns
    pd.testing.assert_frame_equal(found[same], expected[same], rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_forecasts_and_limits_are_no_worse_than_those_of_that_release(name):
    found, expected = both(name, "payments")
    same = expected.columns.drop([*LEVELS, "expected", "chance"])
    pd.testing.assert_frame_equal(found[same], expected[same])
    assert found[[*LEVELS, "expected"]].notna().all(axis=None)
    assert loss(found) <= NOISE * loss(expected)
    limits = [found[same].merge(table, on=["account", "currency"]) for table in both(name, "profiles")]
    assert loss(limits[0]) <= NOISE * loss(limits[1])
    first = found.dropna().iloc[0]
    why = prediction(name).explain(first["account"], row=int(first["row"])).comparables.to_pandas()
    assert (why.weight + why["repeat"]).sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_alerts_are_about_as_many_and_include_what_that_release_found_clearly_unlikely(name):
    released, alerted = both(name, "payments")[1], set(prediction(name).alerts["row"].drop_null().to_pylist())
    assert alerted
    assert set(released.row[released.chance < 0.01]) <= alerted <= set(released.row[released.chance < 0.04])


def test_totals_are_no_worse_than_those_of_that_release():
    found, expected = both("totals-and-groups", "totals")
    same = ["account", "currency", "period", "total", "count", "complete", "reliable"]
    pd.testing.assert_frame_equal(found[same], expected[same])
    for truth in ("total", "count"):
        assert loss(found, truth, f"{truth}_") <= 1.002 * loss(expected, truth, f"{truth}_")
        assert deviance(found, truth) <= 1.002 * deviance(expected, truth)


@pytest.mark.parametrize("name", NAMES)
def test_an_upgraded_model_is_saved_in_the_current_format_and_answers_alike(name, tmp_path):
    first, again = prediction(name), saved_again(opened(name), tmp_path)
    assert len(tables_of(again)["history"])
    second = predicted(again, name, alert_rate=0.02)
    for table in ("profiles", "payments", "alerts", *(["totals", "profiles_by"] if "groups" in name else [])):
        assert getattr(second, table).equals(getattr(first, table))
    first.save(tmp_path / "prediction")
    assert format_of(tmp_path / "prediction" / first.model_file) == 3


def test_an_explanation_says_so_where_it_does_not_rebuild_the_saved_forecast():
    name = "totals-and-groups"
    rows = prediction(name).payments.to_pandas().query("reliable").head(40)
    saved = DATA / name / "expected-payments.parquet"
    old = [opened(name).explain_payment(saved, row.account, row.row) for row in rows[::5].itertuples()]
    assert any("earlier version" in "".join(each.reasons.cautions) for each in old)
    assert all(prediction(name).explain(row.account, row=row.row).derivation.exact for row in rows.itertuples())


def test_weights_are_learned_again_from_a_state_without_attributes():
    stored = opened("totals-and-groups").stored
    model = relearn(stored.state, stored.model.settings)[0]
    assert model.forecaster.payments.measured
    assert not model.layout.attributes
