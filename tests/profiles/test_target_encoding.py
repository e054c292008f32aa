import math
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.jobs.bank import make_bank
from tests.payments.cards import coded
from wassprop.columns import positions_in
from wassprop.history.codes import Index, text_codes
from wassprop.learning.cross_fitting import FOLDS, HELD_OUT, NO_FOLD, fold_of
from wassprop.profiles.features import sums
from wassprop.profiles.features.lookup import Entries
from wassprop.profiles.features.target_encoding import Categories, gather
from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading
from wassprop.transport.scale import Scale, grid_levels

SEED = 3


def codes(texts):
    return text_codes(pa.array(list(texts)))


@pytest.fixture(scope="module")
def gathered():
    """The ledger's rows, its scale, and the summed. One account is a hub."""
    bank = make_bank(40, yen=0.3)
    hub = bank.truth.query("currency == 'EUR'").sample(2500, replace=True, random_state=0).assign(account="hub")
    with open_ledger(pd.concat([bank.transactions, hub]), None, Reading()) as ledger:
        scale = Scale.cut(ledger.amount_quantiles(grid_levels(4)), 4, None, log=False)
        summed = gather(ledger, scale, Categories(("channel",), ("channel",), True), SEED)
        rows = ledger.collect(ledger.rows).to_pandas()
    return rows.assign(fold=fold_of(rows.key_hash.to_numpy(), SEED)), scale, summed


def plain_terms(rows, scale):
    """Each visible payment's part of the sums: a lender counts by the root of its like payments."""
    payments = list(rows.dropna(subset="amount").itertuples())
    outcomes, histories = [], defaultdict(list)
    for row in payments:
        code = scale.currencies.index(row.currency)
        score = min(max((math.log(row.amount) - scale.standard[0][code]) / scale.standard[1][code], -4), 4)
        outcomes.append([score, *(row.amount <= scale.edges[code, anchor + 1] for anchor in scale.anchors)])
        histories[row.account].append(outcomes[-1])
    means = {account: np.mean(history, axis=0) for account, history in histories.items()}
    repeats = Counter((row.account, row.counterparty, row.channel) for row in payments)
    terms = np.zeros((len(payments), sums.N_SUMS))
    for term, row, (score, *within) in zip(terms, payments, outcomes, strict=True):
        term[sums.WEIGHT], term[sums.SCORE], term[sums.SQUARE], term[sums.CDF] = 1, score, score**2, within
        term[sums.LENDER_SCORE], term[sums.LENDER_CDF] = means[row.account][0], means[row.account][1:4]
        term /= math.sqrt(
            repeats[row.account, row.counterparty, row.channel] * max(len(histories[row.account]) / 1000, 1)
        )
    return pd.DataFrame(payments), terms


@pytest.mark.parametrize("held_out", [False, True])
@pytest.mark.parametrize("name", ["counterparty", "channel"])
def test_each_fold_reads_the_sums_of_the_other_folds(gathered, name, held_out):
    rows, scale, summed = gathered
    payments, terms = plain_terms(rows, scale)
    lookup, keys = summed.encoding(held_out=held_out).tables[name], [*rows[name].unique(), "nobody"]
    theirs = np.array(keys)[:, None] == payments[name].to_numpy(dtype=str)
    for fold in range(NO_FOLD + 1):
        lends = ~payments.fold.isin([fold, HELD_OUT if held_out else fold]).to_numpy()
        found, expected = lookup(lookup.keys.find(codes(keys)), np.full(len(keys), fold)), (theirs & lends) @ terms
        np.testing.assert_allclose(found[:, sums.WEIGHT], expected[:, sums.WEIGHT], rtol=1e-3)
        # Scores are summed in sixty-fourths.
        assert (np.abs(found - expected) <= 0.05 * expected[:, :1]).all()
        np.testing.assert_allclose(found[:, sums.CDF], expected[:, sums.CDF], rtol=2e-3)


def test_payers_are_the_accounts_of_other_folds_hidden_ones_included(gathered):
    rows, _, summed = gathered
    for fold in range(FOLDS):
        expected = rows[rows.fold != fold].groupby("counterparty").account.nunique()
        keys = summed.encoding(held_out=False).tables["counterparty"].keys.find(codes(expected.index))
        np.testing.assert_array_equal(summed.payers[keys, fold], expected)


def test_a_column_with_a_value_for_each_row_or_one_for_all_is_no_category():
    columns = {"channel": ["a", "b"] * 50, "currency": ["EUR"] * 100, "context_0": list(map(str, range(100)))}
    assert Categories.of(coded(columns | {"account": "a"})) == Categories(("channel",), ("channel",), False)


@given(st.dictionaries(st.tuples(st.integers(0, 3), st.integers(0, FOLDS - 1)), st.integers(1, 999), min_size=1))
def test_a_lookup_leaves_out_the_readers_fold_and_the_hidden_one(cells):
    key, fold = np.array(list(cells)).T
    lookup = Entries(Index(codes("abcd")), key, fold, np.array(list(cells.values()))[:, None]).lookup(2, HELD_OUT)
    for wanted in range(-1, 4):
        expected = [
            sum(value for (k, f), value in cells.items() if k == wanted and f not in (reader, HELD_OUT)) / 2
            for reader in range(NO_FOLD + 1)
        ]
        assert lookup(np.full(NO_FOLD + 1, wanted), np.arange(NO_FOLD + 1))[:, 0].tolist() == expected


@given(st.lists(st.text("ab", max_size=2)), st.lists(st.text("ab", max_size=2), unique=True))
def test_keys_are_found_whichever_list_is_longer(keys, known):
    found = positions_in(pa.array(keys, pa.string()), pa.array(known, pa.string()))
    assert found.tolist() == [known.index(key) if key in known else -1 for key in keys]


@pytest.mark.parametrize("seed", [0, 1, 2, 2**31 - 1, 2**70])
def test_folds_are_even_and_unrelated_from_one_seed_to_the_next(seed):
    hashes = np.random.default_rng(0).integers(2**31, size=36_000)
    pairs = np.bincount(fold_of(hashes, seed) * FOLDS + fold_of(hashes, seed + 1), minlength=FOLDS**2)
    assert np.abs(pairs - 1000).max() < 150


def test_only_the_counterparties_with_the_most_payers_are_kept(monkeypatch):
    monkeypatch.setattr("wassprop.profiles.features.target_encoding._MOST_KEYS", 3)
    pairs = [(f"a{payer}", f"c{payee}", 1.0 + payer) for payee in range(8) for payer in range(payee + 1)]
    with open_ledger(pd.DataFrame(pairs, columns=["account", "counterparty", "amount"]), None, Reading()) as ledger:
        scale = Scale.cut(ledger.amount_quantiles(grid_levels(4)), 4, None, log=False)
        summed = gather(ledger, scale, Categories((), (), True), SEED).encoding(held_out=False)
    assert summed.tables["counterparty"].keys.codes.tolist() == codes(["c5", "c6", "c7"]).tolist()
