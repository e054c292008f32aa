"""How DuckDB reads text as numbers and as times."""

import re
from collections.abc import Sequence

import duckdb

from wassprop.errors import WasspropError

# The commonest spellings need no regular expression.
_WITH_SECONDS, _WITH_OFFSET = "________________:__", "____-__-_____:__:_____:__"
# What may follow the time of day: UTC, an offset, or a place such as Europe/London.
_CLOCK = r"(:\d\d|\d{6}|T\d{4}|[ T]\d\d?\.\d\d)(\.\d+)*( ?[AaPp][Mm])? ?"
_OFFSET = r"([-+])(\d\d?):?(\d\d)?(?::00)?(?: \d{4}| \(.*\))?$"
_PLACE = r" [A-Za-z]+/[-+\w/]+$"
_YEAR = r"^[1-9]\d{3}[-/ ]"
_ISO = rf"{_YEAR}[-\d/ T:.]+((UTC|GMT)?{_OFFSET}|(Z|UTC|GMT)?$)"


def number_sql(text: str) -> str:
    """SQL for a column of text as a finite number, or null."""
    number = f"try_cast({text} AS DOUBLE)"
    return f"CASE WHEN isfinite({number}) AND NOT contains({text}, '_') THEN {number} END"


def time_sql(text: str, formats: Sequence[str], *, iso: bool) -> str:
    """SQL for a column of text as the clock that it is written in, or null."""
    count = f"try_cast({text} AS DOUBLE)"
    counted = {
        "excel": f"try(TIMESTAMP '1899-12-30' + to_seconds(round({count} * 86400)))",
        "unix": f"try(TIMESTAMP '1970-01-01' + to_seconds({count}))",
    }
    # %Y would take 01-02-03 for the year 1.
    likely = "CASE WHEN ({0}) BETWEEN '1000-01-01' AND '9999-12-31 23:59:59' THEN {0} END"
    attempts = [likely.format(counted.get(form) or _formatted(text, form)) for form in formats]
    return f"coalesce({', '.join([*attempts, _iso(text)] if iso else attempts)})"


def _iso(text: str) -> str:
    """The cast drops whatever follows the time, which is right for a zone and wrong for PM."""
    usual = " OR ".join(f"{text} LIKE '{shape}'" for shape in ("____-%:__", "____-__-__", "____/%:__"))
    placed = f"regexp_matches({text}, '{_YEAR}.*{_PLACE}') AND try(try_cast({text} AS TIMESTAMPTZ)) IS NOT NULL"
    time = f"try_cast({text} AS TIMESTAMP)"
    return (
        f"CASE WHEN {text} >= '1' AND ({usual}) THEN {time}"
        f" WHEN regexp_matches({text}, '{_ISO}') THEN {time} WHEN {placed} THEN {time} END"
    )


def instant_sql(time: str, text: str) -> str:
    """SQL for a `time` in naive UTC, by the zone in the `text` that it was read from. It is null without one."""
    # Here and below, microseconds are twice as fast as a cast between the two types.
    in_utc = f"make_timestamp(epoch_us(try(try_cast({text} AS TIMESTAMPTZ))))"
    return (
        f"CASE WHEN strlen({text}) = 10 OR {text} LIKE '{_WITH_SECONDS}' THEN NULL"
        f" WHEN {text} LIKE '{_WITH_OFFSET}' THEN {in_utc}"
        f" WHEN regexp_matches({text}, '{_CLOCK}(Z|UTC|GMT)$') THEN {time}"
        f" WHEN regexp_matches({text}, '{_CLOCK}(UTC|GMT)?{_OFFSET}') THEN {time} - {_offset(text)}"
        f" WHEN regexp_matches({text}, '{_PLACE}') THEN {in_utc} END"
    )


def clock_sql(instant: str, zone: str) -> str:
    """SQL for naive UTC as the clock of a zone, which is a name or an offset such as +05:30."""
    name = str(duckdb.ConstantExpression(zone))
    if zone[0] in "+-":
        return f"{instant} + {_offset(name)}"
    return f"timezone({name}, make_timestamptz(epoch_us({instant})))"


def _formatted(text: str, form: str) -> str:
    time = f"try_strptime({text}, {duckdb.ConstantExpression(form)})::TIMESTAMP"
    return f"{time} + {_offset(text)}" if "%z" in form else time


def _offset(text: str) -> str:
    """The offset at the end of a text as an interval, which is zero if it has none."""
    parts = f"regexp_extract({text}, '{_OFFSET}', ['sign', 'hours', 'minutes'])"
    hours, minutes = (f"coalesce(try_cast({parts}.sign || {parts}.{unit} AS INT), 0)" for unit in ("hours", "minutes"))
    return f"to_minutes(60 * {hours} + {minutes})"


def check_date_format(form: str) -> None:
    """Refuse a format that DuckDB, which reads dates for both engines, does not understand."""
    try:
        with duckdb.connect(config={"threads": 1}) as connection:
            connection.execute("SELECT " + time_sql("''", [form], iso=False))
    except duckdb.Error:
        raise WasspropError(
            f'--date-format "{form}" is not a date format.', 'Use strptime codes, such as "%d/%m/%Y %H:%M".'
        ) from None
    if "%" in form and not re.search("%-?[YyGcx]", form):
        raise WasspropError(
            f'--date-format "{form}" has no year, so every time would fall in 1900.',
            "Name a column of whole dates with --time, or do without by --time none.",
        )
