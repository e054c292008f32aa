from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.graphs.plain import make_features
from wassprop.errors import WasspropError
from wassprop.graphs.build import build_graph
from wassprop.graphs.diagnostics import summarize
from wassprop.graphs.payments import SHARED_REACH, flow, multiplex, shared

N = 8
payments = st.lists(st.tuples(st.integers(0, N - 1), st.integers(-1, N + 3), st.integers(0, 9)), max_size=40)


def columns(rows):
    return np.array(rows, dtype=int).reshape(-1, 3).T


def table(rows):
    counts = np.zeros((N, N + 4))
    for payer, payee, count in rows:
        if payee not in (-1, payer):
            counts[payer, payee] += count
    return counts


@given(payments)
def test_flow_counts_payments_between_nodes_either_way(rows):
    between = table(rows)[:, :N]
    np.testing.assert_allclose(flow(*columns(rows), N).matrix().toarray(), np.sqrt(between + between.T))


@given(payments)
def test_shared_joins_every_pair_of_a_small_counterpartys_payers(rows):
    counts, expected = table(rows), np.zeros((N, N))
    for paid in counts.T:
        for i, j in permutations(np.flatnonzero(paid), 2):
            expected[i, j] += np.sqrt(paid[i] / counts[i].sum() * paid[j] / counts[j].sum()) / (sum(paid > 0) - 1)
    np.testing.assert_allclose(shared(*columns(rows), N).matrix().toarray(), expected)


def test_a_counterparty_that_everyone_pays_adds_few_and_faint_edges():
    n = 50_000
    everyone = np.arange(n)
    payer, payee = np.append(everyone, [0, n - 1]), np.append(np.full(n, 10**15), [n, n])
    graph = shared(payer, payee, np.ones_like(payer), n)
    assert summarize(graph).edges <= SHARED_REACH * n
    assert summarize(graph).components == 1
    assert graph.matrix()[0, n - 1] > 0.99 * graph.matrix()[[0]].sum()


@pytest.mark.parametrize("build", [flow, shared])
def test_the_order_of_payments_does_not_matter(build):
    rng = np.random.default_rng(0)
    rows = rng.integers([200, 220, 5], size=(5000, 3))
    assert (build(*rows.T, 200).matrix() != build(*rng.permutation(rows).T, 200).matrix()).nnz == 0


@given(payments)
def test_multiplex_weighs_layers_whatever_their_units(rows):
    layers = build_graph(make_features("distinct", N, 2), "mst"), flow(*columns(rows), N)
    expected = np.zeros((N, N))
    for layer in layers:
        dense = layer.matrix().toarray()
        if dense.any():
            expected += 0.5 * dense / np.median([degree for degree in dense.sum(axis=1) if degree])
    union = multiplex(*layers).matrix()
    np.testing.assert_allclose(union.toarray(), expected)
    assert union.nnz == np.count_nonzero(expected)


def test_a_payer_outside_the_graph_and_unequal_layers_are_refused():
    with pytest.raises(WasspropError, match="Every payer"):
        flow(*columns([(N, 0, 1)]), N)
    with pytest.raises(WasspropError, match="must agree"):
        multiplex(flow(*columns([]), 2), flow(*columns([]), 3))
