"""`evaluate --label` from end to end, on planted cases."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

import wassprop
from tests.study.payments import QUICK
from wassprop.errors import WasspropError
from wassprop.reading.staging import PLACE, ROWS
from wassprop.study import detection

OPTIONS = QUICK | {"graph": "knn", "rate": 0.4, "features": "core"}


@pytest.fixture(scope="module")
def planted(payments):
    """One payment in 25 is forty times its size, and a tenth of the rows have no label."""
    rng = np.random.default_rng(0)
    bad, unknown = rng.random(len(payments)) < 0.04, rng.random(len(payments)) < 0.1
    frame = pl.from_arrow(payments).with_columns(pl.col("amount") * pl.Series(np.where(bad, 40, 1)))
    return frame.with_columns(flag=pl.Series(np.where(unknown, np.nan, bad)).fill_nan(None))


@pytest.fixture(scope="module")
def studied(planted):
    fits, fit_and_predict = [], detection.fit_and_predict

    def watched(past, *more):
        tables = fit_and_predict(past, *more)
        fits.append((pl.from_arrow(past.collect(past.rows)), pl.from_arrow(tables[1]["payments"])))
        return tables

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(detection, "fit_and_predict", watched)
        return wassprop.evaluate(planted, label="flag", **OPTIONS), fits


def test_every_fit_sees_no_label_and_no_row_that_it_scores(studied):
    _, fits = studied
    assert [round(past["amount"].is_null().mean(), 1) for past, _ in fits] == [0, 0, 0.4, 0.4]
    for past, scored in fits:
        assert past["time"].max() < scored["time"].min()
        assert past.columns == [*ROWS.names, *PLACE.names]
    assert fits[1][1]["time"].max() < fits[0][1]["time"].min()


def test_chance_is_scored_on_the_later_rows_that_have_a_label(planted, studied):
    result, ((_, scored), *_) = studied
    known = scored.join(planted.with_row_index("row", 1).select("row", "flag"), on="row").drop_nulls("flag")
    row = result.table("detection").row(by_predicate=pl.col("method") == "chance", named=True)
    assert (row["ranked"], row["cases"]) == (len(known), known["flag"].sum())
    assert row["average_precision"] == pytest.approx(average_precision_score(known["flag"], -known["chance"]))
    for rate, alerts, found in result.table("alert_rates").select("alert_rate", "alerts", "found").iter_rows():
        above = known.filter(pl.col("chance") < rate)
        assert (alerts, found) == (len(above), above["flag"].sum())


def test_planted_payments_are_found_but_not_once_their_amounts_are_hidden(studied):
    result, _ = studied
    table, masked = result.table("detection"), result.table("detection_masked")
    assert table["method"].to_list() == ["own-history", "chance", "model", "model+wassprop"]
    assert table["beats_random"].all()
    best = dict(masked.group_by("amounts").agg(pl.col("average_precision").max()).iter_rows())
    assert min(best["visible"], best["history hidden"]) > 0.6 > 0.2 > best["all hidden"]


def test_the_report_gives_the_verdict_and_the_figure(studied, tmp_path):
    result, _ = studied
    result.save(tmp_path)
    assert {"detection.csv", "detection.png"} <= {path.name for path in tmp_path.rglob("*")}
    assert result.verdict.split(". ")[1] in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(check.passed for check in result.checks)


def test_accounts_that_changed_are_found_by_their_label(payments):
    frame, number = pl.from_arrow(payments), pl.col("account").str.slice(1).cast(pl.Int64)
    changed = (number % 5 == 0) & (pl.col("time") > pl.datetime(2024, 4, 1))
    frame = frame.with_columns(pl.col("amount") * pl.when(changed).then(8).otherwise(1))
    accounts = frame.select("account", closed=pl.when(number < 120).then(number % 5 == 0)).unique()
    table = wassprop.evaluate(frame, accounts=accounts, label="closed", **OPTIONS).table("detection")
    assert table.select("ranked", "cases").unique().rows() == [(120, 24)]
    assert 0.6 < table["average_precision"].min() < 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop("time"), "--time"),
        (lambda frame: frame.with_columns(flag=0), "is labeled as a case"),
        (lambda frame: frame.with_columns(pl.col("flag").replace(0, None)), "unknown, not clean"),
    ],
)
def test_labels_that_cannot_be_tested_are_refused(planted, change, message):
    with pytest.raises(WasspropError, match=message):
        wassprop.evaluate(change(planted), label="flag", **OPTIONS)
