import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from wassprop.graphs.build import from_matrix
from wassprop.propagation.one_step import one_step
from wassprop.transport.distances import w1, w2
from wassprop.transport.quantiles import to_quantiles

with warnings.catch_warnings(action="ignore"):  # a docstring of POT has an invalid escape
    import ot


@given(st.integers(0, 999), st.integers(1, 20))
def test_distances_agree_with_general_optimal_transport(seed, classes):
    rng = np.random.default_rng(seed)
    positions = np.sort(rng.normal(size=classes))
    # Whole 128ths, which the grid holds exactly.
    shares = rng.multinomial(128, rng.dirichlet(np.ones(classes), size=2)) / 128
    a, b = to_quantiles(shares, positions)
    cost = np.abs(positions[:, None] - positions)
    assert w1(a, b) == pytest.approx(ot.emd2(*shares, cost), abs=1e-8)
    assert w2(a, b) == pytest.approx(np.sqrt(ot.emd2(*shares, cost**2)), abs=1e-8)


def test_propagating_quantile_functions_gives_pots_barycenter():
    quantiles = np.sort(np.random.default_rng(0).lognormal(size=(3, 128)))
    weights = np.array([[1.0, 2.0, 5.0]])
    atoms = [row[:, None] for row in quantiles]
    expected = ot.lp.free_support_barycenter(atoms, [ot.unif(128)] * 3, atoms[0], weights=weights[0] / 8)
    star = from_matrix(sparse.block_array([[None, sparse.csr_array(weights)], [sparse.csr_array(weights.T), None]]))
    found = one_step(star, np.arange(4) > 0, np.vstack([np.full(128, np.nan), quantiles])).values[0]
    np.testing.assert_allclose(found, np.sort(expected[:, 0]), atol=1e-8)
