"""What the report of `reconstruct` tells the owner of the limits, against pandas."""

import numpy as np
import pandas as pd
import pytest

import wassprop
from tests.report import runs
from wassprop.jobs.volume import volume
from wassprop.reading.opening import open_ledger
from wassprop.report.forecasts import ForecastFindings
from wassprop.report.limits import LimitFindings


def cautions(record):
    return [caution.text for caution in LimitFindings(record).cautions]


def test_the_spread_the_kinds_and_the_highest_limits_are_those_of_the_profiles():
    limits, everyone = runs.record("currencies")["limits"], runs.result("currencies").table.to_pandas()
    main = everyone[everyone.currency == limits["currency"]]
    for name, spread in limits["spread"].items():
        assert list(spread.values()) == pytest.approx(main[name].quantile([0, 0.1, 0.5, 0.9, 1]).tolist())
    assert [row["account"] for row in limits["highest"]] == main.nlargest(10, "p95").account.tolist()
    starts, factor = limits["histogram"]["from"], limits["histogram"]["factor"]
    assert limits["histogram"]["accounts"] == [main.p95.between(low, low * factor, "left").sum() for low in starts]

    conditions = [everyone.n_amounts >= 20, everyone.n_amounts > 0, everyone.n_transactions > 0]
    kinds = everyone.groupby(np.select(conditions, ["established", "short", "blank"], "new"))
    assert {kind: found["accounts"] for kind, found in limits["kinds"].items()} == kinds.p95.count().to_dict()
    for currency, found in limits["currencies"].items():
        assert found["median"] == pytest.approx(everyone.p95[everyone.currency == currency].median())
    assert {row["account"] for row in limits["doubted"]} <= set(everyone.account[~everyone.reliable])


def test_the_spread_of_monthly_limits_leaves_out_dormant_accounts_and_counts_them():
    rows = pd.DataFrame(runs.payments(200, 60))
    left = rows.account.isin([f"a{index}" for index in range(60)])
    days = np.random.default_rng(0).integers(np.where(left, 90, 731))
    result = wassprop.reconstruct(rows.assign(time=np.datetime64("2023-01-01") + days), period="month")
    record, limits = result.record(), result.totals.total_p95
    assert record["limits"]["totals"]["dormant"] == (limits == 0).sum() == 60
    spread = record["limits"]["totals"]["spread"]["total_p95"]
    assert list(spread.values()) == pytest.approx(limits[limits > 0].quantile([0, 0.1, 0.5, 0.9, 1]).tolist())
    assert "It leaves out 60 dormant accounts" in LimitFindings(record).spread.caption


def test_a_month_has_the_visible_amounts_of_the_last_quarter_whatever_came_before_or_strayed():
    days = pd.date_range("2023-01-01", "2023-12-31")
    times = [*days.repeat(np.where(days >= "2023-09-01", 10, 2)), pd.Timestamp("2031-05-05")]
    rows = pd.DataFrame({"account": "a", "time": times, "amount": np.where(np.arange(len(times)) % 2, 2.5, np.nan)})
    with open_ledger(rows) as ledger:
        found = volume(ledger)
    assert (found["first"], found["last"]) == ("2023-01-01", "2023-12-31")
    assert found["monthly"] == pytest.approx(5 * 365.25 / 12)
    assert found["currencies"] == [{"currency": "", "payments": len(rows), "money": rows.amount.sum()}]


def test_the_alerts_to_expect_are_about_those_of_an_ordinary_month(tmp_path):
    rng, count = np.random.default_rng(0), 12_000
    account, day = rng.integers(150, size=count), pd.to_timedelta(rng.integers(152, size=count), "D")
    amount = np.exp(3 + account % 3 + rng.normal(size=count)).round(2)
    rows = pd.DataFrame({"account": account, "time": pd.Timestamp("2024-01-01") + day, "amount": amount})
    result = wassprop.reconstruct(rows[rows.time < "2024-05-01"], graph="none")
    result.save(tmp_path)
    raised = wassprop.load(tmp_path / "model.wassprop").predict(rows[rows.time >= "2024-05-01"], alert_rate=0.02).alerts
    table = ForecastFindings(result.record()).alerts
    assert 0.6 < len(raised) / float(table.rows[-1][table.header.index("0.02")]) < 1.4


def test_without_dates_alerts_are_counted_for_an_input_of_the_same_size():
    table = ForecastFindings(runs.record("noise")).alerts
    assert (table.rows[0][0], table.rows[0][table.header.index("0.01")]) == ("Alerts in such an input", "41")


def test_every_kind_in_the_input_is_set_beside_its_own_history():
    record = runs.record("currencies")
    table = LimitFindings(record).held()
    assert [row[0] for row in table.rows] == [
        "20 amounts or more",
        "1 to 19 amounts",
        "hidden amounts only",
        "no payments",
    ]
    score = record["forecasts"]["limits"]["established"]["percentiles"][3]
    assert str(table.rows[0][table.header.index("Above p99")]) == f"{score['above']:.1%} ({score['own_above']:.1%})"
    # The largest of a few dozen amounts is exceeded far more often than once in a hundred.
    assert score["own_above"] > 0.02 > score["above"]


@pytest.mark.parametrize(
    ("above", "tried", "words"), [(0.12, 400, ["p95 is too low"]), (0.06, 400, []), (0.12, 3, ["hardly known"])]
)
def test_a_limit_that_is_too_low_or_hardly_tried_is_a_caution(above, tried, words):
    record = runs.record("noise")
    score = record["forecasts"]["limits"]["established"]
    score["accounts"], score["percentiles"][2]["above"] = tried, above
    assert [each for each in ("p95 is too low", "hardly known") if each in " ".join(cautions(record))] == words


def test_cautions_come_in_order_of_what_they_touch_and_thin_currencies_make_one():
    record = runs.record("noise")
    thin = {"reason": "too few visible amounts in this currency", "accounts": 1, "n_transactions": 1}
    record |= {"cautions": ["Few.", "Half."], "caution_shares": [0.001, 0.5]}
    record["doubts"] = [thin | {"currency": name} for name in ("AUD", "CHF", "EUR", "PLN", "SEK", "USD")]
    assert cautions(record) == [
        "Half.",
        "6 accounts, with 6 payments, need a second look: too few visible amounts in AUD, CHF, EUR and 3 more.",
        "Few.",
    ]
    # One account comes first if it holds most of the money.
    (hidden,), money = record["hidden_totals"], record["volume"]["currencies"][0]["money"]
    hidden["total"] = 9 * money
    record["doubts"].append(thin | {"reason": "unlike any observed account", "hidden_total": 8 * money})
    assert LimitFindings(record).cautions[0].share == pytest.approx(0.8)
