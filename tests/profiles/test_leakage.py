"""Whose amounts can reach what. The bank has self-transfers, and payments between any two accounts."""

import numpy as np
import pytest

import wassprop
from tests.jobs.bank import BANK, fitted
from wassprop.history.state import market_of
from wassprop.learning.cross_fitting import HELD_OUT, fold_of
from wassprop.model.answering import Reconstructing
from wassprop.model.fitting import ForecastData, fit_model
from wassprop.payments.table import PaymentTable
from wassprop.profiles.fitting.training_data import TrainingData
from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading
from wassprop.settings import Settings


def answers_with_hidden(rows, hidden):
    with open_ledger(rows, BANK.accounts, Reading(context="terminal")) as whole:
        ledger = whole.hide(hidden)
        training = TrainingData.of(ledger, Settings())
        market = market_of(ledger, training.layout)
        model, *scores = fit_model(training, ForecastData.of(ledger, training, market))
        answering = Reconstructing(
            model, market, PaymentTable.of(model.settings, model.layout, ledger), any_hidden=True
        )
        tables = ledger.blocks().map(answering.answer, answering.schemas)
        return [tables[name].local().rows for name in ("profiles", "payments")], scores


def test_the_amounts_of_hidden_accounts_change_nothing():
    rows, hidden = BANK.truth, list(BANK.accounts.account[::3])
    theirs = rows.account.isin(hidden)
    assert (theirs & (rows.counterparty == rows.account)).any()
    assert (theirs & (rows.counterparty != rows.account) & rows.counterparty.isin(hidden)).any()
    anything = rows.amount.mask(theirs, 10 ** np.random.default_rng(0).uniform(-3, 9, len(rows)))
    (first, scores), (second, again) = (answers_with_hidden(r, hidden) for r in (rows, rows.assign(amount=anything)))
    assert first == second
    assert len(first[1]) == theirs.sum()
    assert scores == again


@pytest.fixture(scope="module")
def swapped():
    """The held-out accounts' amounts are dealt out anew among them, which leaves every cut where it was."""
    detailed, rows = fitted().detailed.to_pandas(), BANK.transactions.copy()
    accounts = detailed.account[fold_of(detailed._key_hash.to_numpy(), 0) == HELD_OUT]
    held_out = rows.account.isin(accounts) & rows.amount.notna()
    rows.loc[held_out, "amount"] = np.random.default_rng(0).permutation(rows.amount[held_out])
    result = wassprop.reconstruct(rows, accounts=BANK.accounts, context="terminal")
    np.testing.assert_array_equal(result.model.scale.edges, fitted().model.scale.edges)
    return result


def test_the_held_out_amounts_teach_no_network(swapped):
    def parameters(result):
        describer = result.model.profiles.describer
        networks = [learner.network for learner in (describer.payments, *describer.profiles.values())]
        return np.concatenate([layer.ravel() for network in networks for layer in network.weights + network.biases])

    np.testing.assert_array_equal(parameters(swapped), parameters(fitted()))


@pytest.mark.parametrize("kind", ["blank", "short", "new"])
def test_the_held_out_amounts_take_no_part_in_any_choice_and_give_the_reported_error(swapped, kind):
    before, after = (result.validation.kinds[kind] for result in (fitted(), swapped))
    assert after.candidates == before.candidates
    first, second = (result.model.profiles.plans[kind].blend for result in (fitted(), swapped))
    assert first.trust == second.trust
    assert after.overall.error != before.overall.error


def test_amounts_that_only_an_account_itself_could_reveal_are_not_found():
    """Each account pays itself and a counterparty of its own, so any evidence about it would be its own amounts."""
    rows = BANK.truth[["account", "amount"]]
    rows = rows.assign(counterparty=rows.account + np.where(np.arange(len(rows)) % 2, "", " supplier"))
    score = wassprop.reconstruct(rows, graph="learned").validation.kinds["blank"]
    assert not score.found
    assert min(candidate.error for candidate in score.candidates) > 0.9 * score.candidates[0].error
    assert score.overall.error > 0.9 * score.overall.baseline_error
