"""`wassprop simulate`."""

from pathlib import Path
from typing import Annotated

from wassprop.cli import terminal
from wassprop.cli.options import Given, option
from wassprop.simulation.settings import BankSettings


def command(
    output: Annotated[
        Path, option("Options", "FILE", "NAME.csv or NAME.parquet. NAME-accounts goes beside it.", "--output", "-o")
    ],
    bank: Annotated[Given, BankSettings.options()],
    truth: Annotated[
        bool,
        option(
            "Options", None, "Also write NAME-truth, with nothing hidden, and NAME-labels with --changed.", "--truth"
        ),
    ] = False,
) -> None:
    """Write a simulated bank's payments and accounts.

    The payments are in the layout of IBM's anti-money-laundering data sets, so the other commands need no options to
    read them.
    """
    from wassprop.jobs.simulate import simulate

    written = simulate(**bank).save(output, truth=truth)
    terminal.table([(path, f"{n_rows:,}") for path, n_rows in written.items()], header=("File", "Rows"))
