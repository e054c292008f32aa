"""`wassprop demo`."""

import shlex
from pathlib import Path
from typing import Annotated

from wassprop.cli import terminal
from wassprop.cli.options import option
from wassprop.spelling import printable


def command(
    output: Annotated[
        Path, option("Options", "DIR", "Folder for the bank and its results. The default is demo.", "--output", "-o")
    ] = Path("demo"),
) -> None:
    """Simulate a bank, reconstruct its hidden accounts, and score its next month.

    Some accounts have their amounts withheld, some a short history, and some are new. The simulator knows what they
    really paid, so the answers are also scored against the truth.
    """
    from wassprop.cli import closing
    from wassprop.jobs.demo import demo
    from wassprop.report.page import Table
    from wassprop.spelling import number, percent

    done = demo(output)
    record = done.result.record()
    closing.reconstruction(record)
    columns = {
        "Really hidden": lambda score: score.kind,
        "Profiles": lambda score: number(score.accounts),
        "Error": lambda score: number(score.error, 2),
        "Average profile": lambda score: number(score.average_error, 2),
        "Bound held": lambda score: percent(score.bound_held),
        "Above p95": lambda score: percent(score.above_p95, 1),
    }
    least = record["settings"]["min_amounts"]
    caption = f"Against the simulator's truth, which the model never saw, for accounts with {least} payments or more:"
    closing.show(Table.of(done.scores, columns, caption))
    found = {
        "Planted in July": lambda score: score.kind,
        "Cases": lambda score: number(score.planted),
        "Put forward": lambda score: number(score.listed),
        "Found": lambda score: number(score.found),
    }
    closing.show(Table.of(done.planted, found, f"The next month, scored into {output / 'july'}:"))
    closing.files(output, ["bank.csv", "bank-accounts.csv", "july.csv", *done.result.files])
    explain = ["wassprop", "explain", str(output), done.example["account"], "--currency", done.example["currency"]]
    terminal.say(f"Open {printable(output / 'report.html')}, then see who lent to one account:")
    terminal.say(f"  {printable(shlex.join(explain))}")
