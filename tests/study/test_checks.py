"""Each reproducibility check passes on a sound study, and fails on one that is damaged in its own way."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from wassprop.study.checks import run_checks

NAMES = ["profiles", "networks", "methods", "error_boxes", "error_by_rate_core", "error_by_rate_extended"]
FIGURES = [f"{name}.{kind}" for name in [*NAMES, "cases_full", "cases_knn", "cases_mst"] for kind in ("png", "pdf")]


def with_table(study, change):
    return replace(study, samples=[replace(study.samples[0], table=change(study.samples[0].table))])


def with_first(study, field, change):
    first, *rest = getattr(study, field)
    return replace(study, **{field: [change(first), *rest]})


def without_family(study, family):
    lost = next(row for row in study.comparisons if row["family"] == family)
    return replace(study, comparisons=[row for row in study.comparisons if row is not lost])


DAMAGE = {
    "sample_size": lambda study: with_table(study, lambda table: table.slice(1)),
    "unique_accounts": lambda study: with_table(study, lambda table: table.take([1, *range(1, len(table))])),
    "unit_sums": lambda study: with_table(
        study, lambda table: table.drop_columns("share_4").append_column("share_4", pa.repeat(0.5, len(table)))
    ),
    "configuration_grid": lambda study: replace(study, summary=study.summary[1:]),
    "replications": lambda study: replace(study, trials=study.trials[1:]),
    "hidden_counts": lambda study: with_first(study, "trials", lambda t: replace(t, errors={"w1": t.errors["w1"][1:]})),
    "shared_masks": lambda study: with_first(study, "trials", lambda trial: replace(trial, nodes=trial.nodes + 1)),
    "finite_metrics": lambda study: with_first(study, "replications", lambda row: row | {"w2": np.nan}),
    "anchored_components": lambda study: with_first(study, "trials", lambda trial: replace(trial, unanchored=1)),
    "method_tests": lambda study: without_family(study, "methods"),
    "graph_tests": lambda study: without_family(study, "graphs"),
    "valid_p_values": lambda study: with_first(study, "comparisons", lambda row: row | {"p_holm": 1.2}),
}


def failed(study, figures=FIGURES):
    return [check.check for check in run_checks(study, figures) if not check.passed]


def test_a_sound_study_passes_all_13(leakage_aware):
    checks = run_checks(leakage_aware.study, FIGURES)
    assert [check.check for check in checks if check.passed] == [*DAMAGE, "figures"]
    assert len(checks) == 13


@pytest.mark.parametrize("name", DAMAGE)
def test_each_check_fails_on_its_own_damage(leakage_aware, name):
    assert failed(DAMAGE[name](leakage_aware.study)) == [name]


def test_a_missing_figure_fails_its_check(leakage_aware):
    assert failed(leakage_aware.study, FIGURES[1:]) == ["figures"]
