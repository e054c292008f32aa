import numpy as np
import pyarrow as pa
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from wassprop.study.regimes import Feature, Origin, feature_matrix, regime_features

ROLES = frozenset({"counterparty", "channel"})


def test_each_regime_adds_one_origin():
    origins = [
        [feature.origin for feature in regime_features(name, 4, ROLES)] for name in ("core", "extended", "behavioral")
    ]
    assert origins[0] == [Origin.STRUCTURE] * 3
    assert origins[1] == origins[0] + [Origin.OWN_AMOUNTS] * 4
    assert origins[2] == origins[1] + [Origin.TARGET] * 4


def test_features_are_logged_imputed_and_standardized_and_a_constant_is_zero():
    spread, share = [3.0, None, 40.0, 0.0, 7.0, 1.0], [0.1, 0.9, 0.5, 0.0, 1.0, 0.2]
    table = pa.table({"spread": spread, "share": share, "constant": [20] * 6})
    features = [
        Feature("spread", Origin.OWN_AMOUNTS),
        Feature("share", Origin.TARGET),
        Feature("constant", Origin.STRUCTURE),
    ]
    raw = np.column_stack([np.log1p(np.array(spread, dtype=float)), share])
    found = feature_matrix(table, features)
    np.testing.assert_allclose(
        found[:, :2], StandardScaler().fit_transform(SimpleImputer(strategy="median").fit_transform(raw))
    )
    assert not found[:, 2].any()
