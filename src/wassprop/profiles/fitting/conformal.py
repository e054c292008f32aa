"""Conformal bounds on errors, wider for the accounts that are harder."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray
from wassprop.learning.scores import conformal_quantile
from wassprop.profiles.bounds import Bounds

_RIDGE = 10.0
# A covariate that varies less may do so only because each example is left out of its own peers, which gives its error
# away. No hidden account's would.
_LEAST_SPREAD = 0.05
# A shortfall in coverage matters from this size, or from so many standard errors.
_SHORTFALL, _STANDARD_ERRORS = 0.05, 1.64
_STEP = 1.005


def needed_accounts(confidence: float) -> int:
    """How many accounts it takes to calibrate a bound."""
    return max(20, int(np.ceil(2 / (1 - confidence) - 1e-9)))


@dataclass(frozen=True)
class Residuals:
    """Errors over their forecast sizes. Each forecast is made without its own error, as a new account's would be."""

    unit: Bounds
    sizes: FloatArray
    ratios: FloatArray
    weights: FloatArray

    @classmethod
    def of(cls, covariates: FloatArray, errors: FloatArray, weights: FloatArray) -> "Residuals":
        mean, spread = covariates.mean(axis=0), covariates.std(axis=0)
        spread[spread < _LEAST_SPREAD] = np.inf
        x = (covariates - mean) / spread
        # The floor keeps the many tiny errors from steering a forecast of the large ones.
        logs = np.log(errors + 0.5 * errors.mean() + 1e-12)
        centered = logs - logs.mean()
        solver = np.linalg.solve(x.T @ x + _RIDGE * np.eye(x.shape[1]), x.T)
        slopes, leverage = solver @ centered, np.einsum("nd,dn->n", x, solver)
        sizes = np.exp((x @ slopes - leverage * centered) / (1 - leverage))
        unit = Bounds(covariates.min(axis=0), covariates.max(axis=0), mean, slopes / spread, 1.0)
        return cls(unit, sizes, errors / sizes, weights)

    def bounds(self, confidence: float, widest: float = np.inf) -> Bounds:
        """They hold among all accounts, and also among those for which they are at most `widest`.

        The factor is raised until it holds among the accounts that it leaves reliable, who get fewer as it grows.
        """
        factor = float(conformal_quantile(self.ratios, confidence, self.weights))
        while (reliable := factor * self.sizes <= widest).any():
            needed = float(conformal_quantile(self.ratios[reliable], confidence, self.weights[reliable]))
            if needed <= factor:
                break
            # In small steps, since the accounts that fail may be the next to drop out.
            factor = min(needed, _STEP * factor) if factor else needed
        return self.unit.widened(factor)


def widening(errors: FloatArray, bounds: FloatArray, weights: FloatArray, confidence: float, widest: float) -> float:
    """The factor that makes bounds hold which failed on these accounts, or on the reliable ones. Else it is one.

    Part of a failure is chance, so the factor aims at half of the tolerated shortfall below `confidence`.
    """
    factor = 1.0
    for among in filter(np.any, (bounds > 0, (bounds > 0) & (bounds <= widest))):
        ratios, shares = errors[among] / bounds[among], weights[among] / weights[among].sum()
        tolerated = min(_SHORTFALL, _STANDARD_ERRORS * np.sqrt(confidence * (1 - confidence) * (shares @ shares)))
        if shares @ (ratios <= 1) < confidence - tolerated:
            needed = np.quantile(ratios, confidence - tolerated / 2, weights=shares, method="inverted_cdf")
            factor = max(factor, float(needed))
    return factor
