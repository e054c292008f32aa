"""Days and months are the payer's own. Python's zoneinfo says what the clock showed."""

from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reading.test_times import column
from wassprop.errors import WasspropError
from wassprop.reading.clocks import local_clock
from wassprop.reading.options import Reading

LONDON = ZoneInfo("Europe/London")
RENT = [datetime(2024, month, 1, 0, 30, tzinfo=LONDON) for month in range(1, 13)]
CLOCKS = [time.replace(tzinfo=None) for time in RENT]
IN_UTC = [time.astimezone(UTC) for time in RENT]


def spelled(form):
    return column(*(time.strftime(form) for time in RENT))


FORMS = {
    "iso": lambda: column(*(time.isoformat() for time in RENT)),
    "day first": lambda: spelled("%d %b %Y %H:%M:%S %z"),
    "abbreviation": lambda: spelled("%Y-%m-%d %H:%M:%S %Z"),
    "place": lambda: spelled("%Y-%m-%d %H:%M:%S Europe/London"),
    "java": lambda: column(*(f"{time.isoformat()}[Europe/London]" for time in RENT)),
    "arrow": lambda: column(*RENT),
    "pandas": lambda: column(*RENT).to_pandas(),
    "polars": lambda: pl.from_arrow(column(*RENT)),
    "objects": lambda: (
        column(*RENT)
        .to_pandas()
        .assign(date=pd.Series([datetime.fromisoformat(time.isoformat()) for time in RENT], dtype=object))
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_time_with_a_zone_keeps_its_clock_and_its_moment(read, engine, form):
    assert read(FORMS[form](), as_of="2024-06-30", engine=engine).column("time") == CLOCKS[:6]
    assert read(FORMS[form](), time_zone="UTC", engine=engine).column("time") == [
        t.replace(tzinfo=None) for t in IN_UTC
    ]


def test_small_files_and_the_parts_of_a_folder_keep_their_own_zones(read, tmp_path):
    zones = ["Europe/London", "Europe/London", "Asia/Tokyo", "-03:30"]
    for number, zone in enumerate(zones):
        times = pa.array([RENT[6]], pa.timestamp("us", zone))
        pq.write_table(pa.table({"account": [number], "amount": [1], "time": times}), tmp_path / f"{number}.parquet")
    expected = [CLOCKS[6] + timedelta(hours=hours) for hours in (0, 0, 8, -4.5)]
    assert read(sorted(tmp_path.iterdir())).column("time") == read(tmp_path).column("time") == expected


@pytest.mark.parametrize(
    ("form", "spell"),
    [("%Y%m%dT%H%M%S%z", None), ("%a %b %d %H:%M:%S %z %Y", None), ("unix", lambda time: int(time.timestamp()))],
)
def test_a_given_format_keeps_the_zone(read, form, spell):
    rows = column(*map(spell, RENT)) if spell else spelled(form)
    assert read(rows, date_format=form, time_zone="Europe/London").column("time") == CLOCKS
    assert spell or read(rows, date_format=form).column("time") == CLOCKS


@settings(max_examples=25)
@given(
    st.lists(
        st.datetimes(datetime(2000, 1, 1, 1), datetime(2030, 1, 1)).filter(lambda t: t.minute), min_size=1, max_size=5
    ),
    st.sampled_from(["Europe/London", "America/St_Johns", "Australia/Lord_Howe", "Asia/Kathmandu"]),
    st.sampled_from([str, datetime.isoformat, lambda time: time]),
    st.sampled_from([None, UTC, timezone(timedelta(hours=-3.5))]),
)
def test_stored_times_go_onto_the_clock_of_the_given_zone(read, times, zone, spell, stored_in):
    moments = [time.replace(tzinfo=UTC) for time in times]
    stored = [time.astimezone(stored_in) for time in moments] if stored_in else times
    expected = [time.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for time in moments]
    assert read(column(*map(spell, stored)), time_zone=zone).column("time") == expected
    assert [local_clock(time, zone) for time in stored] == expected


@pytest.mark.parametrize(
    "day", [date(2024, 7, 1), datetime(2024, 7, 1), "2024-07-01", "2024-07-01 00:00:00", "1 Jul 2024"]
)
def test_a_date_is_the_same_in_every_zone(read, day):
    assert read(column(day), time_zone="America/New_York").column("time") == [datetime(2024, 7, 1)]


def test_midnight_among_other_times_is_a_moment(read, engine):
    rows = column("2024-07-01 00:00:00", "2024-07-01 12:00:00", "2024-07-01")
    expected = [datetime(2024, 6, 30, 20), datetime(2024, 7, 1, 8), datetime(2024, 7, 1)]
    assert read(rows, time_zone="America/New_York", engine=engine).column("time") == expected


def test_as_of_with_an_offset_is_a_moment_even_when_clocks_go_back(read):
    rows = column("2024-10-27T01:50+01:00", "2024-10-27T01:10+00:00", "2024-10-27T09:40+09:00", "2024-10-27 01:20")
    assert read(rows, as_of="2024-10-27T01:55+01:00").column("account") == ["00", "02", "03"]
    assert read(rows, as_of="2024-10-27T00:55Z", time_zone="Europe/London").column("account") == ["00", "02"]


def test_rates_go_by_the_payers_day(read):
    rows = column(*RENT[5:7]).append_column("currency", [["USD"] * 2])
    days = [
        datetime(2024, 6, 1, tzinfo=LONDON),
        datetime(2024, 7, 1, tzinfo=LONDON),
        datetime(2024, 7, 2, tzinfo=LONDON),
    ]
    rates = pa.table({"currency": ["USD"] * 3, "rate": [2, 3, 4], "date": days})
    assert read(rows, rates=rates).column("amount") == [2, 3]


@pytest.mark.parametrize("form", ["iso", "day first", "arrow"])
def test_one_moment_in_two_zones_is_one_payment(read, form):
    in_utc = column(*(time.isoformat() for time in IN_UTC))
    result = read([FORMS[form](), in_utc])
    assert (result.column("time"), result.ledger.reconciliation.excluded) == (CLOCKS, {"repeats another file": 12})


@pytest.mark.parametrize("zone", ["London", "+01:00", "Europe", "../x", "", "localtime"])
def test_a_zone_that_is_none_is_refused(zone):
    with pytest.raises(WasspropError, match="--time-zone"):
        Reading(time_zone=zone)


@pytest.mark.spark
def test_a_spark_timestamp_has_the_clock_that_its_session_shows(read, spark):
    rows = spark.sql("SELECT 'a' AS account, 1 AS amount, TIMESTAMP '2024-07-01 00:30:00' AS time")
    assert read(rows).column("time") == [datetime(2024, 7, 1, 0, 30)]
    assert read(rows, time_zone="UTC").column("time") == [datetime(2024, 6, 30, 19)]


@pytest.mark.parametrize("form", ["%d.%m.%Y %H.%M.%S%z", "%a %b %d %Y %H:%M:%S GMT%z (UK time)"])
def test_an_offset_counts_after_a_dotted_clock_and_before_a_name_in_brackets(read, form):
    assert read(spelled(form), date_format=form).column("time") == CLOCKS
    assert read(spelled(form), date_format=form, time_zone="Europe/London").column("time") == CLOCKS
