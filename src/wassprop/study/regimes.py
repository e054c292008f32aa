"""The papers' three sets of account features, each feature with what it is made from."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray
from wassprop.study.protocol import REGIME_NAMES


class Origin(StrEnum):
    STRUCTURE = "structure"
    OTHERS = "other accounts' visible amounts"
    SUPPLIED = "the accounts file, taken on trust"
    OWN_AMOUNTS = "summaries of its own amounts"
    TARGET = "the target"


@dataclass(frozen=True)
class Feature:
    """A column of the account table, and the optional role without which it does not exist."""

    column: str
    origin: Origin
    role: str | None = None


_COUNTS = (
    Feature("n_transactions", Origin.STRUCTURE),
    Feature("n_counterparties", Origin.STRUCTURE, "counterparty"),
    Feature("n_channels", Origin.STRUCTURE, "channel"),
)
_SUMMARIES = tuple(Feature(f"amount_{name}", Origin.OWN_AMOUNTS) for name in ("total", "mean", "median", "std"))

# The most revealing origin that each regime's features may have.
REGIMES = dict(zip(REGIME_NAMES, (Origin.STRUCTURE, Origin.OWN_AMOUNTS, Origin.TARGET), strict=True))


def regime_features(regime: str, n_classes: int, roles: frozenset[str]) -> list[Feature]:
    """The regime's features that data with these roles can supply."""
    features = [feature for feature in _COUNTS if feature.role is None or feature.role in roles]
    if REGIMES[regime] is not Origin.STRUCTURE:
        features += _SUMMARIES
    if REGIMES[regime] is Origin.TARGET:
        features += [Feature(f"share_{k + 1}", Origin.TARGET) for k in range(n_classes)]
    return features


def feature_matrix(table: pa.Table, features: list[Feature]) -> FloatArray:
    """(accounts, features): log1p of all but the shares, gaps set to the median, then standardized."""
    return np.column_stack([_standardized(table, feature) for feature in features])


def _standardized(table: pa.Table, feature: Feature) -> FloatArray:
    values = table[feature.column].to_numpy().astype(np.float64)
    if feature.origin is not Origin.TARGET:
        values = np.log1p(values)
    known = np.isfinite(values)
    # The mean of equal numbers can round away from them, so a constant is found by its range.
    if not known.any() or np.ptp(values[known]) == 0:
        return np.zeros(len(values))
    values = np.where(known, values, np.median(values[known]))
    return (values - values.mean()) / values.std()
