"""Factorizations of the harmonic system."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from wassprop.arrays import FloatArray
from wassprop.propagation.system import NotSolved
from wassprop.threads import one_blas_thread

Inverse = Callable[[FloatArray], FloatArray]

_THREADED_ROWS = 1_500  # below this, waking the threads of LAPACK costs more than they save


def factorize(weights: sparse.csr_array | FloatArray, diagonal: FloatArray) -> Inverse:
    """The inverse of `diag(diagonal) - weights`.

    Neither route pivots. The matrix is positive definite, and exchanging rows would mix faint ones with strong ones.
    """
    try:
        if sparse.issparse(weights):
            matrix = sparse.csc_array(sparse.diags_array(diagonal) - weights)
            return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True}).solve
        matrix = -weights
        matrix[np.diag_indices_from(matrix)] += diagonal
        threads = one_blas_thread if len(matrix) < _THREADED_ROWS else nullcontext
        with threads():
            factor = linalg.cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    except (linalg.LinAlgError, RuntimeError) as error:
        raise NotSolved("The harmonic system is singular to working precision.", "Use a larger ridge.") from error

    def solve(sources: FloatArray) -> FloatArray:
        with threads():
            return linalg.cho_solve(factor, sources, check_finite=False)

    return solve
