"""`wassprop reconstruct`."""

from typing import Annotated, Literal, TypedDict

from wassprop.cli.options import Accounts, Files, Output, ReadingOptions, option

_PROFILES = "Profiles"
_MODEL = "Model"


class ModelOptions(TypedDict, total=False):
    """The fields of `wassprop.model.settings.Settings`, and the segment to report by."""

    classes: Annotated[int, option(_PROFILES, "K", "Classes of amounts, cut at quantiles. The default is 4.")]
    cuts: Annotated[str, option(_PROFILES, "A,B,C", "The amounts at which classes end, in place of quantiles.")]
    scale: Annotated[
        Literal["class", "log"], option(_PROFILES, "SCALE", "Profiles in classes (class, the default) or log amounts.")
    ]
    percentiles: Annotated[str, option(_PROFILES, "A,B,C", "The percentiles in money. The default is 50,85,95,99.")]
    shares: Annotated[
        str, option(_PROFILES, "A,B,C", "Columns of --accounts that hold a histogram, in place of transactions.")
    ]
    graph: Annotated[
        Literal["auto", "learned", "knn", "full", "mst", "none"],
        option(_MODEL, "GRAPH", "learned, knn, full, mst, none, or auto (the default): the best on held-out accounts."),
    ]
    features: Annotated[
        Literal["all", "core"], option(_MODEL, "SET", "all (the default), or core: the papers' three counts.")
    ]
    min_amounts: Annotated[int, option(_MODEL, "N", "Amounts that make an account observed. The default is 20.")]
    confidence: Annotated[float, option(_MODEL, "LEVEL", "How often bounds should hold. The default is 0.9.")]
    segment: Annotated[str, option(_MODEL, "COLUMN", "Also report the error for each value of this column.")]
    seed: Annotated[int, option(_MODEL, "N", "Seed of the folds and the learners.")]


def command(
    output: Output, model: ModelOptions, reading: ReadingOptions, files: Files = None, accounts: Accounts = None
) -> None:
    """Give every account a profile, percentiles and an error bound.

    Accounts whose amounts are empty, whose history is short, or that are only in --accounts borrow from similar ones.
    The run measures its own error, and writes profiles.parquet, profiles.csv, report.html, model.wassprop and run.json.

    \b
    wassprop reconstruct payments.csv -o out
    wassprop reconstruct *.xlsx --account Card --amount Gross --accounts cards.csv -o out
    """
    from wassprop.cli import closing
    from wassprop.jobs.folder import check_destination
    from wassprop.jobs.reconstruct import FILES, reconstruct
    from wassprop.threads import at_most

    check_destination(output, FILES, [path for path in [*(files or []), accounts] if path])
    result = reconstruct(files or None, accounts=accounts, **model, **reading)
    with at_most(reading.get("threads")):
        result.save(output)
    record = result.record()
    closing.reconstruction(record)
    closing.files(output, FILES, record)
