"""How DuckDB reads text as numbers and as times."""

import re
from collections.abc import Sequence

import duckdb

from wassprop.errors import WasspropError


def number_sql(text: str) -> str:
    """SQL for a column of text as a finite number, or null."""
    number = f"try_cast({text} AS DOUBLE)"
    return f"CASE WHEN isfinite({number}) AND NOT contains({text}, '_') THEN {number} END"


def time_sql(text: str, formats: Sequence[str], *, iso: bool) -> str:
    """SQL for a column of text as naive UTC, or null."""
    count = f"try_cast({text} AS DOUBLE)"
    counted = {
        "excel": f"try(TIMESTAMP '1899-12-30' + to_seconds(round({count} * 86400)))",
        "unix": f"try(TIMESTAMP '1970-01-01' + to_seconds({count}))",
    }
    spelled = "try_strptime({}, {})::TIMESTAMP"
    attempts = [counted.get(form) or spelled.format(text, duckdb.ConstantExpression(form)) for form in formats]
    if iso:
        # The plain cast is much faster, but drops whatever follows the time: a zone, or PM.
        bare = f"strlen({text}) IN (10, 16) AND NOT suffix({text}, 'M') AND NOT suffix({text}, 'm')"
        # DuckDB would take BST for Bangladesh, and CET for summer time in summer.
        abbreviated = f"regexp_matches({text}, '[0-9 ][A-Za-z]{{2,5}}$') AND right({text}, 3) NOT IN ('UTC', 'GMT')"
        attempts.append(
            f"CASE WHEN {bare} OR {text} LIKE '________________:__' THEN try_cast({text} AS TIMESTAMP)"
            f" WHEN NOT ({abbreviated}) THEN try(try_cast({text} AS TIMESTAMPTZ)::TIMESTAMP) END"
        )
    # Both casts and %Y would take 01-02-03 for the year 1.
    likely = "CASE WHEN ({0}) BETWEEN '1000-01-01' AND '9999-12-31 23:59:59' THEN {0} END"
    return likely.format(attempts[0]) if len(attempts) == 1 else f"coalesce({', '.join(map(likely.format, attempts))})"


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
