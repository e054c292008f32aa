"""Which groups of features carry the signal."""

import numpy as np

from wassprop.arrays import BoolArray, FloatArray
from wassprop.profiles.features.columns import Columns

_RIDGE = 30.0


def signal(features: Columns, cdf: FloatArray, held_out: BoolArray) -> dict[str, float]:
    """The share of the held-out accounts' variance that a ridge fit on each group alone explains, largest first.

    Groups overlap, so leaving one out of the real learner would say little about it.
    """
    x, y = features.values.astype(float), cdf - cdf[~held_out].mean(axis=0)
    x = ((x - x[~held_out].mean(axis=0)) / np.maximum(x[~held_out].std(axis=0), 0.05)).clip(-5, 5)
    shares = {}
    for group in dict.fromkeys(features.groups):
        seen, tried = (x[among][:, np.array(features.groups) == group] for among in (~held_out, held_out))
        slopes = np.linalg.solve(seen.T @ seen + _RIDGE * np.eye(seen.shape[1]), seen.T @ y[~held_out])
        left = ((y[held_out] - tried @ slopes) ** 2).sum() / ((y[held_out] ** 2).sum() + 1e-12)
        shares[str(group)] = max(1 - float(left), 0.0)
    return dict(sorted(shares.items(), key=lambda item: -item[1]))
