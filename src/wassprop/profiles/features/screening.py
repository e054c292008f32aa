"""Linear tools for more columns than a small network can read: a test of each, and a ridge regression on all."""

import numpy as np
from scipy import sparse

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.learning.cross_fitting import NO_FOLD

_DIRECTIONS = 10
# From a penalty that suits columns which all say much, to one for those that say nothing.
_PENALTIES = np.geomspace(1, 1e5, 16)
_RARE, _TINY = 0.002, 1e-12


def evidence(columns: FloatArray, targets: FloatArray) -> FloatArray:
    """For each target, its strongest correlation with any column, in standard errors."""
    spreads = np.outer(columns.std(axis=0), targets.std(axis=0)) * np.sqrt(len(targets))
    return np.max(np.abs(columns.T @ (targets - targets.mean(axis=0))) / np.maximum(spreads, _TINY), axis=0)


def cross_fitted_ridge(design: sparse.csr_array, targets: FloatArray, fold: IntArray) -> tuple[FloatArray, FloatArray]:
    """Slopes (columns, folds, targets) and intercepts, each fold's from the other folds' centered `targets`.

    The regression is solved within a few Krylov directions, where every penalty can be tried at no cost. The one
    that predicts the folds best is taken.
    """
    shape = (NO_FOLD + 1, targets.shape[1])
    seen = np.repeat(fold != np.arange(shape[0])[:, None], shape[1], axis=0)  # (regressions, rows)
    wanted = np.tile(targets.T, (shape[0], 1)).astype(np.float32)
    # Halfway to standardized columns: rare values often have large effects, but standardizing would overfit them.
    scale = (np.bincount(design.indices, design.data**2, design.shape[1]) / len(fold) + _RARE) ** -0.25
    basis, images = _krylov(design @ sparse.diags_array(scale, dtype=np.float32), wanted, seen)
    taught = images * seen[:, None]
    gram, moments = (taught @ images.mT).astype(float), taught @ wanted[:, :, None]
    options = [np.linalg.solve(gram + penalty * np.eye(_DIRECTIONS), moments).mT for penalty in _PENALTIES]
    best = min(options, key=lambda weights: np.square((weights @ images)[:, 0] - wanted)[~seen].sum())
    slopes = np.ascontiguousarray(((best @ basis)[:, 0] * scale).T, dtype=np.float32)
    return slopes.reshape(-1, *shape), -(design.mean(axis=0) @ slopes).reshape(shape)


def _krylov(design: sparse.csr_array, wanted: FloatArray, seen: BoolArray) -> tuple[FloatArray, FloatArray]:
    """For each regression, orthonormal directions of the slopes and the centered predictions that they make."""
    basis, images = (np.zeros((len(seen), _DIRECTIONS, size), dtype=np.float32) for size in design.shape[::-1])
    for step in range(_DIRECTIONS):
        new = direction = _centered(seen * (images[:, step - 1] if step else wanted)) @ design
        for _ in range(2):  # once would let the rounding grow from step to step
            new = new - (new[:, None] @ basis.mT @ basis)[:, 0]
        length, before = (np.linalg.norm(each, axis=1, keepdims=True) for each in (new, direction))
        # Once a regression has run out of directions, only rounding is left.
        np.divide(new, length, out=basis[:, step], where=length > 1e-3 * before)
        images[:, step] = _centered((design @ basis[:, step].T).T)
    return basis, images


def _centered(rows: FloatArray) -> FloatArray:
    return rows - rows.mean(axis=1, keepdims=True)
