import calendar
from collections import defaultdict
from datetime import date, datetime, timedelta

import numpy as np
import pytest

from tests.period_rows import DAY, START, block_rows
from wassprop.history.periods import Calendar, Period, due_day, hour_of
from wassprop.totals.sums import sum_by_period

EPOCH = date(1970, 1, 1)
DAYS = np.arange(-400, 1200)
ALWAYS = np.full(168, 1 / 168)
OFFICE = np.array([day < 5 and 9 <= hour < 17 for day in range(7) for hour in range(24)]) / 40


def first_day(period, day):
    return {"day": day, "week": day - timedelta(day.weekday()), "month": day.replace(day=1)}[period]


@pytest.mark.parametrize("period", Period)
def test_periods_start_where_the_standard_library_says(period):
    expected = [first_day(period, EPOCH + timedelta(int(day))) for day in DAYS]
    assert period.dates(period.of(DAYS)).to_pylist() == expected


def test_the_last_day_of_every_month_is_one_due_day():
    dates = [EPOCH + timedelta(int(day)) for day in DAYS]
    expected = [30 if day.day == calendar.monthrange(day.year, day.month)[1] else day.day - 1 for day in dates]
    assert due_day(DAYS).tolist() == expected


def test_a_months_load_is_its_working_days():
    months = np.arange(600, 640)
    working = np.busday_count(*(Period.MONTH.first_day(months + step).astype("M8[D]") for step in (0, 1)))
    assert Calendar(Period.MONTH, OFFICE).load(months) == pytest.approx(working / (365.25 / 12 * 5 / 7))


@pytest.mark.parametrize(
    ("period", "rhythm", "first", "last", "whole"),
    [
        ("month", ALWAYS, "2024-01-10", "2024-03-29T17", ["2024-02-01"]),
        ("month", OFFICE, "2024-01-10", "2024-03-29T17", ["2024-02-01", "2024-03-01"]),
        ("month", ALWAYS, "2024-01-01", "2024-01-31T23", ["2024-01-01"]),
        ("month", ALWAYS, "2024-01-10", "2024-01-20", []),
        ("week", OFFICE, "2024-01-01T09", "2024-01-10T17", ["2024-01-01"]),
        ("day", OFFICE, "2024-01-01T09", "2024-01-02T12", ["2024-01-01"]),
    ],
)
def test_a_period_is_whole_if_hardly_any_payment_could_be_missing(period, rhythm, first, last, whole):
    found = Calendar(Period(period), rhythm).whole(*(hour_of(datetime.fromisoformat(text)) for text in (first, last)))
    assert [str(day) for day in Period(period).dates(np.array(found, dtype=int)).to_pylist()] == whole


@pytest.mark.parametrize("period", Period)
def test_sums_and_their_rows_agree_with_a_loop(period):
    rng, n = np.random.default_rng(0), 400
    time = np.where(rng.random(n) < 0.1, np.datetime64("NaT"), START + DAY * rng.integers(90, size=n))
    amount = np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(size=n))
    rows = block_rows(rng.integers(12, size=n), time, amount, rng.choice(["EUR", "JPY"], n))
    expected = defaultdict(list)
    for index, row in enumerate(rows.table.to_pylist()):
        if row["time"]:
            expected[row["account"], row["currency"], first_day(period, row["time"].date())].append(
                (index, row["amount"])
            )

    sums, entry = sum_by_period(rows, period, np.full(n, 7.0))
    keys = rows.table.select(["account", "currency"]).take(rows.starts[sums.owner]).to_pydict()
    assert list(zip(*keys.values(), period.dates(sums.period).to_pylist(), strict=True)) == sorted(expected)
    for at, key in enumerate(sorted(expected)):
        members, amounts = zip(*expected[key], strict=True)
        assert np.flatnonzero(entry == at).tolist() == list(members)
        assert (sums.count[at], sums.borrowed[at]) == (len(members), 7 * amounts.count(None))
        assert sums.total[at] == pytest.approx(sum(filter(None, amounts)))


def test_no_rows_have_no_sums():
    sums, entry = sum_by_period(block_rows([], [], []), Period.MONTH)
    assert len(sums.period) == len(sums.n_periods) == len(entry) == 0
