"""What the report of `predict` says, against its own tables."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import wassprop
from tests.report import runs
from wassprop.cli import closing
from wassprop.report.prediction import prediction_page
from wassprop.report.scoring import Scoring


def test_each_account_is_reviewed_once_in_the_order_of_its_first_alert():
    alerts, review = runs.prediction("currencies").alerts.to_pandas(), runs.scored("currencies")["review"]
    accounts = alerts.groupby(["account", "currency"], sort=False)
    assert review["accounts"] == len(accounts) > len(review["cases"])
    firsts = [case["told"][0]["rank"] for case in review["cases"]]
    assert firsts == sorted(set(firsts))
    assert firsts[:7] == accounts["rank"].min().tolist()[:7]
    for case in review["cases"]:
        own = accounts.get_group((case["account"], case["currency"]))
        assert case["alerts"] == len(own)
        assert case["told"][0]["reason"] == own.reason.iloc[0]
        assert sorted([alert["rank"] for alert in case["told"]] + case["others"]) == own["rank"].tolist()
    assert review["excess"] == pytest.approx(alerts.dropna(subset="row").groupby("currency").excess.sum().to_dict())


def test_much_money_is_reviewed_although_many_small_alerts_are_rarer(tmp_path):
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=40)
    rows = pd.DataFrame([(f"a{n}", day, 10.0, f"shop {n}") for n in range(40) for day in days])
    rows.columns = ["account", "time", "amount", "counterparty"]
    rows["amount"] *= np.where(rows.account == "a0", rng.lognormal(5, 1, len(rows)), 1)
    wassprop.reconstruct(rows, graph="none").save(tmp_path)
    later = rows.drop_duplicates("account").assign(time=pd.Timestamp("2024-02-12"))
    later["amount"] = np.where(later.account == "a0", 40_000.0, 900)
    prediction = wassprop.load(tmp_path / "model.wassprop").predict(later, alert_rate=0.05)
    assert prediction.alerts.set_index("account")["rank"]["a0"] > 10
    assert prediction.record()["review"]["cases"][-1]["account"] == "a0"
    assert "a0, row 1: 40,000 to shop 0" in " ".join(closing.alerts(prediction.record()))


def test_a_picture_holds_the_accounts_own_payments_before_and_now():
    truth, shown = runs.bank().truth.to_pandas(), runs.bank().transactions.to_pandas()
    rows = pd.concat([shown[shown.Timestamp < "2024-03-04"], truth[truth.Timestamp >= "2024-03-04"]])
    rows = rows.dropna(subset="Amount Paid").copy()
    rows["key"] = rows["From Bank"] + "/" + rows["Account"]
    cases = [case for case in runs.scored("currencies")["review"]["cases"] if case["payments"]]
    assert len(cases) > 5
    for case in cases:
        own = rows[(rows.key == case["account"]) & (rows["Payment Currency"] == case["currency"])]
        drawn = [time for kind in ("other", "same") for time in case["payments"][kind]["time"]]
        assert set(pd.to_datetime(drawn)) <= set(own.Timestamp)
        assert len(drawn) == len(own) or len(drawn) >= 80
        assert case["earlier"] == (own.Timestamp < "2024-03-04").sum()


def test_an_alert_for_a_total_alone_shows_the_earlier_totals(tmp_path):
    days = pd.date_range("2024-01-01", periods=70)
    rows = pd.DataFrame([(f"a{n}", day, 10.0 + (n + day.day) % 5) for n in range(40) for day in days])
    rows.columns = ["account", "time", "amount"]
    wassprop.reconstruct(rows, period="week", graph="none").save(tmp_path)
    burst = pd.DataFrame({"account": "a1", "time": pd.Timestamp("2024-03-12"), "amount": [11.0] * 60})
    record = wassprop.load(tmp_path / "model.wassprop").predict(burst).record()
    (case,) = record["review"]["cases"]
    weeks = rows[rows.account == "a1"].resample("W", on="time").amount.sum()
    assert (case["totals"]["total"], case["totals"]["alert"]) == ([*weeks, 660], [False] * 10 + [True])
    assert "Total in each week" in runs.text(prediction_page(record))


def test_totals_over_their_limits_and_changed_accounts_are_counted_as_in_the_tables():
    prediction, record = runs.prediction("currencies"), runs.scored("currencies")
    over = prediction.totals.to_pandas().query("total > total_p95")
    assert record["totals_above"]["above"] == len(over) > 10
    assert [row["chance"] for row in record["totals_above"]["top"]] == over.chance.nsmallest(10).tolist()
    ranked = prediction.table.to_pandas().query("n_amounts >= 3").nlargest(len(record["changes"]), "change_rank")
    assert {row["account"] for row in record["changes"]} == set(ranked.account)


def test_the_page_stays_small_and_no_plotting_library_is_loaded():
    assert len(prediction_page(runs.scored("currencies"))) < 100_000
    jobs = "import sys, wassprop.jobs.predict, wassprop.jobs.reconstruct, wassprop.cli.closing"
    jobs += ", wassprop.report.explanation, wassprop.report.comparables"
    subprocess.run([sys.executable, "-c", f"{jobs}; assert 'matplotlib' not in sys.modules"], check=True)


def cautions(payments, above, known):
    counts = {"payments": payments, "above": above, "expected": payments / 20}
    record = runs.scored("tiny") | {"known": known, "above": {"p95": counts}}
    return " ".join(caution.text for caution in Scoring(record).cautions)


@pytest.mark.parametrize(
    ("payments", "above", "named"), [(2000, 165, True), (10**6, 55_000, False), (20, 3, False), (0, 0, False)]
)
def test_a_later_excess_is_a_caution_if_it_matters_and_is_beyond_chance(payments, above, named):
    assert ("more often than expected: p95" in cautions(payments, above, 4)) == named


def test_mostly_unknown_accounts_are_a_caution_about_their_keys():
    assert "keys are spelled" in cautions(100, 5, 0)
    assert "keys are spelled" not in cautions(100, 5, 4) + cautions(0, 0, 0)
