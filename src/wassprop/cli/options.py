"""Options that several commands share, and help in sections."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from wassprop.reading.options import Reading

Given = dict[str, Any]
"""The options of a group that the user gave; see `groups.py`."""


def option(section: str, metavar: str | None, help: str, *names: str) -> Any:
    """An option listed under `section` in --help. It is named after its parameter unless `names` says otherwise."""
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=section, show_default=False)


Files = Annotated[
    list[Path] | None,
    typer.Argument(metavar="FILE", help="Transactions: CSV, Excel, JSON or Parquet files, archives or folders."),
]
Output = Annotated[
    Path, option("Options", "DIR", "Folder for the results. Your own files in it are left alone.", "--output", "-o")
]
Accounts = Annotated[
    Path | None,
    option("Options", "FILE", "One row per account, with attributes of any type. May list accounts without rows."),
]

# Only `reconstruct` reports by segment.
ReadingOptions = Annotated[Given, {name: each for name, each in Reading.options().items() if name != "segment"}]


class SectionedCommand(TyperCommand):
    """A command that refuses a repeated option, and has its help in sections.

    Typer itself offers sections only through Rich, at twice the start-up time.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Typer would keep the last value of an option that takes only one.
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(given).items():
            if count > 1 and not (parameter.multiple or parameter.is_eager):
                ctx.fail(f"{' or '.join(parameter.opts)} is given {count} times, and counts only once. Give it once.")
        return super().parse_args(ctx, args)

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
        for title in sorted(sections, key=lambda title: (title != "Arguments", title != "Options", title == "Engine")):
            with formatter.section(title):
                formatter.write_dl(sections[title])
