"""`wassprop evaluate`."""

from typing import TYPE_CHECKING, Annotated

from wassprop.cli import terminal
from wassprop.cli.options import Accounts, Files, Given, Output, ReadingOptions, option
from wassprop.spelling import printable
from wassprop.study.protocol import MODEL_OPTIONS, Protocol

if TYPE_CHECKING:
    from wassprop.jobs.evaluation import Evaluation


def command(
    output: Output,
    study: Annotated[Given, Protocol.options() | MODEL_OPTIONS],
    reading: ReadingOptions,
    files: Files = None,
    accounts: Accounts = None,
    protocol: Annotated[
        str | None,
        option("Options", "NAME|FILE", "leakage-aware, cosine, a TOML file or an earlier analysis_config.json."),
    ] = None,
) -> None:
    """Hide accounts whose profiles are known, reconstruct them, and compare the methods.

    Without --protocol, it compares auto with the two papers' methods and with no graph.
    """
    from wassprop.jobs.evaluate import evaluate
    from wassprop.jobs.evaluation import FILES
    from wassprop.jobs.folder import check_destination
    from wassprop.threads import at_most

    check_destination(output, FILES, [path for path in [*(files or []), accounts] if path])
    result = evaluate(files or None, accounts=accounts, protocol=protocol, **study, **reading)
    with at_most(reading.get("threads")):
        result.save(output)
    summarize(result)
    terminal.say(f"Report: {printable(output / 'report.html')}")


def summarize(result: "Evaluation") -> None:
    from wassprop.cli import closing
    from wassprop.report.study.backtest import score_tables
    from wassprop.report.study.barycenters import barycenter_verdict, joint_table, joint_verdict
    from wassprop.report.study.detection import ranking_table
    from wassprop.report.study.tables import result_table
    from wassprop.study.findings import headline

    study = result.study
    terminal.say("Columns")
    terminal.table((role, " + ".join(columns)) for role, columns in result.data["roles"].items())
    for note in result.notes:
        terminal.paragraph(f"Note: {note}")
    tables = [result_table(study, regime) for regime in study.protocol.regimes]
    for table in tables + (score_tables(study.backtest, study.protocol) if study.backtest else []):
        closing.show(table)
    terminal.say()
    terminal.paragraph(headline(study))
    if study.barycenters:
        terminal.paragraph(barycenter_verdict(study))
    if study.joint:
        closing.show(joint_table(study))
        terminal.say()
        terminal.paragraph(joint_verdict(study))
    if study.detection and result.verdict:
        closing.show(ranking_table(study.detection))
        terminal.say()
        terminal.paragraph(result.verdict)
    closing.cautions(result.cautions)
    terminal.say(f"{sum(check.passed for check in result.checks)} of {len(result.checks)} checks passed.")
