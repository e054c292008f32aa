"""The manual's examples run, and what it names exists."""

import json
import re
import shlex
import subprocess
from datetime import date
from pathlib import Path

import pytest
import typer
from pyarrow import csv, parquet
from typer.testing import CliRunner

import wassprop
from wassprop.cli.app import app
from wassprop.profiles.table import REASONS, SOURCES

ROOT = Path(__file__).parents[1]
PAGES = sorted(path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
VIEWS = {"totals.parquet", "totals.csv", "profiles_by.parquet", "profiles_by.csv"}


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def commands(block):
    return block.replace("\\\n", " ").splitlines()


def run_examples(page, folder):
    """Run a page's shell and Python blocks in order. Installing and `make` are left to .ci/run."""
    blocks, names = BLOCK.findall(read(page)), {}
    assert blocks
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for language, block in blocks:
            if language == "python":
                exec(compile(block, page, "exec"), names)
            for line in commands(block) if language == "sh" else []:
                program, *arguments = shlex.split(line, comments=True)
                if program == "wassprop":
                    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
                    assert result.exit_code == 0, result.output
                elif program not in ("make", "pip"):
                    subprocess.run(line, shell=True, check=True)
    return names


def listed(page, heading):
    """The code words in the first column of the table under a heading."""
    section = re.split(r"^#+ ", read(page).split(f"# {heading}\n")[1], flags=re.MULTILINE)[0]
    cells = re.findall(r"^\| (`.*?) \|", section, flags=re.MULTILINE)
    return [word for cell in cells for word in re.findall(r"`(.*?)`", cell)]


def test_the_readme_runs_on_a_file_with_the_users_own_columns(tmp_path):
    payments = wassprop.simulate(150, days=130, currencies=1, busy=0.9, withheld=0.2).transactions
    cards = payments["Account"].combine_chunks().dictionary_encode().indices.to_numpy() + 4700
    table = payments.select(["Amount Paid", "Account.1", "Timestamp"]).rename_columns(["gross", "merchant", "date"])
    csv.write_csv(table.append_column("card", [cards])[:-200], tmp_path / "payments.csv")
    csv.write_csv(table.append_column("card", [cards])[-200:], tmp_path / "july.csv")
    names = run_examples("README.md", tmp_path)
    assert names["result"].sources["reconstructed"] > 0
    assert (tmp_path / "limits/totals.csv").is_file()
    assert (tmp_path / "july/alerts.csv").is_file()


@pytest.mark.parametrize("page", ["docs/api.md", "docs/estimator.md"])
def test_the_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


def test_the_walkthrough_holds_and_writes_what_the_outputs_page_lists(tmp_path):
    names = run_examples("docs/walkthrough.md", tmp_path)
    (explanation,) = tmp_path.glob("limits/explanations/*.json")
    assert json.loads(explanation.read_bytes())["answer"]["n_amounts"] == 4
    assert names["alerts"].head(5).query("account == '0010/8B54CDA20'").row.tolist() == [2727]
    assert len(list(tmp_path.glob("july/explanations/*.json"))) == 1
    assert set(parquet.read_table(tmp_path / "august/totals.parquet")["period"].to_pylist()) == {date(2024, 8, 1)}
    july = (
        parquet.read_table(tmp_path / "july/profiles.parquet")
        .to_pandas()
        .merge(names["limits"][["account", "p95"]], on=["account", "p95"])
    )
    assert len(july) == len(names["limits"]) == 600
    assert 0.02 < july.above_p95.sum() / july.n_amounts.sum() < 0.09

    page, folders = "docs/outputs.md", [tmp_path / "limits", tmp_path / "july"]
    fitted, scored = (parquet.read_schema(folder / "profiles.parquet").names for folder in folders)
    assert sorted(fitted) == sorted(listed(page, "Columns"))
    assert sorted(scored) == sorted([name for name in fitted if "hidden" not in name] + listed(page, "Predictions"))
    written = {path.name for folder in folders for path in folder.iterdir() if path.is_file()}
    assert written == {*listed(page, "Files")} - {"profiles_by.parquet", "profiles_by.csv"}
    keys = {key for folder in folders for key in json.loads((folder / "run.json").read_bytes())}
    assert keys == set(listed(page, "The record"))


def test_totals_and_groups_have_the_files_and_columns_that_are_listed(tmp_path):
    names = run_examples(page := "docs/forecasts.md", tmp_path)
    assert {path.name for path in (tmp_path / "weekly").iterdir()} & {*listed("docs/outputs.md", "Files")} >= VIEWS
    assert {*names["scored"].totals} == {*listed(page, "Totals")}
    assert {*names["result"].profiles_by} - {"channel"} == {*listed(page, "Groups")} - {"--by"}


def test_every_source_and_reason_is_listed_in_order():
    assert listed("docs/outputs.md", "Sources") == list(SOURCES)
    assert listed("docs/outputs.md", "Reasons") == list(REASONS)


def test_every_public_name_is_listed():
    names = {word.partition("(")[0] for word in listed("docs/api.md", "Python API")}
    assert names == set(wassprop.__all__) - {"__version__"}


def test_the_architecture_lists_every_package_and_names_real_files():
    page, source = "docs/architecture.md", ROOT / "src/wassprop"
    assert set(listed(page, "Architecture")) == {f"{path.parent.name}/" for path in source.glob("*/__init__.py")}
    assert [name for name in re.findall(r"`(\S+\.py)`", read(page)) if not (source / name).is_file()] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", read(page))):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(path)), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_options_and_make_targets_exist(page):
    options = {
        name: {"--help", *(option for parameter in command.params for option in parameter.opts)}
        for name, command in typer.main.get_command(app).commands.items()
    }
    benchmarks = re.findall(r'"(--[a-z-]+)"', "".join(map(read, ROOT.glob("benchmarks/*.py"))))
    spans = re.findall(r"`([^`]+)`", BLOCK.sub("", read(page)))
    lines = [line for language, block in BLOCK.findall(read(page)) if language == "sh" for line in commands(block)]
    for text in spans + lines:
        used = set(re.findall(r"(?<!\S)--[a-z-]+", text))
        if text.startswith("--"):
            assert used <= set(benchmarks).union(*options.values())
        elif command := re.match(r"wassprop ([a-z]+)", text):
            assert used <= options[command[1]]
        elif target := re.match(r"make ([a-z-]+)", text):
            assert f"\n{target[1]}:" in read("Makefile")
