from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import wassprop
from tests.study.payments import QUICK
from wassprop.study import regimes
from wassprop.study.findings import cautions
from wassprop.study.predictions import fixed_predictions
from wassprop.study.sample_graphs import build_graphs


def test_in_core_hidden_shares_change_neither_the_graph_nor_any_prediction(leakage_aware):
    study = leakage_aware.study
    protocol = replace(study.protocol, regimes=("core",), methods=(*study.protocol.methods, "iterative"), bounds=True)
    sample, mask = study.samples[0], study.masks[-1]
    shares = np.where(mask.hidden[:, None], np.random.default_rng(0).dirichlet(np.ones(4), len(sample)), sample.shares)
    table = pl.from_arrow(sample.table).with_columns(**{f"share_{k + 1}": shares[:, k] for k in range(4)})
    changed = replace(sample, table=table.to_arrow())
    graphs = [build_graphs(each, protocol, ()) for each in (sample, changed)]
    for key, fixed in graphs[0].items():
        assert (fixed.graph.matrix() != graphs[1][key].graph.matrix()).nnz == 0
    before, after = (fixed_predictions(*pair, mask, protocol) for pair in zip((sample, changed), graphs, strict=True))
    assert len(before) == 18
    for candidate, prediction in before.items():
        assert prediction.quantiles.tobytes() == after[candidate].quantiles.tobytes()
        assert prediction.bound == after[candidate].bound


def test_scrambling_moves_exactly_the_predictions_that_are_labeled(leakage_aware, cosine):
    rows = [*leakage_aware.study.audit, *cosine.study.audit]
    assert {bool(row["changed"]) for row in rows} == {True, False}
    assert all(bool(row["changed"]) == bool(row["caution"]) for row in rows)


def test_the_rerun_catches_a_feature_that_hides_what_it_is_made_from(payments, monkeypatch):
    monkeypatch.setattr(regimes, "_COUNTS", (regimes.Feature("amount_mean", regimes.Origin.STRUCTURE),))
    study = wassprop.evaluate(payments, **QUICK).study
    assert any(caution.startswith("Leak:") for caution in cautions(study, []))


@pytest.mark.parametrize(
    "leak", [pl.col("amount").median() * 3, pl.col("amount").mean().log().round().cast(pl.String) + "x"]
)
def test_an_attribute_made_from_the_amounts_is_named(payments, leak):
    accounts = pl.from_arrow(payments).group_by("account").agg(limit=leak, opened=pl.col("time").min())
    accounts = accounts.with_columns(
        owner=pl.col("account") + "!", gaps=pl.when(pl.col("opened").dt.day() > 3).then(1.5)
    )
    study = wassprop.evaluate(payments, accounts=accounts, **QUICK | {"sample_size": "all"}).study
    assert [row["attribute"] for row in study.attributes if row["suspicious"]] == ["limit"]
    assert any('"limit"' in caution for caution in cautions(study, []))
