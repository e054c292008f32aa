"""Each kind of mask, as a whole study applies it."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.sparse.csgraph import connected_components

import wassprop
from tests.study.payments import QUICK
from wassprop.errors import WasspropError
from wassprop.report.study import error_figures, tables
from wassprop.study.checks import run_checks
from wassprop.study.findings import cautions


def hidden_sets(result):
    found = defaultdict(set)
    for row in result.errors.to_pylist():
        found[row["rate"], row["replication"]].add(row["account"])
    return found


def run(payments, **options):
    result = wassprop.evaluate(payments, **QUICK | {"graph": "knn"} | options)
    assert [check.check for check in run_checks(result.study, ()) if not check.passed] == ["figures"]
    assert {"w2", "w2_gain", "w2_floor", "fallbacks", "coverage"} <= set(result.summary.column_names)
    return result


def test_each_nested_rate_contains_the_last(payments):
    hidden = hidden_sets(run(payments, mask="nested", rate=[0.3, 0.1, 0.2]))
    assert all(hidden[0.1, number] < hidden[0.2, number] < hidden[0.3, number] for number in (1, 2))
    assert hidden[0.1, 1] != hidden[0.1, 2]


def test_the_activity_mask_hides_the_quietest_once(payments):
    result = run(payments, mask="activity", rate=0.55, sample_size="all")
    (hidden,) = hidden_sets(result).values()
    counts = {row["account"]: row["n_transactions"] for row in result.sample.to_pylist()}
    assert max(counts[account] for account in hidden) <= min(counts[account] for account in counts.keys() - hidden)
    assert set(result.comparisons["p_value"].to_pylist()) == {1.0}


def test_the_amount_mask_hides_larger_payers(payments):
    result = run(payments, mask="amount")
    means = result.sample["amount_mean"].to_numpy()
    assert all(np.median(means[mask.hidden]) > np.median(means[~mask.hidden]) for mask in result.study.masks)


@pytest.mark.parametrize("source", ["transactions", "accounts"])
def test_the_group_mask_hides_whole_branches(payments, source):
    branches = pl.from_arrow(payments).select("account", "branch").unique()
    inputs = {"accounts": branches} if source == "accounts" else {}
    result = run(payments.drop_columns("branch") if inputs else payments, mask="group:branch", rate=0.01, **inputs)
    branch, sampled = dict(branches.iter_rows()), result.sample["account"].to_pylist()
    labels = [row[0] for row in tables.group_table(result.study).rows]
    assert len(set(labels)) == 2
    for label, hidden in zip(labels, hidden_sets(result).values(), strict=True):
        assert hidden == {account for account in sampled if branch[account] == label}
    assert labels[0] in error_figures.hidden_groups(result.study).axes[0].get_yticklabels()[0].get_text()


@pytest.mark.parametrize(("accounts", "held", "named"), [(40, 0.8, False), (40, 0.65, True), (4000, 0.8, True)])
def test_a_group_is_named_where_its_bound_falls_short_beyond_chance(payments, accounts, held, named):
    study = run(payments, mask="group:branch", rate=0.01).study
    rows = [row | {"hidden": accounts, "coverage": held} for row in study.replications]
    found = cautions(replace(study, replications=rows), [])
    assert any(f"{held:.0%} of {accounts:,} accounts" in caution for caution in found) == named


def test_one_group_cannot_be_hidden(payments):
    with pytest.raises(WasspropError, match="two groups or more"):
        wassprop.evaluate(payments, **QUICK, mask="group:branch", where="branch=branch 1")


def test_the_component_mask_leaves_only_fallbacks(payments):
    result = run(payments, mask="component", neighbors=2)
    _, labels = connected_components(result.study.drawn_graphs["knn"])
    assert all(set(labels[mask.hidden]).isdisjoint(labels[~mask.hidden]) for mask in result.study.masks)
    (row,) = (row for row in result.summary.to_pylist() if row["method"] == "w2-harmonic")
    assert row["fallbacks"] == row["hidden"]
    assert row["w2_gain"] == pytest.approx(0, abs=1e-9)


def test_bounds_hold_under_random_masks_and_fail_when_the_hidden_differ(payments):
    def coverage(frame, mask):
        summary = run(frame, mask=mask, replications=20, confidence=0.8, sample_size="all").summary
        return pl.DataFrame(summary).filter(method="global-barycenter")["coverage"].item()

    assert coverage(payments, "random") == pytest.approx(0.8, abs=0.08)
    frame = pl.from_arrow(payments).with_columns(
        large=(pl.col("amount").median().over("account") > 400).cast(pl.String)
    )
    assert coverage(frame.to_arrow(), "group:large") < 0.5


def test_too_few_accounts_give_no_bound_in_place_of_one_that_always_holds(payments):
    result = wassprop.evaluate(payments, **QUICK | {"sample_size": 30}, mask="group:branch")
    assert "coverage" not in result.summary.column_names
    assert error_figures.hidden_groups(result.study).axes[0].lines


def test_shared_counterparties_carry_the_signal_and_read_no_amount(payments):
    result = run(payments, mask="random", graph=["flow", "shared", "multiplex"])
    rows = {row["graph"]: row for row in result.summary.to_pylist() if row["method"] == "w2-harmonic"}
    assert rows["flow"]["fallbacks"] == rows["flow"]["hidden"]
    assert rows["shared"]["w2_gain"] > 0.3
    assert rows["multiplex"]["w2_gain"] > 0.2
    assert not any(row["changed"] for row in result.study.audit)


def test_flow_joins_accounts_that_pay_each_other(payments):
    partner = "a" + (pl.col("account").str.slice(1).cast(pl.Int64) ^ 1).cast(pl.String).str.zfill(3)
    result = run(pl.from_arrow(payments).with_columns(counterparty=partner).to_arrow(), mask="random", graph="flow")
    numbers = {int(account[1:]) for account in result.sample["account"].to_pylist()}
    assert result.graphs["edges"].to_pylist() == [sum(number ^ 1 in numbers for number in numbers) // 2]
