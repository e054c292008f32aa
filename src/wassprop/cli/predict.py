"""`wassprop predict`."""

from pathlib import Path
from typing import Annotated

import typer

from wassprop.cli.options import Accounts, Files, Output, ReadingOptions


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model.wassprop, or the folder that holds it.")],
    output: Output,
    reading: ReadingOptions,
    files: Files = None,
    accounts: Accounts = None,
) -> None:
    """Score a later file with a saved model.

    Accounts that the model knows keep their answers, and the payments above each percentile are counted.
    The file is read as the model's was, unless options say otherwise.

    \b
    wassprop predict out/model.wassprop next-month.csv -o scored
    wassprop predict out/model.wassprop --accounts new-cards.csv -o new
    """
    from wassprop.cli import closing
    from wassprop.jobs.folder import check_destination
    from wassprop.jobs.predict import FILES, load
    from wassprop.jobs.result import Result
    from wassprop.threads import at_most

    model = model / Result.model_file if model.is_dir() else model
    check_destination(output, FILES, [path for path in [model, *(files or []), accounts] if path], [Result.model_file])
    result = load(model).predict(files or None, accounts=accounts, **reading)
    with at_most(reading.get("threads")):
        result.save(output)
    record = result.record()
    closing.prediction(record)
    closing.files(output, FILES, record)
