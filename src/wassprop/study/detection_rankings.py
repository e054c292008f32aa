"""The four ways to rank cases."""

from collections.abc import Callable

import numpy as np

from wassprop.arrays import BoolArray, FloatArray
from wassprop.study.detection_features import Columns, Evidence

OWN_HISTORY, CHANCE, MODEL, COMBINED = METHODS = ("own-history", "chance", "model", "model+wassprop")
RIVALS = {CHANCE: OWN_HISTORY, COMBINED: MODEL}
"""Each ranking that uses wassprop, and the same kind of ranking without it."""

Scores = dict[str, FloatArray]

FEWEST_EXAMPLES = 5
"""A boosted model needs this many bad cases to learn from, and as many clean ones."""

_FOLDS = 5


def can_learn(bad: BoolArray) -> bool:
    return min(bad.sum(), (~bad).sum()) >= FEWEST_EXAMPLES


def trained(examples: Evidence, bad: BoolArray, seed: int) -> Callable[[Evidence], Scores]:
    """Every ranking's scores, as a function of the evidence. The most suspect case has the highest."""
    plain, combined = _boosted(examples.plain, bad, seed), _boosted(examples.plain | examples.wassprop, bad, seed)
    return lambda asked: {
        OWN_HISTORY: asked.own_history,
        CHANCE: asked.chance,
        MODEL: plain(asked.plain),
        COMBINED: combined(asked.plain | asked.wassprop),
    }


def cross_validated(evidence: Evidence, bad: BoolArray, seed: int) -> Scores:
    """Score each account with models that never saw its label. The folds have equally many cases."""
    order = np.lexsort((np.random.default_rng(seed).random(len(bad)), bad))
    folds = np.argsort(order) % _FOLDS
    scores: Scores = {method: np.empty(len(bad)) for method in METHODS}
    for held_out in (folds == fold for fold in np.unique(folds)):
        for method, values in trained(evidence[~held_out], bad[~held_out], seed)(evidence[held_out]).items():
            scores[method][held_out] = values
    return scores


def _boosted(examples: Columns, bad: BoolArray, seed: int) -> Callable[[Columns], FloatArray]:
    # The papers' protocols need no learner, and it is slow to load.
    from sklearn.ensemble import HistGradientBoostingClassifier

    if not can_learn(bad):
        return lambda asked: np.zeros(len(asked["score"]))
    names = [name for name, values in examples.items() if not np.isnan(values).all()]
    # Cases are rare. Without a penalty, a leaf that holds one of them takes a huge step.
    model = HistGradientBoostingClassifier(
        max_leaf_nodes=8, min_samples_leaf=10, l2_regularization=5, early_stopping=False, random_state=seed % 2**32
    )
    model.fit(np.column_stack([examples[name] for name in names]), bad)
    return lambda asked: model.decision_function(np.column_stack([asked[name] for name in names]))
