"""Forecasts of single payments, through the jobs: hidden amounts, alerts, changes and explanations."""

import json
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.special import expit

import wassprop
from tests.jobs.bank import BANK, LARGE, MIXED, PERCENTILES, by_account, fitted, make_bank, reloaded
from tests.payments.cards import coded
from wassprop import WasspropError
from wassprop.review.alert_reasons import alert_reasons
from wassprop.spelling import money

FORECAST = [*PERCENTILES, "expected"]
# The same accounts, paying as they did, three months on.
LATER = BANK.truth.sample(900, random_state=0, ignore_index=True).assign(
    time=lambda rows: rows.time + pd.Timedelta(days=91),
    amount=lambda rows: rows.groupby("account").amount.transform(lambda own: own.sample(frac=1, random_state=0).values),
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return reloaded(fitted(), tmp_path_factory.mktemp("model"))


def in_order(result):
    return result.payments.sort_values("row", ignore_index=True)


def test_every_hidden_row_and_no_other_gets_a_forecast_under_its_own_number():
    payments, hidden = in_order(fitted()), BANK.transactions[BANK.transactions.amount.isna()]
    assert payments.row.tolist() == list(hidden.index + 1)
    roles = hidden.rename(columns={"terminal": "context_1"}).reset_index(drop=True)
    pd.testing.assert_frame_equal(payments[roles.columns], roles, check_dtype=False)
    assert payments.chance.isna().all()
    assert (np.diff(payments[list(PERCENTILES)]) >= 0).all()


def test_hidden_totals_add_up_and_their_intervals_hold():
    result = fitted("LARGE", segment="trade")
    table, blank = by_account(result), LARGE.of_kind("blank")
    np.testing.assert_allclose(table.hidden_total[blank], result.payments.groupby("account").expected.sum(), rtol=1e-4)
    assert not table.hidden_total_high.drop(blank).any()
    truth = LARGE.truth.groupby("account").amount.sum()[blank]
    assert 0.85 < truth.between(table.hidden_total_low[blank], table.hidden_total_high[blank]).mean() < 0.96

    whole, *segments = result.record()["hidden_totals"]
    by_trade = truth.groupby(LARGE.accounts.set_index("account").trade).sum()
    assert whole["total"] == pytest.approx(table.hidden_total.sum(), rel=1e-4)
    assert whole["low"] < truth.sum() < whole["high"]
    assert {part["segment"] for part in segments} == set(by_trade.index)
    assert all(part["low"] < by_trade[part["segment"]] < part["high"] and not part["unseen"] for part in segments)


def test_a_segment_without_any_amount_is_named_and_gets_a_wider_interval():
    rows = BANK.truth.merge(BANK.accounts[["account", "trade"]])
    hidden = (rows.trade == "mason") | rows.account.isin(BANK.of_kind("blank"))
    result = wassprop.reconstruct(rows.assign(amount=rows.amount.mask(hidden)), segment="trade", graph="none")
    parts = {part["segment"]: part for part in result.record()["hidden_totals"]}
    assert [name for name, part in parts.items() if part["unseen"]] == ["mason"]
    assert parts["mason"]["high"] / parts["mason"]["low"] > 2.5
    assert "No amount is visible in segment" in result._repr_html_()


def test_a_total_of_amounts_that_are_hidden_for_their_size_is_in_doubt():
    amounts = LARGE.truth.amount
    result = wassprop.reconstruct(
        LARGE.truth.assign(amount=amounts.mask(amounts > amounts.quantile(0.8))), graph="none"
    )
    (whole,) = result.record()["hidden_totals"]
    assert whole["unlike"] > 0.9 * whole["accounts"]
    assert whole["high"] / whole["low"] > 2.5
    assert "even beyond the interval" in result._repr_html_()


def test_no_amount_of_a_scored_file_moves_any_forecast(model):
    rows = pd.concat([LATER, LATER[:200], make_bank(10, seed=8, prefix="b").truth], ignore_index=True)
    anything = rows.amount * 10 ** np.random.default_rng(0).uniform(-2, 4, len(rows))
    first, *others = (in_order(model.predict(rows.assign(amount=amount))) for amount in (rows.amount, anything, np.nan))
    assert len(first) == len(rows)
    for other in others:
        pd.testing.assert_frame_equal(other[[*FORECAST, "reliable"]], first[[*FORECAST, "reliable"]], check_exact=True)


def test_alerts_are_the_rows_under_the_rate_with_the_least_likely_first(model):
    rows = LATER.assign(amount=LATER.amount.mask(LATER.index % 100 == 0, LATER.amount * 300))
    few, many = (model.predict(rows, alert_rate=rate) for rate in (0.005, 0.2))
    pd.testing.assert_frame_equal(few.payments, many.payments)
    for prediction, rate in ((few, 0.005), (many, 0.2)):
        alerts = prediction.alerts
        assert set(alerts.row) == set(prediction.payments.row[prediction.payments.chance < rate])
        assert alerts.chance.is_monotonic_increasing
        assert alerts["rank"].tolist() == list(range(1, len(alerts) + 1))
        np.testing.assert_allclose(alerts.excess, alerts.amount - alerts.limit, rtol=1e-5)
        assert (alerts.usual <= alerts.limit).all()
    assert set(few.alerts.row[:9]) == set(range(1, 901, 100))


@pytest.mark.parametrize("role", ["counterparty", "channel"])
def test_a_gap_that_the_model_never_saw_is_forecast_as_well_as_by_the_accounts_limits(role, tmp_path):
    rows = wassprop.simulate(1500, start="2024-01-01", days=200, currencies=1).transactions.to_pandas()
    past, later = rows[rows.Timestamp < "2024-06-15"], rows[rows.Timestamp >= "2024-06-15"]
    column = {"counterparty": "Account.1", "channel": "Payment Format"}[role]
    found = reloaded(wassprop.reconstruct(past), tmp_path).predict(later.assign(**{column: None}))
    limits = found.payments[["account"]].merge(found.profiles, how="left")
    levels = np.array([0.5, 0.85, 0.95, 0.99])
    gaps = [
        np.log(found.payments[["amount"]].values / each[list(PERCENTILES)].values) for each in (found.payments, limits)
    ]
    ours, theirs = ((gap * (levels - (gap < 0))).mean() for gap in gaps)
    assert ours < theirs
    assert 0.02 < (gaps[0][:, 2] > 0).mean() < 0.09


def test_small_money_is_left_off_the_list_and_still_counted(model):
    every = model.predict(LATER, alert_rate=0.2).alerts
    least = float(every.excess.median())
    prediction = model.predict(LATER, alert_rate=0.2, min_excess=least)
    assert prediction.alerts.row.tolist() == every.row[every.excess >= least].tolist()
    assert prediction.alerts["rank"].tolist() == list(range(1, len(prediction.alerts) + 1))
    counts = prediction.record()["alerts"]
    assert (counts["raised"], counts["listed"]) == (len(every), len(prediction.alerts))
    assert f"Not listed: {len(every) - len(prediction.alerts)} alerts" in prediction._repr_html_()


def test_a_reason_says_what_the_account_has_paid_before_and_what_is_charged_twice(model):
    rows = pd.concat([LATER, LATER[:100]], ignore_index=True)
    alerts, past = model.predict(rows, alert_rate=0.3).alerts, BANK.transactions.dropna(subset="amount")
    for alert in alerts.itertuples():
        own = past[past.account == alert.account]
        as_large = ((own.counterparty == alert.counterparty) & (own.amount >= alert.amount)).sum()
        assert (f"there before ({as_large} payment" in alert.reason) == (as_large > 0)
        assert ("Its largest earlier" in alert.reason) == (len(own) >= 3 and alert.amount > own.amount.max())
    twice = alerts.assign(day=alerts.time.dt.date).duplicated(["account", "counterparty", "day", "amount"], keep=False)
    assert alerts.reason.str.contains("times that day").tolist() == twice.tolist()
    assert all(alerts.reason.str.contains(words).any() for words in ("there before", "Its largest", "that day"))


@pytest.fixture(scope="module")
def subscriber(tmp_path_factory):
    months = pd.date_range("2021-09-01", periods=31, freq="MS").as_unit("us")
    habit = pd.DataFrame(
        {"account": "a0000", "counterparty": "ACME", "channel": "card", "amount": 9.99, "time": months}
    )
    rows = pd.concat([BANK.transactions.drop(columns="terminal"), habit])
    return reloaded(wassprop.reconstruct(rows, graph="none"), tmp_path_factory.mktemp("model"))


def test_a_small_rise_of_a_subscription_is_no_alert_and_a_leap_is_told_in_words(subscriber):
    rows = pd.DataFrame({"account": "a0000", "counterparty": "ACME", "channel": "card", "amount": [9.99, 10.99, 2400]})
    prediction = subscriber.predict(rows.assign(time=pd.to_datetime(["2024-04-01", "2024-05-01", "2024-06-01"])))
    assert in_order(prediction).p50.tolist() == [9.99] * 3
    (reason,) = prediction.alerts.reason
    assert reason.startswith("2,400 to ACME is 240 times this account's usual 9.99 there (the median of 31 payments). ")
    largest = BANK.transactions.query("account == 'a0000'").amount.max()
    assert reason.endswith(f" would be as large. Its largest earlier payment was {money(largest)}.")


def test_a_slight_rise_is_just_over_the_usual_amount(subscriber):
    rows = pd.DataFrame({"account": ["a0000"], "counterparty": "ACME", "channel": "card", "amount": 10.05})
    (reason,) = subscriber.predict(rows, alert_rate=0.4).alerts.reason
    assert reason.startswith("10.05 to ACME is just over this account's usual 9.99 there")


def test_what_others_pay_there_is_cited_only_for_a_payment_well_above_it():
    def paid(account, counterparty, amounts):
        alike = {"channel": "card", "time": pd.Timestamp("2024-01-01")}
        return coded({"account": account, "counterparty": counterparty, "amount": amounts} | alike)

    earlier = paid("a", "kiosk", [3.0, 4.0, 5.0]), paid("b", "shop", [19.8] * 5)
    largest, forecast = np.array([5.0]), tuple(np.full((2, 3), [3, 19.8, 1e-4]).T)
    usual, _ = alert_reasons(paid("a", "shop", [20.0, 99.0]), *earlier, largest, forecast, channeled=True)
    assert usual.tolist() == [4, 19.8]


def test_control_codes_are_spelled_out_in_reasons_and_on_pages(subscriber):
    name = "<b>\x1b[2J\u202eshop"
    prediction = subscriber.predict(pd.DataFrame({"account": ["a0000"], "counterparty": name, "amount": 1e7}))
    assert prediction.alerts.counterparty.tolist() == [name]
    for text in (prediction.alerts.reason[0], prediction.explain("a0000", row=1).reasons.page()):
        assert r"\x1b[2J\u202eshop" in text
        assert not {"\x1b", "\u202e"} & set(text)


def test_changed_accounts_rank_on_top_and_one_odd_payment_counts_for_less(model):
    counts = LATER.account.value_counts()
    up, down, once = counts.index[0], counts.index[1], counts.index[counts == 1][0]
    rows = LATER.assign(amount=LATER.amount * LATER.account.map({up: 8, down: 1 / 8, once: 8}).fillna(1))
    before, table = by_account(model.predict(LATER)), by_account(model.predict(rows))
    assert set(table.change_rank.nlargest(2).index) == {up, down}
    np.testing.assert_allclose((table.change - before.change)[[up, down, once]], np.log([8, 1 / 8, 8]), rtol=1e-6)
    assert table.change_rank.between(0, 100).all()


@pytest.mark.parametrize("account", [BANK.of_kind(kind)[0] for kind in ("complete", "blank", "new")] + ["stranger"])
def test_one_payment_from_plain_values_agrees_with_predict(model, account):
    payment = {
        "account": account,
        "counterparty": "shop 3",
        "channel": "card",
        "time": datetime(2024, 4, 2, 9),
        "amount": 120.0,
    }
    (expected,) = model.predict(pd.DataFrame([payment | {"terminal": "north"}])).payments.to_dict("records")
    found = model.forecast(**payment, context={"terminal": "north"})
    assert found.keys() == expected.keys() - {"file", "row"}
    assert found == {name: expected[name] for name in found}


def test_plain_values_are_read_as_cells_are(model):
    time = datetime(2024, 4, 2, 9, tzinfo=UTC)
    expected = model.forecast("a0000", counterparty="7", time=time.replace(tzinfo=None))
    assert expected["chance"] is None
    for when in (time.replace(tzinfo=timezone(timedelta(hours=5))), "2024-04-02T09:00Z", pd.Timestamp(time)):
        assert model.forecast(" a0000 ", counterparty=7.0, channel=np.nan, time=when, amount=np.nan) == expected
    assert model.forecast("a0000", channel=pd.NA, time=pd.NA, amount=pd.NA) == model.forecast("a0000")
    faults = {"amount": -5}, {"amount": "5"}, {"time": "yesterday"}, {"time": "0001-01-01T00:00+02:00"}
    for fault in (*faults, {"context": {"till": 1}}, {"context": ["north"]}, {"counterparty": ["010", "7"]}):
        with pytest.raises(WasspropError):
            model.forecast("a0000", **fault)


def test_each_currency_is_forecast_in_its_own_money(tmp_path):
    model = reloaded(fitted("MIXED"), tmp_path)
    euro, yen, francs = (
        model.forecast("stranger", counterparty="shop 3", currency=name) for name in ("eur", "JPY", "CHF")
    )
    assert 75 < yen["p50"] / euro["p50"] < 300
    assert (francs["p50"], francs["reliable"]) == (None, False)
    with pytest.raises(WasspropError, match="currency="):
        model.forecast("stranger")
    assert set(fitted("MIXED").payments.currency) == set(MIXED.truth.currency)


def test_a_currency_without_amounts_is_listed_without_figures():
    rows = BANK.transactions[:600].assign(currency="EUR")
    rows.loc[:2, ["currency", "amount"]] = "JPY", np.nan
    result = wassprop.reconstruct(rows, by=["channel"], graph="none")
    assert result.profiles_by.p95.isna().equals(result.profiles_by.currency == "JPY")
    yen = result.record()["hidden_totals"][-1]
    assert (yen["currency"], yen["payments"], yen["total"], yen["high"]) == ("JPY", 3, None, None)
    assert "JPY" in result._repr_html_()


def above(numbers, x):
    """By the formulas on the page, with nothing of wassprop's."""
    rows, y = numbers["comparables"], x * max(x / numbers["ceiling"], 1) ** 4
    bumps = sum(row["weight"] * expit(np.log(row["center"] / y) / row["width"]) for row in rows)
    return bumps + sum(row["repeat"] for row in rows if row["amount"] is not None and row["amount"] >= x)


def chance(numbers, x):
    return max(above(numbers, x), above(numbers, x / 1.25) / 100)


def mean(numbers):
    cap = np.exp(brentq(lambda log: above(numbers, np.exp(log)) - 0.002, -30, 30))
    return sum(
        row["weight"] * min(row["center"] * np.exp((np.pi * row["width"]) ** 2 / 6), cap)
        + row["repeat"] * min(row["amount"] or 0, cap)
        for row in numbers["comparables"]
    )


def test_the_pages_formulas_hold_far_into_the_tail(subscriber):
    amounts = [5, 9.99, 10.99, 15, 500, 1e5, 1e8]
    rows = pd.DataFrame({"account": "a0000", "counterparty": "ACME", "channel": "card", "amount": amounts})
    prediction = subscriber.predict(rows.assign(time=pd.date_range("2024-04-01", periods=len(rows), freq="MS")))
    for payment in prediction.payments.itertuples():
        numbers = prediction.explain("a0000", row=payment.row).record()
        assert chance(numbers, payment.amount) == pytest.approx(payment.chance, rel=1e-2, abs=0)
        assert mean(numbers) == pytest.approx(payment.expected, rel=1e-2)
    assert numbers["ceiling"] < amounts[-1]


def test_an_auditor_can_rebuild_a_forecast_from_real_earlier_payments(model, tmp_path):
    visible = set(BANK.transactions.dropna()[["account", "counterparty", "amount"]].itertuples(index=False, name=None))
    for name, result in {"fitted": fitted(), "scored": model.predict(LATER)}.items():
        reloaded(result, tmp_path / name) if name == "fitted" else result.save(tmp_path / name)
        saved = wassprop.load(tmp_path / name / result.model_file)
        for payment in result.payments[::150].itertuples():
            numbers = result.explain(payment.account, row=payment.row).record()
            stored = saved.explain_payment(tmp_path / name / "payments.parquet", payment.account, payment.row)
            assert stored.record() == numbers
            for column, level in numbers["levels"].items():
                x = getattr(payment, column)
                assert chance(numbers, x * 1.001) - 2e-3 < 1 - level < chance(numbers, x * 0.999) + 2e-3
            assert mean(numbers) == pytest.approx(payment.expected, rel=1e-2)
            rows = [row for row in numbers["comparables"] if row["amount"]]
            assert {(row["account"], row["counterparty"], row["amount"]) for row in rows} <= visible
    page, file = stored.save(tmp_path / "explanations")
    assert json.loads(file.read_bytes()) == numbers
    assert "comparable payments" in page.read_text()


def test_a_row_that_is_not_the_accounts_or_is_in_two_files_is_refused(model):
    prediction = model.predict([LATER[:50], LATER[:50].assign(amount=LATER.amount + 1)])
    account = LATER.account[0]
    with pytest.raises(WasspropError, match="--file"):
        prediction.explain(account, row=1)
    assert prediction.explain(account, row=1, file="transactions frame 2").answer["amount"] == LATER.amount[0] + 1
    with pytest.raises(WasspropError, match="Its rows include"):
        prediction.explain(account, row=999)


@pytest.mark.parametrize("lacking", [["time"], ["counterparty"], ["time", "counterparty", "channel"]], ids=str)
def test_files_without_times_or_counterparties_are_forecast_too(lacking, tmp_path):
    result = wassprop.reconstruct(BANK.transactions.drop(columns=lacking), graph="none")
    payments = reloaded(result, tmp_path).predict(LATER.drop(columns=lacking)).payments
    assert not set(lacking) & set(payments)
    assert 0.02 < (payments.amount > payments.p95).mean() < 0.09


def test_one_odd_payment_ranks_below_a_change_of_habit(model):
    odd, changed = LATER.account[LATER.account.isin(BANK.of_kind("complete"))].value_counts().index[:2]
    factor = np.where(LATER.account == changed, 6.0, 1)
    factor[(LATER.account == odd).argmax()] = 1e12
    table = by_account(model.predict(LATER.assign(amount=LATER.amount * factor)))
    assert table.change_rank.idxmax() == changed
    assert table.change[odd] > table.change[changed]
