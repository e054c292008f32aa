"""`wassprop predict`."""

from pathlib import Path
from typing import Annotated

import typer

from wassprop.cli.options import Accounts, Files, Given, Output, ReadingOptions
from wassprop.settings import AlertOptions


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model.wassprop, or the folder that holds it.")],
    output: Output,
    alerts: Annotated[Given, AlertOptions.options()],
    reading: ReadingOptions,
    files: Files = None,
    accounts: Accounts = None,
) -> None:
    """Score a later file with a saved model.

    Every payment is set against its forecast, and the least likely are listed in alerts.csv. Accounts that the model
    knows keep their limits, and the payments above each are counted.
    The file is read as the model's was, unless options say otherwise.

    \b
    wassprop predict out/model.wassprop next-month.csv -o scored
    wassprop predict out/model.wassprop --accounts new-cards.csv -o new
    """
    from wassprop.cli import closing
    from wassprop.jobs.folder import check_destination
    from wassprop.jobs.predict import load
    from wassprop.jobs.prediction import FILES
    from wassprop.jobs.result import Result
    from wassprop.threads import at_most

    model = model / Result.model_file if model.is_dir() else model
    check_destination(output, FILES, [path for path in [model, *(files or []), accounts] if path], [Result.model_file])
    result = load(model).predict(files or None, accounts=accounts, **alerts, **reading)
    with at_most(reading.get("threads")):
        result.save(output)
    closing.prediction(result.record(), output, result.files)
