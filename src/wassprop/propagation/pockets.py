"""Pockets: groups of hidden accounts tied strongly to each other and faintly to the observed.

Each pocket gives the system one tiny eigenvalue. Conjugate gradients would stall on it, and a small residual would hide
a large error in it. So the level of every pocket is solved for directly, in a small system of its own.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from wassprop.arrays import FloatArray, IntArray
from wassprop.graphs.full import DENSE_ROWS
from wassprop.graphs.tiles import Tiles
from wassprop.propagation.direct import factorize
from wassprop.propagation.system import System

_FAINT_EDGE = 0.1
_FAINT_ANCHORING = 0.02
_COUPLED_POCKETS = 10_000
_STIFF_STEPS = 1_000


class Pockets:
    """The pockets' `rows`. They are `stiff` if some walk to an observed account is too long for single precision."""

    def __init__(self, system: System) -> None:
        weights, sizes = system.weights, system.sizes
        mass = system.diagonal * sizes**2
        label = _strongly_tied(weights.nearest() if isinstance(weights, Tiles) else sparse.csr_array(weights), sizes)
        anchored = np.bincount(label, system.anchoring * sizes) / np.bincount(label, mass)
        loose = anchored < _FAINT_ANCHORING
        if isinstance(weights, Tiles):
            loose[np.argsort(anchored, kind="stable")[DENSE_ROWS:]] = False  # their ties will be a dense matrix
        self.rows = np.flatnonzero(loose[label])
        self.stiff = False
        if self.rows.size == 0:
            return
        _, pocket = np.unique(label[self.rows], return_inverse=True)
        self._basis = sparse.csr_array((sizes[self.rows], (np.arange(len(pocket)), pocket)))
        if isinstance(weights, Tiles):
            ties = weights.pooled(self.rows, self._basis)
        else:
            ties = self._basis.T @ (weights[self.rows][:, self.rows] @ self._basis)
        if ties.shape[0] > _COUPLED_POCKETS:
            ties = sparse.diags_array(ties.diagonal(), format="csr")  # the factors could outgrow the graph
        self._inverse = factorize(ties, self._basis.T @ (system.diagonal * sizes)[self.rows])
        reached = self.correction(system.anchoring[self.rows]) > 0
        steps_to_leave = self.correction((system.diagonal * sizes)[self.rows]) / sizes[self.rows]
        self.stiff = bool((steps_to_leave[reached] > _STIFF_STEPS).any())

    def correction(self, residual: FloatArray) -> FloatArray:
        """From the residual on `rows`, the change on `rows` that puts every pocket at its level."""
        return self._basis @ self._inverse(self._basis.T @ residual) if self.rows.size else residual


def _strongly_tied(weights: sparse.csr_array, sizes: FloatArray) -> IntArray:
    """Components under the edges that are not faint beside the strongest edge at either end."""
    edges = weights.tocoo()
    ties = edges.data * sizes[edges.row] * sizes[edges.col]
    strongest = np.zeros(len(sizes))
    np.maximum.at(strongest, edges.row, ties)
    strong = ties > _FAINT_EDGE * np.maximum(strongest[edges.row], strongest[edges.col])
    kept = sparse.coo_array((ties[strong], (edges.row[strong], edges.col[strong])), shape=edges.shape)
    return connected_components(kept, directed=False)[1]
