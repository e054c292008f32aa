"""Bounds on the errors of an account's answers."""

from dataclasses import dataclass, replace

import numpy as np

from wassprop.arrays import FloatArray


@dataclass(frozen=True)
class Bounds:
    """A log-linear forecast of the size of each error, and the multiples of it between which known errors lay.

    The first error is a distance, and has only an upper bound. The others have a sign, and a bound on either side.
    """

    low: FloatArray
    high: FloatArray
    center: FloatArray
    coefficients: FloatArray  # (covariates, errors)
    factors: FloatArray  # (2, errors)

    def __call__(self, covariates: FloatArray) -> FloatArray:
        """The (2, n, errors) lower and upper bounds."""
        sizes = np.exp((np.clip(covariates, self.low, self.high) - self.center) @ self.coefficients)
        return self.factors[:, None] * sizes

    def widened(self, factor: float) -> "Bounds":
        """With the bound on the distance so many times as large."""
        return replace(self, factors=self.factors * np.r_[factor, np.ones(self.factors.shape[1] - 1)])
