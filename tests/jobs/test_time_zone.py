"""Later payments are read by the clock, and the rules, of the fit."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest

import wassprop


def payments(*times):
    accounts = [f"K{number % 5}" for number in range(len(times))]
    amounts = np.random.default_rng(0).lognormal(3, 1, len(times))
    return pa.table({"account": accounts, "merchant": ["shop"] * len(times), "time": times, "amount": amounts})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    times = [f"2024-05-{day:02}T{hour:02}:30:00Z" for day in range(1, 29) for hour in range(0, 24, 4)]
    wassprop.reconstruct(payments(*times), time_zone="Europe/London").save(folder)
    return wassprop.load(folder / "model.wassprop")


@pytest.mark.parametrize("time", ["2024-06-30T23:30:00Z", "2024-06-30 23:30:00", "2024-07-01T08:30:00+09:00"])
def test_predict_and_forecast_take_the_zone_of_the_fit(model, time):
    expected = datetime(2024, 7, 1, 0, 30)
    assert model.predict(payments(time)).payments["time"].to_pylist() == [expected]
    assert model.forecast("K0", time=time)["time"] == expected


def test_forecast_takes_null_for_an_empty_cell(model):
    assert model.forecast("K0", counterparty="NULL") == model.forecast("K0")


def test_a_model_scores_an_export_that_only_says_that_it_has_no_rows(model, tmp_path):
    (tmp_path / "july.csv").write_text("Spending report\nNo records were found\n")
    assert model.predict(tmp_path / "july.csv").record()["reconciliation"]["read"] == 0
