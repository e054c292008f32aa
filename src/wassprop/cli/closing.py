"""The closing summaries of `reconstruct` and `predict`, and the parts that other commands share with them."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from wassprop.cli import terminal
from wassprop.cli.terminal import wrapped
from wassprop.report.cautions import Caution
from wassprop.report.forecasts import ForecastFindings
from wassprop.report.limits import LimitFindings
from wassprop.report.page import Table
from wassprop.report.profiles import ProfileFindings
from wassprop.report.refit import RefitAdvice
from wassprop.report.scoring import Scoring
from wassprop.report.summary import Record, Summary
from wassprop.spelling import shortened

SCREEN_LINES = 30

_ACCOUNTS, _ALERT_LINES = 3, 8


def reconstruction(record: Record, directory: Path, names: Iterable[str]) -> None:
    findings, profiles = LimitFindings(record), ProfileFindings(record)
    body = (
        limits(record) if record["limits"] else wrapped(profiles.profiles, profiles.verdict) + _lines(profiles.errors)
    )
    _screen(findings, body, findings.cautions, _written(directory, names))


def prediction(record: Record, directory: Path, names: Iterable[str]) -> None:
    scoring = Scoring(record)
    _screen(scoring, alerts(record), scoring.cautions, _written(directory, names))


def limits(record: Record) -> list[str]:
    findings = LimitFindings(record)
    tables = _lines(findings.held(brief=True)) + _lines(ForecastFindings(record).alerts)
    return wrapped(findings.covered) + wrapped(findings.hidden_total) + tables


def alerts(record: Record) -> list[str]:
    scoring = Scoring(record)
    told = _first_alerts(record["review"]["cases"] if record["review"] else [])
    advice = wrapped(scoring.changed, hanging=True) + wrapped(RefitAdvice(record).verdict, hanging=True)
    opening = wrapped(scoring.known) + wrapped(scoring.hidden_total)
    return opening + _lines(scoring.counts(brief=True)) + _apart(told) + _apart(advice)


def files(directory: Path, names: Iterable[str]) -> None:
    terminal.lines(_written(directory, names))


def show(table: Table) -> None:
    terminal.lines(_lines(table))


def cautions(sentences: list[str]) -> None:
    terminal.lines(_apart([line for sentence in sentences for line in wrapped(f"Caution: {sentence}")]))


def _first_alerts(cases: list[Record]) -> list[str]:
    """The largest alert of the costliest account, and of as many of the first as there is room for."""
    told: dict[int, list[str]] = {}
    for case in sorted(cases, key=lambda case: not case["costliest"])[:_ACCOUNTS]:
        alert = max(case["told"], key=lambda alert: alert["excess"])
        place = shortened(case["account"]) + (f", row {alert['row']}" if alert["row"] else "")
        lines = wrapped(f"Alert {alert['rank']}, {place}: {alert['reason']}", hanging=True)
        if told and sum(map(len, told.values())) + len(lines) > _ALERT_LINES:
            break
        told[alert["rank"]] = lines
    return [line for rank in sorted(told) for line in told[rank]]


def _screen(summary: Summary, body: list[str], found: Sequence[Caution], ending: list[str]) -> None:
    """A log gets every caution and note. A screen gets the weightiest, and the number that are left to the report."""
    columns = "; ".join(names if names.lower() == role else f"{names} ({role})" for role, names in summary.columns)
    lines = wrapped(f"Columns: {columns}.", hanging=True) + wrapped(summary.rows, hanging=True) + body
    major, minor = ([f"Caution: {each.text}" for each in found if each.minor == small] for small in (False, True))
    remarks = [wrapped(text, hanging=True) for text in (*major, *(f"Note: {note}" for note in summary.notes), *minor)]
    shown, room = len(remarks), SCREEN_LINES - len(lines) - len(ending) - 1
    if sys.stdout.isatty():
        while shown > 1 and sum(map(len, remarks[:shown])) + (shown < len(remarks)) > room:
            shown -= 1
    left = [f"Cautions and notes: report.html has {len(remarks) - shown} more."] if shown < len(remarks) else []
    terminal.lines(lines + _apart([line for remark in remarks[:shown] for line in remark] + left) + ending)


def _written(directory: Path, names: Iterable[str]) -> list[str]:
    return _apart(wrapped(f"Wrote to {directory}: {', '.join(names)}.", hanging=True))


def _lines(table: Table) -> list[str]:
    return _apart(wrapped(table.caption) + terminal.tabulated(table.rows, table.header)) if table.rows else []


def _apart(lines: list[str]) -> list[str]:
    return ["", *lines] if lines else []
