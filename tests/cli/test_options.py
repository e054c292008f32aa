from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer
from typer.testing import CliRunner

from wassprop.cli.groups import with_option_groups
from wassprop.cli.options import Files, Given, Output, ReadingOptions, SectionedCommand
from wassprop.options import FRACTION, POSITIVE, Options, option, setting, several, whole


@dataclass(frozen=True)
class Example(Options):
    seed: int = option("Trial", 7, whole(0), "N", "A seed.")
    rates: tuple = option("Trial", (0.1, 0.2), several(FRACTION), "SHARE", "A rate.", name="rate")
    ridge: float = setting(1.0, POSITIVE)


def invoke(line):
    calls = []

    def command(
        output: Output, reading: ReadingOptions, bank: Annotated[Given, Example.options()], files: Files = None
    ):
        calls.append((output, reading, bank, files))

    app = typer.Typer(rich_markup_mode=None)
    app.command(cls=SectionedCommand)(with_option_groups(command))
    return CliRunner().invoke(app, line.split()), calls


def test_each_group_receives_only_its_options_that_were_given():
    _, calls = invoke("a.csv -o out --account bank --account id --seed 0 --exclude-self-transfers --threads 2")
    reading = {"account": ["bank", "id"], "exclude_self_transfers": True, "threads": 2}
    assert calls == [(Path("out"), reading, {"seed": 0}, [Path("a.csv")])]


def test_options_that_were_not_given_leave_the_defaults_to_python():
    _, [(_, reading, bank, _)] = invoke("-o out")
    assert reading == bank == {}


def test_a_wrong_choice_is_refused_with_the_right_ones():
    result, calls = invoke("-o out --sign minus")
    assert (result.exit_code, calls) == (2, [])
    assert "absolute" in result.output


def test_help_lists_options_under_their_sections():
    text = invoke("--help")[0].output
    places = [text.index(part) for part in ("Arguments:", "Options:", "--output", "Rows:", "--where", "Engine:")]
    assert places == sorted(places)


def test_a_field_becomes_an_option_with_its_help_and_default():
    text = " ".join(invoke("--help")[0].output.split())
    assert "Trial: --seed N A seed. The default is 7. --rate SHARE A rate. The default is 0.1, 0.2." in text
    assert "ridge" not in text
    assert invoke("-o out --rate 0.5 --rate 0.25")[1][0][2] == {"rate": [0.5, 0.25]}
