"""The cosine paper's method: repeated barycenters of the strongest neighbors, projected back to shares."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import dijkstra

from wassprop.arrays import BoolArray, FloatArray
from wassprop.errors import WasspropError
from wassprop.graphs.graph import Graph
from wassprop.propagation.split import Propagated, as_observed, observed_mean
from wassprop.transport.quantiles import to_quantiles, to_shares


@dataclass(frozen=True)
class Iterated(Propagated):
    """`values` are shares. A fallback is an account whose strongest neighbors never lead to an observed one."""

    sweeps: int
    converged: bool


def iterative(
    graph: Graph,
    observed: BoolArray,
    shares: FloatArray,
    *,
    strongest: int = 30,
    tolerance: float = 1e-6,
    max_sweeps: int = 50,
    boundary_tolerance: float = 1e-9,
) -> Iterated:
    """Fill the hidden rows of `shares` (n, K), which are never read.

    They start at the observed mean. Each sweep replaces all of them at once by the barycenter of their `strongest`
    neighbors, until the Frobenius norm of the change is under `tolerance`. An account without neighbors stays put.
    """
    if strongest < 1 or max_sweeps < 1:
        raise WasspropError(f"strongest and max_sweeps must be at least 1, not {strongest} and {max_sweeps}.")
    observed = as_observed(graph, observed)
    mean = observed_mean(shares, observed)
    edges = graph.strongest(strongest)
    totals = edges.sum(axis=1)
    moving = np.flatnonzero(~observed & (totals > 0))
    peers = edges[moving]
    lenders, borrowers = peers[:, np.flatnonzero(observed)], peers[:, moving]
    inflow = lenders @ to_quantiles(shares[observed])

    current = np.tile(mean, (len(moving), 1))
    used, converged = 0, False
    while used < max_sweeps and not converged:
        centers = (inflow + borrowers @ to_quantiles(current)) / totals[moving, None]
        updated = to_shares(centers, len(mean), tolerance=boundary_tolerance)
        converged = bool(np.linalg.norm(updated - current) < tolerance)
        current, used = updated, used + 1

    values = np.where(observed[:, None], shares, mean)
    values[moving] = current
    fallback = ~observed
    anchored = np.flatnonzero(np.diff(lenders.indptr))
    if anchored.size:
        fallback[moving] = np.isinf(dijkstra(borrowers.T, indices=anchored, unweighted=True, min_only=True))
    return Iterated(values, fallback, used, converged)
