import numpy as np
import pytest
from scipy.special import expit

from wassprop.learning.cross_fitting import FOLDS, HELD_OUT, NO_FOLD
from wassprop.learning.fold_networks import MEMBERS, Shared, train_network
from wassprop.learning.training import Recipe

X = np.random.default_rng(0).uniform(-2, 2, (6000, 3)).astype(np.float32)
FOLD = np.arange(len(X)) % FOLDS
CHANCE, NUMBER = expit(2 * X[:, 0] * X[:, 1]), np.abs(X[:, 2]) - X[:, 0]
TARGETS = np.column_stack([np.random.default_rng(1).random(len(X)) < CHANCE, NUMBER]).astype(np.float32)
ZERO = np.zeros_like(TARGETS)


def trained(targets=TARGETS, *, x=X, offset=ZERO, weight=1.0, steps=60):
    recipe, weight = Recipe((32, 16), steps=steps, batch=128, decay=0.1), np.ones(len(x)) * weight
    return train_network(x, offset, targets, FOLD, weight, binary=1, recipe=recipe, rng=np.random.default_rng(2))


@pytest.fixture(scope="module")
def network():
    return trained(steps=500)


def test_a_known_function_is_learned(network):
    found = network.predict([X], ZERO, FOLD)
    assert np.abs(found[:, 0] - CHANCE).mean() < 0.05
    assert np.abs(found[:, 1] - NUMBER).mean() < 0.08


def test_the_inputs_may_have_any_center_and_unit():
    x = (X * [1000, 1, 0.5] + [-5000, 100, 0]).astype(np.float32)
    np.testing.assert_allclose(trained(x=x).predict([x], ZERO, FOLD), trained().predict([X], ZERO, FOLD), atol=0.02)


@pytest.mark.parametrize("fold", range(FOLDS))
def test_no_row_is_answered_by_a_member_that_saw_its_fold(fold):
    changed = np.where((fold == FOLD)[:, None], 1 - TARGETS, TARGETS)
    same = (trained().predict([X], ZERO, FOLD) == trained(changed).predict([X], ZERO, FOLD)).all(axis=1)
    assert same[fold == FOLD].all()
    assert same.all() == (fold == HELD_OUT)


def test_a_row_of_no_fold_gets_the_mean_of_the_members(network):
    members = [network.predict([X], ZERO, np.full(len(X), member)) for member in range(MEMBERS)]
    np.testing.assert_allclose(
        network.predict([X], ZERO, np.full(len(X), NO_FOLD)), np.mean(members, axis=0), atol=1e-5
    )


def test_rows_without_weight_teach_nothing():
    weight = np.arange(len(X)) % 7 > 2
    changed = np.where(weight[:, None], TARGETS, 99).astype(np.float32)
    np.testing.assert_array_equal(*(trained(t, weight=weight).predict([X], ZERO, FOLD) for t in (TARGETS, changed)))


def test_the_network_only_corrects_its_offset():
    unrelated = np.random.default_rng(3).normal(0, 2, ZERO.shape).astype(np.float32)
    targets = np.column_stack([expit(unrelated[:, 0]), unrelated[:, 1] + 1])
    assert np.abs(trained(targets, offset=unrelated, steps=200).predict([X], unrelated, FOLD) - targets).mean() < 0.05


def test_nothing_is_extrapolated(network):
    far, farther = (network.predict([np.sign(X) * size], ZERO, FOLD) for size in (3, 1e30))
    np.testing.assert_array_equal(far, farther)


def test_shared_inputs_give_what_repeated_ones_give(network):
    common, index = X[:10, 1:], np.arange(len(X)) % 10
    whole = network.predict([np.hstack([X[:, :1], common[index]])], ZERO, FOLD)
    np.testing.assert_allclose(network.predict([X[:, :1], Shared(common, index)], ZERO, FOLD), whole, atol=1e-5)
