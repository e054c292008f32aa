"""`wassprop evaluate`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from wassprop.cli import terminal
from wassprop.cli.options import Accounts, Files, Output, ReadingOptions, option

if TYPE_CHECKING:
    from wassprop.jobs.evaluation import Evaluation

_STUDY = "Study (each option overrides the protocol)"


class StudyOptions(TypedDict, total=False):
    protocol: Annotated[
        str, option("Options", "NAME|FILE", "leakage-aware, cosine, a TOML file or an earlier analysis_config.json.")
    ]
    mask: Annotated[
        str, option(_STUDY, "KIND", "Who is hidden: random, nested, group:COLUMN, activity, component or amount.")
    ]
    rate: Annotated[list[float], option(_STUDY, "SHARE", "The share of accounts to hide, such as 0.2. Repeats.")]
    replications: Annotated[int, option(_STUDY, "N", "Masks for each rate.")]
    sample_size: Annotated[str, option(_STUDY, "N|all", "Accounts in the study.")]
    samples: Annotated[int, option(_STUDY, "N", "Draw the accounts this often, and let intervals cover the draw.")]
    graph: Annotated[
        list[str],
        option(_STUDY, "NAME", "A candidate: auto, learned, full, knn, mst, flow, shared, multiplex. Repeats."),
    ]
    features: Annotated[Literal["all", "core"], option(_STUDY, "SET", "What auto and learned read: all or core.")]
    classes: Annotated[int, option(_STUDY, "K", "Classes of amounts, cut at quantiles. The default is 4.")]
    cuts: Annotated[str, option(_STUDY, "A,B,C", "The amounts at which classes end, in place of quantiles.")]
    min_amounts: Annotated[int, option(_STUDY, "N", "Amounts that an account needs to be sampled.")]
    confidence: Annotated[float, option(_STUDY, "LEVEL", "How often the error bound should hold. The default is 0.9.")]
    backtest: Annotated[
        bool, option(_STUDY, None, "Also fit up to rolling dates, and score what follows.", "--backtest")
    ]
    percentiles: Annotated[str, option(_STUDY, "A,B,C", "What the backtest scores. The default is 50,85,95,99.")]
    seed: Annotated[int, option(_STUDY, "N", "Seed of the samples and masks.")]


def command(
    output: Output, study: StudyOptions, reading: ReadingOptions, files: Files = None, accounts: Accounts = None
) -> None:
    """Hide accounts whose profiles are known, reconstruct them, and compare the methods.

    Without --protocol, it compares auto with the two papers' methods and with no graph.
    """
    from wassprop.jobs.evaluate import evaluate
    from wassprop.jobs.evaluation import FILES
    from wassprop.jobs.folder import check_destination
    from wassprop.threads import at_most

    options: dict[str, Any] = {**study, **reading}
    if study.get("sample_size", "").isdecimal():
        options["sample_size"] = int(study["sample_size"])
    check_destination(output, FILES, [path for path in [*(files or []), accounts] if path])
    result = evaluate(files or None, accounts=accounts, **options)
    with at_most(reading.get("threads")):
        result.save(output)
    summarize(result)
    terminal.say(f"Report: {terminal.printable(output / 'report.html')}")


def summarize(result: "Evaluation") -> None:
    from wassprop.cli import closing
    from wassprop.report.study.tables import backtest_table, result_table
    from wassprop.study.findings import headline

    study = result.study
    terminal.say("Columns")
    terminal.table((role, " + ".join(columns)) for role, columns in result.data["roles"].items())
    for note in result.notes:
        terminal.paragraph(f"Note: {note}")
    tables = [result_table(study, regime) for regime in study.protocol.regimes]
    for table in tables + ([backtest_table(study)] if study.backtest else []):
        closing.show(table)
    terminal.say()
    terminal.paragraph(headline(study))
    closing.cautions(result.cautions)
    terminal.say(f"{sum(check.passed for check in result.checks)} of {len(result.checks)} checks passed.")
