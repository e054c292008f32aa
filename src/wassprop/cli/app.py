"""The `wassprop` command: its subcommands, and how it ends when something goes wrong.

A subcommand imports its job inside its function, so that `--help` loads no numerical library.
"""

import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from wassprop import __version__
from wassprop.cli import demo, evaluate, explain, predict, reconstruct, simulate, terminal
from wassprop.cli.groups import with_option_groups
from wassprop.cli.options import SectionedCommand
from wassprop.errors import WasspropError

# In the order that --help lists them.
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.command,
    "reconstruct": reconstruct.command,
    "explain": explain.command,
    "predict": predict.command,
    "evaluate": evaluate.command,
    "simulate": simulate.command,
}


def _show_version(wanted: bool) -> None:
    if wanted:
        terminal.say(f"wassprop {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Estimate how large each account's payments are likely to be, including accounts whose amounts are withheld,
    whose history is short, or that have just opened.

    Start with `wassprop demo`.
    """


app = typer.Typer(
    callback=_root,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for name, command in COMMANDS.items():
    app.command(name, cls=SectionedCommand)(with_option_groups(command))


def main() -> None:
    """Run the command line. What the user can put right ends in one message; only a bug shows a traceback."""
    received: list[int] = []

    def interrupt(number: int, frame: object) -> NoReturn:
        received.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    # Windows has no SIGHUP, and a run under nohup is meant to outlive its terminal.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, interrupt)
    try:
        with terminal.progress():
            app(prog_name="wassprop")
    except BaseException as error:
        # An engine that is interrupted in mid-query raises an error of its own, so the signal is what counts.
        if received:
            _fail("interrupted.", status=128 + received[0])
        if isinstance(error, WasspropError):
            _fail(str(error))
        if isinstance(error, OSError):
            _fail(f"{error.strerror or error}: {error.filename}" if error.filename else f"{error.strerror or error}")
        if isinstance(error, MemoryError):
            _fail("out of memory.\nRead fewer rows with --where, or leave the engine less with --memory.")
        raise


def _fail(message: str, status: int = 1) -> NoReturn:
    # After a hangup there is no terminal to write to.
    with suppress(OSError):
        terminal.say(f"Error: {message}", err=True)
    sys.exit(status)
