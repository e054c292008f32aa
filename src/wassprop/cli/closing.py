"""The closing summaries of `reconstruct` and `predict`, and the parts that other commands share with them."""

from collections.abc import Iterable
from pathlib import Path

from wassprop.cli import terminal
from wassprop.report.forecasts import MoneyFindings
from wassprop.report.page import Table
from wassprop.report.prediction import Scoring
from wassprop.report.summary import Findings, Record, Summary


def reconstruction(record: Record) -> None:
    findings = Findings(record)
    _input(findings)
    terminal.paragraph(findings.profiles)
    terminal.say()
    terminal.paragraph(findings.verdict)
    if findings.in_money:
        terminal.say()
        terminal.paragraph(findings.in_money)
    show(findings.errors)
    forecasts = MoneyFindings(record)
    show(forecasts.payments)
    show(forecasts.limits)
    if forecasts.totals:
        terminal.say()
        terminal.paragraph(forecasts.totals)
    show(forecasts.hidden(segments=False))
    cautions(findings.cautions + forecasts.cautions)


def prediction(record: Record) -> None:
    scoring = Scoring(record)
    _input(scoring)
    terminal.paragraph(scoring.profiles, scoring.known, scoring.raised)
    show(scoring.above)
    show(scoring.alerts(3))
    show(scoring.changes(3))
    show(MoneyFindings(record).hidden(segments=False))
    cautions(scoring.cautions)


def files(directory: Path, names: Iterable[str]) -> None:
    terminal.say()
    terminal.paragraph(f"Wrote to {directory}: {', '.join(names)}.")


def show(table: Table) -> None:
    if table.rows:
        terminal.say()
        terminal.paragraph(table.caption)
        terminal.table(table.rows, table.header)


def cautions(sentences: list[str]) -> None:
    if sentences:
        terminal.say()
    for sentence in sentences:
        terminal.paragraph(f"Caution: {sentence}")


def _input(summary: Summary) -> None:
    terminal.say("Columns")
    terminal.table(summary.columns)
    terminal.say()
    terminal.paragraph(summary.rows)
    for note in summary.notes:
        terminal.paragraph(f"Note: {note}")
