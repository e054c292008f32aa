from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

import wassprop
from tests.study.payments import QUICK
from wassprop.study.noise import noise_floor
from wassprop.study.statistics import holm, t_interval, wilcoxon


@pytest.fixture(autouse=True)
def _quick_statsmodels(monkeypatch):
    """Its Holm correction collects garbage on every call, which would be most of these tests' time."""
    monkeypatch.setattr("gc.collect", lambda: 0)


def means_by(errors, metric, unit=lambda replication: replication):
    found = defaultdict(lambda: defaultdict(list))
    for row in errors.to_pylist():
        found[row["regime"], row["graph"], row["method"], row["rate"]][unit(row["replication"])].append(row[metric])
    return {key: np.array([np.mean(values) for values in units.values()]) for key, units in found.items()}


def scipy_interval(values):
    return tuple(stats.t.interval(0.95, len(values) - 1, loc=values.mean(), scale=stats.sem(values)))


@given(st.lists(st.sampled_from([0.0, 0.01, 0.04, 1.0]) | st.floats(0, 1), min_size=1, max_size=8))
def test_holm_agrees_with_statsmodels(p_values):
    expected = multipletests(p_values, method="holm")[1]
    np.testing.assert_allclose(holm(np.array(p_values)), expected)


def test_identical_methods_give_p_of_one():
    assert wilcoxon(np.zeros(20)) == 1.0
    assert t_interval(np.zeros(20), 0.05) == (0.0, 0.0, 0.0)


def test_one_replication_has_no_interval_and_no_evidence():
    assert t_interval(np.array([0.3]), 0.05) == (0.3, None, None)
    assert wilcoxon(np.array([0.3])) == 1.0


def test_tests_and_families_agree_with_scipy_and_statsmodels(payments):
    result = wassprop.evaluate(payments, **QUICK | {"replications": 20})
    means = {metric: means_by(result.errors, metric) for metric in ("w1", "w2")}
    families = defaultdict(list)
    for row in result.comparisons.to_pylist():
        a, b = (means[row["metric"]][row[f"regime_{s}"], row[f"graph_{s}"], row[f"method_{s}"], 0.2] for s in "ab")
        assert row["p_value"] == pytest.approx(stats.wilcoxon(a, b).pvalue)
        assert (row["difference_low"], row["difference_high"]) == pytest.approx(scipy_interval(a - b))
        families[row["family"], row["metric"], row["family"] != "graphs" and row["graph_a"]].append(row)
    for (family, *_), rows in families.items():
        assert len(rows) == {"methods": 6, "control": 4, "graphs": 3}[family]
        rejected, adjusted, *_ = multipletests([row["p_value"] for row in rows], method="holm")
        assert [row["p_holm"] for row in rows] == pytest.approx(adjusted)
        assert [row["significant"] for row in rows] == rejected.tolist()


def test_the_summary_is_an_interval_over_replication_means(leakage_aware):
    means = means_by(leakage_aware.errors, "w2")
    for row in leakage_aware.summary.to_pylist():
        values = means[row["regime"], row["graph"], row["method"], row["rate"]]
        assert (row["w2"], row["w2_low"], row["w2_high"]) == pytest.approx((values.mean(), *scipy_interval(values)))


def test_with_repeated_samples_the_interval_is_over_the_samples(payments):
    result = wassprop.evaluate(payments, **QUICK, samples=3)
    assert len({tuple(result.table(name)["account"].to_pylist()) for name in ("sample", "sample_2", "sample_3")}) == 3
    means = means_by(result.errors, "w2", unit=lambda replication: (replication - 1) // 2)
    for row in result.summary.to_pylist():
        values = means[row["regime"], row["graph"], row["method"], row["rate"]]
        assert (row["w2_low"], row["w2_high"]) == pytest.approx(scipy_interval(values))
    assert set(result.comparisons["pairs"].to_pylist()) == {3}


def test_the_noise_floor_is_the_binomial_expectation():
    shares, counts = np.array([[0.5, 0.5]] * 200 + [[1.0, 0.0]]), np.full(201, 16)
    floor = noise_floor(shares, counts, seed=0)
    gaps = np.abs(np.arange(17) / 16 - 0.5)
    chances = stats.binom.pmf(np.arange(17), 16, 0.5)
    assert floor["w1"][:200].mean() == pytest.approx(chances @ gaps, rel=0.02)
    assert floor["w2"][:200].mean() == pytest.approx(chances @ np.sqrt(gaps), rel=0.02)
    assert floor["w2"][200] == 0
