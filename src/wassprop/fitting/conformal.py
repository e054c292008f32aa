"""Conformal bounds on errors, wider for the accounts that are harder."""

from dataclasses import dataclass, replace

import numpy as np

from wassprop.arrays import FloatArray
from wassprop.model.bounds import Bounds

_RIDGE = 10.0


def needed_accounts(confidence: float) -> int:
    """How many accounts it takes to calibrate a bound."""
    return max(20, int(np.ceil(2 / (1 - confidence) - 1e-9)))


@dataclass(frozen=True)
class Residuals:
    """Errors over their forecast sizes. Each forecast is made without its own error, as a new account's would be."""

    unit: Bounds
    ratios: FloatArray
    weights: FloatArray

    @classmethod
    def of(cls, covariates: FloatArray, errors: FloatArray, weights: FloatArray) -> "Residuals":
        mean, spread = covariates.mean(axis=0), np.maximum(covariates.std(axis=0), 0.05)
        x, sizes = (covariates - mean) / spread, np.abs(errors)
        # The floor keeps the many tiny errors from steering a forecast of the large ones.
        logs = np.log(sizes + 0.5 * sizes.mean(axis=0) + 1e-12)
        centered = logs - logs.mean(axis=0)
        solver = np.linalg.solve(x.T @ x + _RIDGE * np.eye(x.shape[1]), x.T)
        slopes, leverage = solver @ centered, np.einsum("nd,dn->n", x, solver)[:, None]
        left_out = (x @ slopes - leverage * centered) / (1 - leverage)
        ones = np.ones((2, errors.shape[1]))
        unit = Bounds(covariates.min(axis=0), covariates.max(axis=0), mean, slopes / spread[:, None], ones)
        return cls(unit, errors / np.exp(left_out), weights)

    def bounds(self, confidence: float) -> Bounds:
        levels = np.r_[confidence, np.full(self.ratios.shape[1] - 1, (1 + confidence) / 2)]
        lower, upper = -self._quantiles(-self.ratios, levels), self._quantiles(self.ratios, levels)
        lower[0] = 0
        return replace(self.unit, factors=np.array([lower.clip(max=0), upper.clip(min=0)]))

    def _quantiles(self, ratios: FloatArray, levels: FloatArray) -> FloatArray:
        """Weighted, with one more account's weight placed at the largest."""
        order, columns = np.argsort(ratios, axis=0, kind="stable"), np.arange(ratios.shape[1])
        wanted = levels * (self.weights.sum() + np.average(self.weights, weights=self.weights))
        rank = (np.cumsum(self.weights[order], axis=0) < wanted * (1 - 1e-12)).sum(axis=0)
        return ratios[order[np.minimum(rank, len(order) - 1), columns], columns]
