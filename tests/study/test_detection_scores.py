"""The measures of a ranking, and what is said of them."""

import numpy as np
import pytest
from scipy.stats import kstest
from sklearn.metrics import average_precision_score

from wassprop.study.detection import Detection
from wassprop.study.detection_features import Evidence
from wassprop.study.detection_rankings import METHODS, cross_validated
from wassprop.study.detection_scores import MEASURES, CaseRanking, ranking_rows
from wassprop.study.detection_verdict import verdict


def said(scores, bad, accounts):
    rows = ranking_rows(dict(zip(METHODS, scores, strict=True)), bad, accounts, 0.05, 0)
    return " ".join(verdict(Detection("flag", "payment", None, {}, rows, [], [], [])))


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_is_scikit_learns_with_ties_gaps_and_weights(seed):
    rng = np.random.default_rng(seed)
    bad, weights = rng.random(300) < 0.1, rng.exponential(size=300)
    scores = np.where(rng.random(300) < 0.1, np.nan, (bad + rng.normal(size=300)).round(1))
    expected = average_precision_score(bad, np.nan_to_num(scores, nan=-99), sample_weight=weights)
    assert CaseRanking.of(scores, bad).measures(weights)[0] == pytest.approx(expected)


def test_a_line_through_a_tie_takes_its_share_of_the_cases():
    scores, bad = np.r_[np.full(5, 2.0), np.ones(20), np.zeros(975)], np.isin(np.arange(1000), [0, 1, 5, 6, 7, 8, 999])
    found = dict(zip(MEASURES, CaseRanking.of(scores, bad).measures(np.ones(1000)), strict=True))
    assert [found["precision_at_0.005"], found["precision_at_0.01"]] == pytest.approx([2 / 5, 3 / 10])
    assert found["recall_at_0.01"] == pytest.approx(3 / 7)


@pytest.mark.parametrize("together", [1, 6])
def test_on_random_labels_a_ranking_hardly_ever_beats_a_random_order(together):
    sentences = []
    for rng in map(np.random.default_rng, range(10)):
        *scores, draw = np.repeat(rng.random((5, 600 // together)), together, axis=1)
        sentences.append(said(scores, draw < 0.2, np.arange(600) // 6))
    # At a level of 5%, three false findings in ten have a chance of 1%.
    assert sum(not each.endswith("a random order, and wassprop adds nothing.") for each in sentences) < 3


def test_random_labels_get_uniform_p_values():
    rng = np.random.default_rng(0)
    rankings = (CaseRanking.of(rng.random(400), rng.random(400) < 0.05) for _ in range(200))
    assert kstest([ranking.p_value(rng.integers(400, size=99)) for ranking in rankings], "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    ("signals", "words"),
    [
        ((0, 3, 1, 3), ["wassprop helps", "chance beats"]),
        ((2, 2, 2, 2), ["wassprop adds nothing that this data can show", "cannot be told from"]),
        ((3, 0, 3, 1), ["make a boosted model worse", "no better than a random order, and is worse than"]),
    ],
)
def test_the_verdict_follows_the_paired_intervals(signals, words):
    rng = np.random.default_rng(0)
    bad = rng.random(600) < 0.1
    sentence = said(np.outer(signals, bad) + rng.normal(size=600), bad, np.arange(600))
    assert all(word in sentence for word in words), sentence


def test_many_cases_in_a_few_accounts_are_too_few_to_tell():
    accounts = np.arange(600) // 20
    assert said(np.tile(-accounts, (4, 1)), accounts < 3, accounts).endswith("3 accounts, that is too few to tell.")


def test_no_account_is_scored_by_a_model_that_saw_its_label():
    rng = np.random.default_rng(0)
    bad, noise = rng.random(150) < 0.3, rng.normal(size=(4, 150))
    evidence = Evidence(np.arange(150), noise[0], noise[1], {"score": noise[2]}, {"chance": noise[3]})
    # Scored on its own examples, such a model is nearly perfect.
    assert average_precision_score(bad, cross_validated(evidence, bad, 0)["model+wassprop"]) < 0.45
