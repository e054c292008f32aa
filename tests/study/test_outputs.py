"""The files of a study, and the command that writes them."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import wassprop
from tests.study.payments import QUICK
from wassprop.cli.app import app
from wassprop.cli.evaluate import summarize
from wassprop.jobs.evaluation import FILES
from wassprop.report.study import error_figures, figures
from wassprop.study.findings import headline
from wassprop.study.records import StudyCandidate

HOSTILE = "=1+1 <b>$x^$</b>"


@pytest.fixture(scope="module")
def command_run(payments, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    frame = pl.from_arrow(payments).with_columns(account=HOSTILE + pl.col("account")).rename({"account": "holder"})
    frame.write_parquet(folder / "payments.parquet")
    arguments = ["evaluate", str(folder / "payments.parquet"), "-o", str(folder / "out"), "--account", "holder"]
    arguments += [
        "--protocol",
        "cosine",
        "--sample-size",
        "40",
        "--replications",
        "2",
        "--graph",
        "knn",
        "--rate",
        "0.2",
    ]
    run = CliRunner().invoke(app, [*arguments, "--where", "branch=branch 1", "--where", "branch=branch 2"])
    assert run.exit_code == 0, run.exception
    return folder, run.stdout


def test_the_command_writes_every_file_and_passes_its_checks(command_run):
    folder, output = command_run
    assert all((folder / "out" / name).stat().st_size for name in FILES)
    assert (folder / "out/figures/networks.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "out/figures/networks.pdf").read_bytes().startswith(b"%PDF")
    page = (folder / "out/report.html").read_text(encoding="utf-8")
    assert page.count("<img ") == len(list((folder / "out/figures").glob("*.png")))
    assert "13 of 13 checks passed" in output
    manifest = json.loads((folder / "out/run_manifest.json").read_text())
    assert manifest["sample_sha256"] == hashlib.sha256((folder / "out/sample.csv").read_bytes()).hexdigest()


def test_users_text_stays_text(command_run):
    folder, _ = command_run
    assert pl.read_csv(folder / "out/sample.csv")["account"].str.starts_with("'" + HOSTILE).all()
    assert pl.read_parquet(folder / "out/errors.parquet")["account"].str.starts_with(HOSTILE).all()


def test_every_output_with_cosine_errors_says_that_the_graph_reads_the_target(command_run, cosine):
    folder, output = command_run
    names = ["summary.csv", "replications.csv", "comparisons.csv", "gains.csv", "report.html", "run_manifest.json"]
    texts = [(folder / "out" / name).read_text(encoding="utf-8") for name in names]
    errors = pl.read_parquet(folder / "out/errors.parquet").filter(method="iterative")
    study = cosine.study
    drawn = [
        error_figures.methods(study),
        error_figures.error_boxes(study),
        error_figures.error_by_rate(study, "behavioral"),
        figures.cases(study, StudyCandidate("behavioral", "mst", "iterative")),
    ]
    for text in [output, *texts, *errors["caution"], *(figure.get_supxlabel() for figure in drawn)]:
        assert "built from the target" in text


def test_the_saved_configuration_repeats_the_run_exactly(command_run):
    folder, _ = command_run
    again = wassprop.evaluate(folder / "payments.parquet", protocol=folder / "out/analysis_config.json")
    assert again.errors.to_pydict() == pq.read_table(folder / "out/errors.parquet").to_pydict()


def test_the_order_of_rows_and_columns_changes_nothing(payments, leakage_aware):
    shuffled = payments.take(np.random.default_rng(1).permutation(len(payments))).select(payments.column_names[::-1])
    again = wassprop.evaluate(shuffled, protocol="leakage-aware", sample_size=80, replications=3)
    assert again.sample.equals(leakage_aware.sample)
    assert again.errors.equals(leakage_aware.errors)


def test_tables_come_back_as_the_kind_of_frame_that_went_in(payments):
    result = wassprop.evaluate(pl.from_arrow(payments), **QUICK)
    assert isinstance(result.summary, pl.DataFrame)
    assert result.errors.columns == ["regime", "graph", "method", "rate", "replication", "account", "w1", "w2"]


@pytest.mark.parametrize(("gain", "words"), [(0.2, "20% below"), (-0.03, "3% above"), (-1e-16, "level with")])
def test_the_headline_sets_the_best_graph_against_no_graph(leakage_aware, gain, words):
    study = leakage_aware.study
    assert f", {words} the " in headline(replace(study, summary=[row | {"w2_gain": gain} for row in study.summary]))


def test_a_failed_check_leads_the_report_and_closes_the_summary(payments, capsys):
    result = wassprop.evaluate(payments, **QUICK, graph="full")
    damaged = replace(result, study=replace(result.study, comparisons=result.study.comparisons[1:]))
    page = damaged._repr_html_()
    assert 0 < page.index("The check method_tests failed") < page.index("the best graph is")
    summarize(damaged)
    assert "The check method_tests failed" in capsys.readouterr().out.splitlines()[-2]
