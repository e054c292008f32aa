"""A graph split into observed and hidden accounts, and the record that every propagation returns."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray
from wassprop.errors import WasspropError
from wassprop.graphs.full import group_sums
from wassprop.graphs.graph import Graph


@dataclass(frozen=True)
class Propagated:
    values: FloatArray
    """(n, d). Observed rows are returned untouched."""
    fallback: BoolArray
    """(n,). Hidden accounts that no observed one reaches, and that get the observed mean."""


def as_observed(graph: Graph, observed: BoolArray) -> BoolArray:
    """The mask, once it is known to suit the graph."""
    mask = np.array(observed)
    if mask.dtype != bool or mask.shape != (graph.n_nodes,):
        raise WasspropError(f"observed must hold True or False for each of the graph's {graph.n_nodes:,} accounts.")
    if not mask.any():
        raise WasspropError("No account is observed, so there is nothing to propagate.")
    return mask


def observed_rows(values: FloatArray, observed: BoolArray) -> tuple[FloatArray, FloatArray]:
    """A copy of the observed rows, and their mean."""
    if np.ndim(values) != 2 or len(values) != len(observed):
        raise WasspropError(f"values must have one row for each of {len(observed):,} accounts, not {np.shape(values)}.")
    known = np.asarray(values, dtype=float).compress(observed, axis=0)
    mean = known.mean(axis=0)
    if not np.isfinite(mean).all():
        raise WasspropError("The values of observed accounts must be finite.")
    return known, mean


class Split:
    """What flows from observed accounts to hidden ones. Hidden twins share one solution, so they share one row."""

    def __init__(self, graph: Graph, observed: BoolArray) -> None:
        self.graph = graph
        self.observed = as_observed(graph, observed)
        group, sizes = graph.twins.group, graph.twins.sizes
        self._observed_group = group[self.observed]
        n_observed = np.bincount(self._observed_group, minlength=len(sizes))

        self.rows = graph.order[(n_observed < sizes)[graph.order]]
        self.n_hidden = (sizes - n_observed)[self.rows].astype(float)
        row_of_group = np.empty(len(sizes), dtype=np.intp)
        row_of_group[self.rows] = np.arange(len(self.rows))
        self.hidden = np.flatnonzero(~self.observed)
        self.row_of_hidden = row_of_group[group[self.hidden]]

        self._lending = np.flatnonzero(n_observed)
        self._lenders = graph.between(self.rows, self._lending)
        # The weight that ties a hidden account of each row to observed accounts.
        self.anchoring: FloatArray = self._gather(n_observed.astype(float))

    def inflow(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The observed mean, and for each row the weighted sum of its observed peers' deviations from it."""
        deviations, mean = observed_rows(values, self.observed)
        deviations -= mean
        if not self.graph.twins.exist:
            return mean, self._lenders @ deviations
        return mean, self._gather(group_sums(self._observed_group, len(self.graph.order), deviations))

    def outflow(self, amounts: FloatArray) -> FloatArray:
        """The transpose of the sum in `inflow`: from one number for each row to one for each observed account."""
        per_group = np.zeros(len(self.graph.order))
        per_group[self._lending] = self._lenders.T @ amounts
        per_group[self.rows] += self.graph.twin_weight * amounts
        return per_group[self._observed_group]

    def result(self, values: FloatArray, estimates: FloatArray, unreached: BoolArray) -> Propagated:
        """`values` with each row's estimate written to its hidden accounts."""
        filled = np.array(values, dtype=float)
        filled[self.hidden] = estimates.take(self.row_of_hidden, axis=0)
        fallback = np.zeros(len(filled), dtype=bool)
        fallback[self.hidden] = unreached[self.row_of_hidden]
        return Propagated(filled, fallback)

    def _gather(self, per_group: FloatArray) -> FloatArray:
        return self._lenders @ per_group[self._lending] + self.graph.twin_weight * per_group[self.rows]
