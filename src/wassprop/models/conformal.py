"""Conformal bounds on errors, wider for the accounts that are harder."""

from dataclasses import dataclass, replace

import numpy as np

from wassprop.arrays import FloatArray

_RIDGE = 10.0


def needed_accounts(confidence: float) -> int:
    """How many accounts it takes to calibrate a bound."""
    return max(20, int(np.ceil(2 / (1 - confidence) - 1e-9)))


@dataclass(frozen=True)
class Bounds:
    """A log-linear forecast of each kind of error, times the factor by which known errors exceeded theirs."""

    low: FloatArray
    high: FloatArray
    center: FloatArray
    coefficients: FloatArray  # (covariates, kinds of error)
    factors: FloatArray

    def __call__(self, covariates: FloatArray) -> FloatArray:
        return np.exp((np.clip(covariates, self.low, self.high) - self.center) @ self.coefficients) * self.factors


@dataclass(frozen=True)
class Scores:
    """Errors over their forecasts. Each forecast is made without its own error, as that of a new account would be."""

    unit: Bounds
    ratios: FloatArray
    weights: FloatArray

    @classmethod
    def of(cls, covariates: FloatArray, errors: FloatArray, weights: FloatArray) -> "Scores":
        mean, spread = covariates.mean(axis=0), np.maximum(covariates.std(axis=0), 0.05)
        x = (covariates - mean) / spread
        # The floor keeps the many tiny errors from steering a forecast of the large ones.
        logs = np.log(errors + 0.5 * errors.mean(axis=0) + 1e-12)
        centered = logs - logs.mean(axis=0)
        solver = np.linalg.solve(x.T @ x + _RIDGE * np.eye(x.shape[1]), x.T)
        slopes, leverage = solver @ centered, np.einsum("nd,dn->n", x, solver)[:, None]
        left_out = (x @ slopes - leverage * centered) / (1 - leverage)
        coefficients = slopes / spread[:, None]
        unit = Bounds(covariates.min(axis=0), covariates.max(axis=0), mean, coefficients, np.ones(errors.shape[1]))
        return cls(unit, errors / np.exp(left_out), weights)

    def bounds(self, confidence: float) -> Bounds:
        """The weighted quantile of the ratios, with one more account's weight placed at the largest."""
        order = np.argsort(self.ratios, axis=0, kind="stable")
        totals = np.cumsum(self.weights[order], axis=0)
        wanted = confidence * (self.weights.sum() + np.average(self.weights, weights=self.weights))
        rank = np.minimum((totals < wanted * (1 - 1e-12)).sum(axis=0), len(order) - 1)
        columns = np.arange(order.shape[1])
        return replace(self.unit, factors=self.ratios[order[rank, columns], columns])
