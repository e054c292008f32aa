from dataclasses import fields
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from wassprop.cli.options import Files, Output, ReadingOptions, SectionedCommand, with_option_groups
from wassprop.cli.reconstruct import ModelOptions
from wassprop.cli.simulate import BankOptions
from wassprop.model.settings import Settings as ModelSettings
from wassprop.reading.options import Reading
from wassprop.simulation.settings import Settings


def invoke(line):
    calls = []

    def command(output: Output, reading: ReadingOptions, bank: BankOptions, files: Files = None):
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


@pytest.mark.parametrize(
    ("groups", "records", "others"),
    [([ReadingOptions, ModelOptions], [Reading, ModelSettings], []), ([BankOptions], [Settings], ["accounts"])],
)
def test_every_setting_has_an_option(groups, records, others):
    options = {name for group in groups for name in group.__annotations__}
    assert options | set(others) == {field.name for record in records for field in fields(record)}
