import os
import subprocess
import sys
from datetime import date, datetime, timedelta

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wassprop.errors import WasspropError

DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m-%d-%Y", "%d/%m/%y"]
DAYS += ["%m/%d/%y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%d%b%y"]
CLOCKS = ["", " %H:%M", " %H:%M:%S", "T%H:%M:%SZ", " %I:%M %p", ", %I:%M:%S %p", " %H:%M:%S.%f", " %H:%M:%S UTC"]
ZONES = {"T%H:%M:%S+02:00": 2, " %H:%M:%S -0500": -5, " %H:%M+01": 1}


def column(*times, amounts=None):
    keys = [f"{index:02}" for index in range(len(times))]
    return pa.table({"account": keys, "amount": amounts or [1] * len(times), "date": times})


@settings(max_examples=70)
@given(
    st.lists(st.datetimes(datetime(1975, 1, 1), datetime(2060, 1, 1)), max_size=6),
    st.sampled_from(DAYS),
    st.sampled_from([*CLOCKS, *ZONES]),
)
def test_dates_round_trip_through_every_convention(read, times, day, clock):
    texts = [time.strftime(day + clock) for time in [datetime(1999, 12, 31, 23, 59, 58), *times]]
    written = [datetime.strptime(text, day + clock) for text in texts]
    assert read(column(*texts)).column("time") == written
    in_utc = [time - timedelta(hours=ZONES.get(clock, 0)) for time in written]
    assert read(column(*texts), time_zone="UTC").column("time") == in_utc


def test_day_and_month_are_never_guessed(read):
    table = column("01/02/2024", "3/4/2024 10:00")
    with pytest.raises(WasspropError, match="01 February 2024 or 02 January 2024"):
        read(table)
    assert read(table, date_format="%m/%d/%Y").column("time") == [datetime(2024, 1, 2), datetime(2024, 3, 4, 10)]
    assert read(column("05/05/2024")).column("time") == [datetime(2024, 5, 5)]


@pytest.mark.parametrize(
    "texts", [("13/01/2024", "01/13/2024"), ("24-01-13",), ("2024-02-30",), ("soon",), ("930101",)]
)
def test_dates_that_cannot_be_settled_stop_the_run(read, texts):
    with pytest.raises(WasspropError, match="--date-format"):
        read(column(*texts))


@pytest.mark.parametrize(
    ("value", "form"), [(240131, "%y%m%d"), ("2024-31-01", "%Y-%d-%m"), (1706659200, "unix"), (45322, None)]
)
def test_other_spellings_are_read_by_their_format(read, value, form):
    assert read(column(value), date_format=form).column("time") == [datetime(2024, 1, 31)]


def test_a_format_that_is_none_is_refused(read):
    with pytest.raises(WasspropError, match="not a date format"):
        read(column("x"), date_format="%Q'")


def test_the_zone_of_the_machine_changes_nothing(file):
    path = file("account,amount,time\na,1,2024-06-01 12:00:00.5\nb,1,2024-06-01T12:00:00+02:00\n")
    script = (
        "import sys; from wassprop.reading.opening import open_ledger\n"
        "with open_ledger(sys.argv[1]) as ledger: print(*ledger.block(ledger.rows).rows['time'])"
    )
    environment = os.environ | {"TZ": "Asia/Tokyo"}
    done = subprocess.run([sys.executable, "-c", script, path], env=environment, capture_output=True, text=True)
    assert done.stdout == "2024-06-01 12:00:00.500000 2024-06-01 12:00:00\n"


@pytest.mark.parametrize("later", [[], ["-5", "-6", "-7"], ["junk", "1.5", "2.5"]])
def test_rows_after_the_as_of_day_change_nothing(read, later):
    table = column("2024-01-01", "2024-01-31 23:59", *["2024-02-01"] * len(later), amounts=["1,234", "2,5", *later])
    assert read(table, as_of=date(2024, 1, 31)).column("amount") == [1.234, 2.5]


def test_as_of_leaves_out_rows_without_a_time_and_needs_the_column(read):
    result = read(column("2024-01-01 09:00", "2024-01-01 11:00", None), as_of="2024-01-01T12:00+02:00", time_zone="UTC")
    assert result.ledger.reconciliation.excluded == {"after --as-of": 1, "no time": 1}
    with pytest.raises(WasspropError, match="--time"):
        read(column("x").drop_columns("date"), as_of="2024-01-01")


def test_the_abbreviation_of_a_zone_is_a_fixed_offset_and_matters_only_for_converting(read):
    texts = [f"2024-07-01 12:00:00 {zone}" for zone in ("BST", "CET", "CEST", "EDT", "GMT")]
    for form in (None, "%Y-%m-%d %H:%M:%S %Z"):
        assert {time.hour for time in read(column(*texts), date_format=form).column("time")} == {12}
        in_utc = read(column(*texts), date_format=form, time_zone="UTC")
        assert [time.hour for time in in_utc.column("time")] == [11, 11, 10, 16, 12]
    with pytest.raises(WasspropError, match='zone "IST"'):
        read(column("2024-07-01 12:00:00 IST"), time_zone="UTC")
    for form in (None, "%Y-%m-%d %H:%M:%S IST"):
        assert read(column("2024-07-01 12:00:00 IST"), date_format=form).rows[0]["time"].hour == 12


@pytest.mark.parametrize("form", [None, "%H:%M"])
def test_a_time_without_a_day_is_refused(read, form):
    with pytest.raises(WasspropError, match="--time none"):
        read(column("00:15"), date_format=form)


def test_a_date_order_settles_only_what_the_values_leave_open(read):
    assert read(column("01/02/2024"), date_order="mdy").column("time") == [datetime(2024, 1, 2)]
    assert read(column("01/02/2024", "13/02/2024"), date_order="mdy").rows[0]["time"] == datetime(2024, 2, 1)
