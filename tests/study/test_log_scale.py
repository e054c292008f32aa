"""A study on the log scale, against plain arithmetic on each account's amounts."""

import itertools
import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import wasserstein_distance
from typer.testing import CliRunner

import wassprop
from tests.study.payments import QUICK
from wassprop.cli.app import app
from wassprop.study.noise import log_noise_floor
from wassprop.transport.amounts import Amounts

LEVELS = (np.arange(128) + 0.5) / 128
METHODS = ["global-probability", "one-step", "euclidean-harmonic", "iterative", "w2-harmonic"]


def profile(amounts):
    return np.quantile(np.log(amounts), LEVELS, method="inverted_cdf")


def distance(a, b):
    return np.sqrt(np.mean((a - b) ** 2, axis=-1))


@pytest.fixture(scope="module")
def frame(payments):
    return pl.from_arrow(payments)


@pytest.fixture(scope="module")
def result(frame):
    choices = {"scale": "log", "graph": ["learned", "knn"], "method": METHODS, "replications": 1, "sample_size": "all"}
    return wassprop.evaluate(frame, **QUICK | choices, backtest=True, backtest_dates=1, min_amounts=10)


def test_errors_are_distances_between_quantile_functions_of_log_amounts(frame, result):
    truth = np.array([profile(frame.filter(account=key)["amount"]) for key in result.sample["account"]])
    hidden, weights = result.study.masks[0].hidden, result.study.drawn_graphs["knn"].toarray()
    laplacian = np.diag(weights.sum(axis=1)) - weights
    harmonic = np.linalg.solve(laplacian[hidden][:, hidden], weights[hidden][:, ~hidden])
    values = truth[~hidden].ravel()

    def mixture(peers):
        return np.quantile(values, LEVELS, method="inverted_cdf", weights=np.repeat(peers.clip(0), 128))

    rounding = np.ptp(values) / 255 / 2
    expected = {
        "global-barycenter": (truth[~hidden].mean(axis=0), 1e-9),
        "w2-harmonic": (harmonic @ truth[~hidden], 1e-6),
        "global-probability": (mixture(np.ones((~hidden).sum())), rounding),
        "euclidean-harmonic": (np.array([mixture(peers) for peers in harmonic]), rounding),
        # Rounded barycenters of all neighbors, repeated, approach the harmonic solution.
        "iterative": (harmonic @ truth[~hidden], 4 * rounding),
    }
    for method, (predicted, tolerance) in expected.items():
        errors = result.errors.filter(method=method)["w2"].to_numpy()
        np.testing.assert_allclose(errors, distance(predicted, truth[hidden]), atol=tolerance, err_msg=method)


def test_the_model_is_scored_in_logs_and_no_method_reads_a_hidden_amount(result):
    learned = result.summary.filter(method="learned").row(0, named=True)
    # Accounts' levels scatter by 0.6 in logs around what their counterparties tell.
    assert 0.4 < learned["w2"] < 0.8
    assert learned["w2_gain"] > 0.3
    assert result.table("audit")["changed"].sum() == 0


def test_the_backtest_and_its_drift_are_in_logs(frame, result):
    (drift,) = result.study.backtest.drift
    past, future = frame.filter(pl.col("time") <= drift["date"]), frame.filter(pl.col("time") > drift["date"])
    assert drift["w1_from_start"] == pytest.approx(wasserstein_distance(past["amount"].log(), future["amount"].log()))
    pairs = [[part.filter(account=key)["amount"] for part in (past, future)] for key in frame["account"].unique()]
    errors = [distance(profile(own), profile(paid)) for own, paid in pairs if len(own) >= 10 and len(paid) >= 5]
    scores = dict(result.table("backtest").filter(accounts_were="observed").select("method", "w2").rows())
    assert scores["own-history"] == pytest.approx(np.mean(errors))
    assert scores["wassprop"] == pytest.approx(np.mean(errors), rel=0.2)


def test_the_noise_floor_is_the_mean_over_every_possible_resample():
    paid = [1.0, 3.0, 20.0]
    exact = np.mean([distance(profile(drawn), profile(paid)) for drawn in itertools.product(paid, repeat=3)])
    amounts = Amounts.of(np.repeat(np.arange(300), 3), np.tile(paid, 300) * np.repeat(np.arange(1, 301), 3), 300)
    assert log_noise_floor(amounts, 0)["w2"].mean() == pytest.approx(exact, rel=0.02)


def test_the_command_says_that_errors_are_in_logs_and_records_the_scale(frame, tmp_path):
    frame.write_parquet(path := tmp_path / "payments.parquet")
    options = "--scale log --protocol cosine --sample-size 40 --replications 1 --rate 0.2 --graph knn"
    run = CliRunner().invoke(app, ["evaluate", str(path), "-o", str(tmp_path / "out"), *options.split()])
    assert "13 of 13 checks passed" in run.output
    for text in (" ".join(run.output.split()), (tmp_path / "out/report.html").read_text(encoding="utf-8")):
        assert "in log amounts" in text
        assert "in classes" not in text
    assert json.loads((tmp_path / "out/analysis_config.json").read_bytes())["scale"] == "log"
