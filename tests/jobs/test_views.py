"""`--period` and `--by`, through reconstruct, a saved model and predict."""

import numpy as np
import pandas as pd
import pytest

import wassprop
from tests.jobs.bank import BANK, SHARES, reloaded
from wassprop import WasspropError
from wassprop.spelling import money

SIZES = {"card": 40.0, "cash": 150.0, "wire": 1200.0}
CARDS = [f"c{number:03}" for number in range(240)]
MIX, LEVELS = [0.75, 0.2, 0.05], np.random.default_rng(0).normal(0, 0.4, len(CARDS))


def spending(start, days, seed):
    """Cards that pay on about one day in three, at sizes that follow the channel and their own level."""
    rng = np.random.default_rng(seed)
    n = len(CARDS) * days // 3
    card, channel = rng.integers(len(CARDS), size=n), rng.choice(list(SIZES), n, p=MIX)
    return pd.DataFrame(
        {
            "account": np.array(CARDS)[card],
            "amount": (pd.Series(channel).map(SIZES) * rng.lognormal(LEVELS[card], 0.4)).round(2),
            "channel": channel,
            "time": pd.Timestamp(start) + pd.to_timedelta(rng.integers(days * 24, size=n), unit="h"),
        }
    )


PAST, LATER = spending("2024-01-01", 140, 1), spending("2024-05-20", 17, 2)
PAST.loc[PAST.account >= "c220", "amount"] = np.nan
LISTED = pd.DataFrame({"account": [*CARDS, "unused"], "kind": "purchasing"})


@pytest.fixture(scope="module")
def weekly():
    return wassprop.reconstruct(PAST, accounts=LISTED, period="week", by="channel")


@pytest.fixture(scope="module")
def model(weekly, tmp_path_factory):
    return reloaded(weekly, tmp_path_factory.mktemp("weekly"))


def test_the_next_week_is_forecast_for_every_account_and_exceeded_as_often_as_said(weekly):
    totals = weekly.totals.set_index("account")
    assert list(totals.index) == list(LISTED.account)
    assert set(totals.period.astype(str)) == {"2024-05-20"}
    week = LATER[LATER.time < "2024-05-27"].groupby("account").amount.sum().reindex(CARDS, fill_value=0)
    assert 0.02 < (week > totals.total_p95[CARDS]).mean() < 0.09
    assert totals.expected_total[CARDS[220:]].mean() == pytest.approx(totals.expected_total[CARDS].mean(), rel=0.3)
    assert not totals.reliable["unused"]
    assert weekly.record()["forecasts"]["totals"]["loss"] < weekly.record()["forecasts"]["totals"]["own_loss"]


def test_the_means_add_up_to_what_the_process_is_expected_to_pay(weekly):
    count = 7 / 3
    each = count * np.dot(MIX, list(SIZES.values())) * np.exp(LEVELS + 0.4**2 / 2)
    totals = weekly.totals.set_index("account").loc[CARDS]
    assert totals.expected_total.sum() == pytest.approx(each.sum(), rel=0.15)
    assert totals.expected_count.mean() == pytest.approx(count, rel=0.05)
    assert totals.chance_of_any.mean() == pytest.approx(1 - np.exp(-count), abs=0.02)


def test_rows_dated_far_from_the_rest_decide_neither_the_next_period_nor_what_is_complete(model):
    strays = PAST.head(2).assign(time=pd.to_datetime(["1970-01-01", "2042-05-01"]))
    result = wassprop.reconstruct(pd.concat([PAST.iloc[::4], strays]), period="week", graph="none")
    assert set(result.totals.period.astype(str)) == {"2024-05-20"}
    assert any("leave out 2 rows" in note for note in result.record()["notes"])
    totals = model.predict(pd.concat([LATER, strays])).totals
    assert set(totals.period[totals.complete].astype(str)) == {"2024-05-20", "2024-05-27"}


def test_a_period_that_the_models_data_began_is_neither_complete_nor_reliable(tmp_path):
    early = PAST.time < "2024-05-09"
    model = reloaded(wassprop.reconstruct(PAST[early].iloc[::2], period="week", graph="none"), tmp_path)
    totals = model.predict(PAST[~early]).totals
    begun = totals.period.astype(str) == "2024-05-06"
    assert begun.any()
    assert not totals[begun][["complete", "reliable"]].any(axis=None)
    assert totals[~begun][["complete", "reliable"]].all(axis=None)


def test_hidden_amounts_are_counted_but_make_no_total_and_no_alert(model):
    prediction = model.predict(LATER.assign(amount=np.nan))
    assert prediction.totals["count"].sum() == len(LATER)
    assert prediction.totals[["total", "chance"]].isna().all(axis=None)
    assert prediction.alerts.empty


@pytest.mark.parametrize("timed", [0, 100])
def test_rows_without_a_time_are_in_no_total_and_a_note_counts_them(model, timed):
    prediction = model.predict(LATER.assign(time=LATER.time.where(LATER.index < timed)))
    assert prediction.totals["count"].sum() == timed
    assert f"The totals leave out {len(LATER) - timed:,} rows without a time." in prediction.record()["notes"]


def test_ordinary_weeks_raise_as_many_alerts_as_the_record_says(model):
    prediction = model.predict(LATER[LATER.time < "2024-06-03"], alert_rate=0.05)
    alerts, breaches = prediction.record()["alerts"], prediction.alerts.dropna(subset="period")
    assert 0.6 < len(breaches) / alerts["expected_by_totals"] < 2
    assert breaches.reason.str.contains("as many").any()
    assert (breaches.limit < breaches.amount).all()


def test_predict_sums_each_period_and_repeats_the_forecast_of_the_first(weekly, model):
    totals = model.predict(LATER).totals.assign(period=lambda frame: pd.to_datetime(frame.period))
    weeks = LATER.groupby(["account", LATER.time.dt.to_period("W").dt.start_time]).amount.agg(["sum", "size"])
    assert list(zip(totals.account, totals.period, strict=True)) == list(weeks.index)
    np.testing.assert_allclose(totals[["total", "count"]], weeks)
    assert (totals.complete == (totals.period < "2024-06-03")).all()
    first = totals[totals.period == "2024-05-20"].set_index("account")
    np.testing.assert_allclose(first.total_p95, weekly.totals.set_index("account").total_p95[first.index], rtol=2e-5)


def test_a_purchase_split_into_six_ordinary_payments_is_an_alert_that_names_its_rows(tmp_path):
    model = reloaded(wassprop.reconstruct(PAST, period="day"), tmp_path)
    usual = PAST[(PAST.account == "c007") & (PAST.channel == "cash")].amount.median()
    split = pd.DataFrame(
        {"account": "c007", "amount": [usual] * 6, "channel": "cash", "time": pd.Timestamp("2024-05-22 10:00")}
    )
    prediction = model.predict(pd.concat([split, LATER[LATER.account != "c007"]]))
    (alert,) = prediction.alerts[prediction.alerts.account == "c007"].itertuples()
    assert (str(alert.period), alert.amount) == ("2024-05-22", pytest.approx(6 * usual))
    assert alert.rows.endswith(": 1, 2, 3, 4, 5, 6")
    assert "6 payments on 2024-05-22" in alert.reason
    assert prediction.payments.set_index("account").chance["c007"].min() > 0.1


def test_a_totals_reason_gives_the_accounts_record_and_says_where_it_only_repeats_other_alerts(model):
    later = LATER[LATER.time < "2024-05-27"].assign(amount=lambda rows: rows.amount.mask(rows.index % 50 == 0, 50_000))
    alerts = model.predict(later, alert_rate=0.1).alerts
    breaches, payments = alerts.dropna(subset="period"), alerts.dropna(subset="row").groupby("account").amount.sum()
    weeks = PAST.dropna().groupby(["account", pd.Grouper(key="time", freq="W")]).amount.sum()
    for breach in breaches[breaches.account < "c220"].itertuples():
        own = weeks[breach.account]
        record = f"largest of its last {len(own)} active weeks came to {money(own.max())}."
        if as_large := (own >= breach.amount).sum():
            record = f"as much in {as_large} of its last {len(own)} active weeks."
        assert record in breach.reason
        repeats = breach.amount - payments.get(breach.account, -np.inf) <= breach.limit
        alone = breach.reason.startswith("1 payment ")
        assert ("unusual by itself" in breach.reason) == (repeats and alone)
        assert ("it is within its limit" in breach.reason) == (repeats and not alone)
    assert all(0 < breaches.reason.str.contains(words).mean() < 1 for words in ("largest of", "within its limit"))


def test_more_money_in_as_many_payments_never_raises_a_totals_limit(model):
    rows = pd.DataFrame({"account": ["c007"] * 20, "channel": "card", "time": pd.Timestamp("2024-05-22")})
    alerts = [model.predict(rows.assign(amount=amount)).alerts.dropna(subset="period") for amount in (80.0, 5000.0)]
    (modest,), (huge,) = (each.itertuples() for each in alerts)
    assert "as many" in modest.reason
    assert modest.limit == huge.limit < modest.amount


def test_a_totals_reason_says_that_hidden_amounts_are_left_out(model):
    rows = pd.DataFrame({"account": "c007", "amount": [9000, None, None], "time": pd.Timestamp("2024-05-22")})
    (reason,) = model.predict(rows.assign(channel="card")).alerts.dropna(subset="period").reason
    assert reason.startswith("3 payments in the week from 2024-05-20 came to 9,000 (not counting 2 hidden amounts), ")


def test_a_totals_reason_counts_an_earlier_week_of_the_same_payments_as_just_as_large(model):
    weeks = PAST[PAST.account < "c220"].assign(week=PAST.time.dt.to_period("W"))
    sums = weeks.groupby(["account", "week"]).amount.transform("sum")
    records = weeks[sums == sums.groupby(weeks.account).transform("max")].drop(columns="week")
    alerts = model.predict(records.assign(time=pd.Timestamp("2024-05-22")), alert_rate=0.2).alerts
    reasons = alerts.dropna(subset="period").reason
    assert len(reasons) > 150
    assert reasons.str.contains("It paid as much in 1 of").all()


def test_an_unknown_accounts_amounts_raise_none_of_its_limits(model):
    rows = LATER[LATER.account == "c001"].assign(account="stranger")
    plain, huge = model.predict(rows), model.predict(rows.assign(amount=rows.amount * 1000))
    for table in ("totals", "profiles_by", "profiles"):
        limits = [getattr(prediction, table).filter(regex=r"^(total_|count_)?p\d") for prediction in (plain, huge)]
        pd.testing.assert_frame_equal(*limits)
    assert huge.alerts.period.notna().sum() == len(huge.totals)


def test_groups_have_their_own_sizes_and_mix_to_the_whole_account(weekly):
    groups, profiles = weekly.profiles_by, weekly.profiles.set_index("account")
    counts = PAST.groupby(["account", "channel"]).size()
    assert groups.set_index(["account", "channel"]).n_transactions[counts.index].equals(counts.rename("n_transactions"))
    np.testing.assert_allclose(groups.groupby("account").share.sum(), 1)
    assert list(groups.reliable) == list(profiles.reliable[groups.account])
    mixed = groups[SHARES].mul(groups.share, axis=0).groupby(groups.account).sum()
    np.testing.assert_allclose(mixed, profiles[SHARES], atol=0.01)
    for among in (groups.account < "c220", groups.account >= "c220"):
        np.testing.assert_allclose(groups[among].groupby("channel").p50.median(), list(SIZES.values()), rtol=0.25)
    np.testing.assert_allclose(groups[groups.account == "unused"].share, MIX, atol=0.02)


def test_known_accounts_keep_their_groups_in_a_saved_model(weekly, model):
    found = model.predict(pd.concat([LATER, LATER.head(3).assign(account="a stranger", channel="cheque")])).profiles_by
    assert found.account.is_monotonic_increasing
    assert "cheque" in set(found[found.account == "a stranger"].channel)
    stored = weekly.profiles_by[weekly.profiles_by.account.isin(LATER.account)]
    pd.testing.assert_frame_equal(
        found[found.account != "a stranger"].reset_index(drop=True), stored.reset_index(drop=True)
    )


def test_parts_of_the_time_cross_with_columns_and_gaps_are_a_group(tmp_path):
    rows = PAST.head(1500).assign(Shop=lambda frame: np.where(frame.index % 3, "=north", None))
    result = wassprop.reconstruct(rows, context="Shop", by=["shop", "weekday"], graph="none")
    counts = rows.groupby([rows.Shop.fillna(""), rows.time.dt.day_name()]).size()
    groups = result.profiles_by
    assert groups.groupby([groups.Shop.fillna(""), "weekday"]).n_transactions.sum().to_dict() == counts.to_dict()
    result.save(tmp_path)
    assert '"\'=north"' in (tmp_path / "profiles_by.csv").read_text()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (PAST.drop(columns="time"), {"period": "day"}, "needs the time"),
        (PAST[PAST.time < "2024-02-10"], {"period": "month"}, "at least 2 whole months"),
        (PAST.drop(columns="channel"), {"by": "channel"}, "--channel"),
        (PAST.assign(shop="a"), {"by": "till"}, '--context "till"'),
        (PAST.assign(time=PAST.time.dt.normalize()), {"by": "hour"}, "dates alone"),
        (PAST.assign(till=PAST.index.astype(str)), {"by": "till", "context": "till"}, "more than 1,000 groups"),
    ],
    ids=["no time", "short", "no channel", "no context", "no hours", "many"],
)
def test_what_cannot_be_answered_is_refused_with_the_cause(rows, options, message):
    with pytest.raises(WasspropError, match=message):
        wassprop.reconstruct(rows, graph="none", **options)


def test_views_that_were_not_asked_for_name_their_option():
    result = wassprop.reconstruct(PAST.head(200))
    for name, option in (("totals", "--period"), ("profiles_by", "--by")):
        with pytest.raises(WasspropError, match=option):
            getattr(result, name)


@pytest.mark.parametrize("others", [lambda rows: rows.amount, 14.6], ids=["one channel", "every payment"])
def test_a_fee_that_everyone_pays_is_every_limit_of_its_group(others):
    rows = BANK.transactions.assign(amount=others).assign(
        amount=lambda rows: rows.amount.where(BANK.transactions.amount > 0)
    )
    fees = rows.drop_duplicates("account").assign(channel="fee", amount=lambda rows: rows.amount * 0 + 14.6)
    groups = wassprop.reconstruct(pd.concat([rows, fees]), by="channel").profiles_by
    fixed = groups if others == 14.6 else groups[groups.channel == "fee"]
    assert len(fixed) >= len(fees)
    assert (fixed[["p50", "p99"]] == 14.6).all(axis=None)
