"""The scales on which the values of a CDF are fitted and moved."""

import numpy as np

from wassprop.arrays import FloatArray


def logit(cdf: FloatArray) -> FloatArray:
    """Log odds, drawn in a little so that 0 and 1 stay finite."""
    shrunk = np.clip(cdf, 0, 1) * 0.99 + 0.005
    return np.log(shrunk / (1 - shrunk))


def angle(cdf: FloatArray) -> FloatArray:
    """The arcsine root, on which a share's noise is the same near 0, 1/2 and 1."""
    return np.arcsin(np.sqrt(np.clip(cdf, 0, 1, dtype=float)))
