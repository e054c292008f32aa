"""The bound on the error of an account's profile."""

from dataclasses import dataclass, replace

import numpy as np

from wassprop.arrays import FloatArray


@dataclass(frozen=True)
class Bounds:
    """A log-linear forecast of the error, and the multiple of it that known errors stayed under."""

    low: FloatArray
    high: FloatArray
    center: FloatArray
    coefficients: FloatArray
    factor: float

    def __call__(self, covariates: FloatArray) -> FloatArray:
        return self.factor * np.exp((np.clip(covariates, self.low, self.high) - self.center) @ self.coefficients)

    def widened(self, factor: float) -> "Bounds":
        return replace(self, factor=self.factor * factor)
