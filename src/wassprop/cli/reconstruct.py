"""`wassprop reconstruct`."""

from typing import Annotated

from wassprop.cli.options import Accounts, Files, Given, Output
from wassprop.reading.options import Reading
from wassprop.settings import Settings


def command(
    output: Output,
    model: Annotated[Given, Settings.options()],
    reading: Annotated[Given, Reading.options()],
    files: Files = None,
    accounts: Accounts = None,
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
    closing.reconstruction(result.record(), output, result.files)
