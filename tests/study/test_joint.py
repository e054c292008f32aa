"""Joint histograms of group and class."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog

import wassprop
from tests.study.payments import QUICK
from wassprop.errors import WasspropError
from wassprop.reading.opening import open_ledger
from wassprop.study import joint
from wassprop.study.joint import JointHistograms
from wassprop.study.population import prepare
from wassprop.study.protocol import Protocol
from wassprop.study.sampling import draw_samples


@pytest.fixture(scope="module")
def frame(payments):
    """Wires are thirty times as large as other payments, whoever makes them."""
    channel = pl.Series(np.random.default_rng(0).choice(["card", "cash", "wire"], len(payments)))
    return pl.from_arrow(payments).with_columns(
        pl.col("amount") * pl.when(channel == "wire").then(30).otherwise(1), channel=channel
    )


@pytest.fixture(scope="module")
def result(frame):
    return wassprop.evaluate(frame, **QUICK, graph="knn", by="channel", strengths=[0.1])


def test_no_graph_scores_what_a_plain_transport_problem_gives(frame, result):
    sample, hidden = result.study.samples[0], result.study.masks[0].hidden
    counts = np.zeros((len(sample), 3, 4))
    for node, key in enumerate(sample.accounts.to_pylist()):
        for channel, amount in frame.filter(account=key).select("channel", "amount").iter_rows():
            counts[node, ["card", "cash", "wire"].index(channel), sum(amount > sample.cuts)] += 1
    shares = counts / counts.sum(axis=(1, 2), keepdims=True)
    usual = shares[~hidden].sum(axis=0) / shares[~hidden].sum(axis=(0, 2))[:, None]
    cost = [(k - m) ** 2 + (g != h) for g, k in np.ndindex(3, 4) for h, m in np.ndindex(3, 4)]
    margins = np.vstack([np.kron(np.eye(12), np.ones(12)), np.kron(np.ones(12), np.eye(12))])
    errors = [
        np.sqrt(linprog(cost, A_eq=margins, b_eq=np.append(truth, truth.sum(axis=1)[:, None] * usual)).fun)
        for truth in shares[hidden]
    ]
    assert result.table("joint").filter(method="no graph")["w2"].item() == pytest.approx(np.mean(errors), abs=1e-5)


def test_where_groups_differ_the_joint_profile_beats_the_product_of_its_margins(result):
    assert result.table("joint").filter(method="wassprop's margins")["w2_excess_low"].item() > 0
    assert "On joint histograms, Sinkhorn at its best" in result._repr_html_()


def test_rare_groups_are_merged_and_the_classes_keep_their_shares(frame, monkeypatch):
    monkeypatch.setattr(joint, "_MOST_BINS", 20)
    with open_ledger(frame) as ledger:
        (sample,), _ = draw_samples(prepare(ledger, Protocol()), Protocol())
        found = JointHistograms.of(sample, ("channel", "weekday"))
    assert (found.shares.shape[1], len(found.places)) == (5, 21)
    assert found.shares.sum(axis=1) == pytest.approx(sample.shares)


@pytest.mark.parametrize(
    ("options", "message"), [({"by": "color"}, "grouped by"), ({"by": "channel", "scale": "log"}, "classes")]
)
def test_what_makes_no_joint_histogram_is_refused(frame, options, message):
    with pytest.raises(WasspropError, match=message):
        wassprop.evaluate(frame, **QUICK, **options)
