"""Options that several commands share, each declared once.

A group of options is a TypedDict whose keys are the keywords of a Python function. A command takes the group as one
parameter and passes it on:

    def command(output: Output, reading: ReadingOptions, files: Files = None) -> None:
        reconstruct(files, **reading).save(output)

The dictionary holds only the options that the user gave, so every default lives in the Python function alone.
"""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import typer
from typer.core import TyperCommand


def option(section: str, metavar: str | None, help: str, *names: str) -> Any:
    """An option listed under `section` in --help. It is named after its parameter unless `names` says otherwise."""
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=section, show_default=False)


Files = Annotated[
    list[Path] | None,
    typer.Argument(metavar="FILE", help="Transactions: CSV, Excel or Parquet files, or Parquet folders."),
]
Output = Annotated[
    Path, option("Options", "DIR", "Folder for the results. Your own files in it are left alone.", "--output", "-o")
]
Accounts = Annotated[
    Path | None,
    option("Options", "FILE", "One row per account, with attributes of any type. May list accounts without rows."),
]

_ROLES = "Columns (recognized unless given; 'A|B' lists names, and none turns a role off)"
_ROWS = "Rows"
_FORMATS = "Formats and currencies"
_ENGINE = "Engine"


class ReadingOptions(TypedDict, total=False):
    """The fields of `wassprop.reading.options.Reading`."""

    account: Annotated[list[str], option(_ROLES, "COLUMN", "Who pays. Repeat for a compound key.")]
    amount: Annotated[list[str], option(_ROLES, "COLUMN", "The size of the payment. An empty amount is a hidden one.")]
    counterparty: Annotated[list[str], option(_ROLES, "COLUMN", "Who is paid. Repeat for a compound key.")]
    channel: Annotated[list[str], option(_ROLES, "COLUMN", "The kind of payment, such as card, cash or wire.")]
    time: Annotated[list[str], option(_ROLES, "COLUMN", "The date or time of the payment.")]
    currency: Annotated[list[str], option(_ROLES, "COLUMN", "The currency of the amount. Each gets its own profile.")]
    id: Annotated[
        list[str], option(_ROLES, "COLUMN", "The transaction's id. It settles duplicates, and marks each output row.")
    ]
    context: Annotated[list[str], option(_ROLES, "COLUMN", "Another categorical column to learn from. Repeats.")]

    where: Annotated[
        list[str], option(_ROWS, "COLUMN=VALUE", "Keep the rows with this value, or with != all others. Repeats.")
    ]
    missing: Annotated[list[str], option(_ROWS, "VALUE", "Treat a placeholder, such as -1, as empty. Repeats.")]
    as_of: Annotated[str, option(_ROWS, "DATE", "Leave out the rows after this date, written as 2024-12-31.")]
    sign: Annotated[
        Literal["negative", "positive", "absolute"],
        option(_ROWS, "SIGN", "Which amounts are payments where signs are mixed: negative, positive or absolute."),
    ]
    exclude_self_transfers: Annotated[
        bool, option(_ROWS, None, "Leave out the rows in which an account pays itself.", "--exclude-self-transfers")
    ]

    decimal: Annotated[str, option(_FORMATS, "MARK", "The decimal mark, '.' or ',', where 1,234 could be either.")]
    date_format: Annotated[str, option(_FORMATS, "FORMAT", "How dates are written, such as %d/%m/%Y.")]
    date_order: Annotated[str, option(_FORMATS, "ORDER", "dmy, mdy or ymd, where 01/02/03 could be any of them.")]
    encoding: Annotated[str, option(_FORMATS, "NAME", "The encoding of text files, such as cp1250.")]
    sheet: Annotated[str, option(_FORMATS, "NAME", "The sheet to read from each workbook.")]
    default_currency: Annotated[str, option(_FORMATS, "CURRENCY", "The currency of rows and files that name none.")]
    rates: Annotated[
        Path, option(_FORMATS, "FILE", "Convert to one currency, by a table of currency, rate and optionally date.")
    ]

    engine: Annotated[Literal["duckdb", "spark"], option(_ENGINE, "ENGINE", "duckdb (the default) or spark.")]
    master: Annotated[str, option(_ENGINE, "URL", "The Spark master. Without one, Spark runs on this machine.")]
    memory: Annotated[str, option(_ENGINE, "SIZE", "Memory to stay within, such as 8GB. The rest spills to disk.")]
    threads: Annotated[int, option(_ENGINE, "N", "How many cores to use. The default is all of them.")]


class SectionedCommand(TyperCommand):
    """Help in sections, which Typer itself offers only through Rich, at twice the start-up time."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        # Typer puts required arguments in braces, which read as a list of choices.
        return [piece.strip("{}") for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                title = getattr(parameter, "rich_help_panel", None) or f"{parameter.param_type_name.title()}s"
                term, description = record
                sections[title].append((term.split()[0] if title == "Arguments" else term, description))
        for title in sorted(sections, key=lambda title: (title != "Arguments", title != "Options")):
            with formatter.section(title):
                formatter.write_dl(sections[title])
