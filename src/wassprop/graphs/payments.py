"""Graphs from the payments themselves. They read who paid whom and how often, and never an amount.

Payments are three arrays of whole numbers, in which a pair may repeat. `payer` is a node, 0 to `n_nodes - 1`. `payee`
is a node too, or from `n_nodes` up a counterparty outside the graph, or negative where it is unknown.
"""

import numpy as np
from scipy import sparse

from wassprop.arrays import IntArray
from wassprop.errors import WasspropError
from wassprop.graphs.graph import Graph, SparseGraph

SHARED_REACH = 10
"""How many of a counterparty's payers each of them is joined to, on either side."""


def flow(payer: IntArray, payee: IntArray, count: IntArray, n_nodes: int) -> Graph:
    """Who pays whom. The weight is the square root of the number of payments between two accounts, either way."""
    counts = _counts(payer, payee, count, n_nodes)[:, :n_nodes]
    return SparseGraph((counts + counts.T).sqrt())


def shared(payer: IntArray, payee: IntArray, count: IntArray, n_nodes: int) -> Graph:
    """Common counterparties: each adds `sqrt(s_i s_j) / (payers - 1)`, with `s` its share of an account's payments.

    A counterparty's payers are ranked by that share, then by index, and only those within `SHARED_REACH` ranks of each
    other are joined. So time and memory are linear in the pairs, even if everyone pays the same counterparty.
    """
    counts = _counts(payer, payee, count, n_nodes).tocoo()
    shares = counts.data / counts.sum(axis=1)[counts.row]
    ranked = np.lexsort((counts.row, shares, counts.col))
    account, counterparty, root = counts.row[ranked], counts.col[ranked], np.sqrt(shares[ranked])
    others = np.bincount(counterparty)[counterparty] - 1

    weights = sparse.csr_array((n_nodes, n_nodes))
    for step in range(1, SHARED_REACH + 1):
        low = np.flatnonzero(counterparty[step:] == counterparty[:-step])
        high = low + step
        ties = root[low] * root[high] / others[low]
        weights += sparse.csr_array((ties, (account[low], account[high])), shape=weights.shape)
    return SparseGraph(weights + weights.T)


def multiplex(similar: Graph, payments: Graph) -> Graph:
    """The mean of a similarity graph and a payment graph, each scaled to a median weighted degree of one."""
    if similar.n_nodes != payments.n_nodes:
        raise WasspropError(f"The graphs have {similar.n_nodes:,} and {payments.n_nodes:,} nodes, and must agree.")
    return SparseGraph((_scaled(similar) + _scaled(payments)) / 2)


def _scaled(graph: Graph) -> sparse.csr_array:
    weights = graph.matrix()
    degrees = weights.sum(axis=1)
    return weights / np.median(degrees[degrees > 0]) if weights.nnz else weights


def _counts(payer: IntArray, payee: IntArray, count: IntArray, n_nodes: int) -> sparse.csr_array:
    """Payments by payer and payee, without those to oneself. Outside payees are renumbered to follow the nodes."""
    if not len(payer) == len(payee) == len(count):
        raise WasspropError("payer, payee and count must be equally long.")
    if ((payer < 0) | (payer >= n_nodes) | (count < 0)).any():
        raise WasspropError(f"Every payer must be a node, 0 to {n_nodes - 1}, and no count may be negative.")
    kept = (payee >= 0) & (payee != payer) & (count > 0)
    column = payee[kept].astype(np.intp)
    outside = column >= n_nodes
    outsiders, numbers = np.unique(column[outside], return_inverse=True)
    column[outside] = n_nodes + numbers
    shape = n_nodes, n_nodes + len(outsiders)
    return sparse.csr_array((count[kept].astype(float), (payer[kept], column)), shape=shape)
