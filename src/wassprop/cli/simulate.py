"""`wassprop simulate`."""

from pathlib import Path
from typing import Annotated, TypedDict

from wassprop.cli import terminal
from wassprop.cli.options import option

_BANK = "The bank"
_HIDDEN = "What is hidden (shares of all accounts, 0 by default)"


class BankOptions(TypedDict, total=False):
    """The fields of `wassprop.simulation.settings.Settings`."""

    seed: Annotated[int, option(_BANK, "N", "The same seed gives the same bank. The default is 0.")]
    start: Annotated[str, option(_BANK, "DATE", "The first day. The default is 2022-09-01.")]
    days: Annotated[int, option(_BANK, "N", "How many days the payments are spread over. The default is 10.")]
    currencies: Annotated[int, option(_BANK, "N", "How many currencies, from 1 to the default of 15.")]
    busy: Annotated[float, option(_BANK, "SHARE", "Accounts that make 20 payments or more. The default is 0.2.")]
    withheld: Annotated[float, option(_HIDDEN, "SHARE", "Accounts whose amounts are empty.")]
    short: Annotated[float, option(_HIDDEN, "SHARE", "Accounts that show only their first 1 to 10 payments.")]
    new: Annotated[float, option(_HIDDEN, "SHARE", "Accounts that are only in the accounts file.")]


def command(
    output: Annotated[
        Path, option("Options", "FILE", "NAME.csv or NAME.parquet. NAME-accounts goes beside it.", "--output", "-o")
    ],
    accounts: Annotated[int, option("Options", "N", "How many accounts. They make about ten payments each.")],
    bank: BankOptions,
    truth: Annotated[bool, option("Options", None, "Also write NAME-truth, with nothing hidden.", "--truth")] = False,
) -> None:
    """Write a simulated bank's payments and accounts.

    The payments are in the layout of IBM's anti-money-laundering data sets, so the other commands need no options to
    read them.
    """
    from wassprop.jobs.simulate import simulate

    written = simulate(accounts, **bank).save(output, truth=truth)
    terminal.table([(path, f"{n_rows:,}") for path, n_rows in written.items()], header=("File", "Rows"))
