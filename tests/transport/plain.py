"""Scales cut from lists of amounts, without a ledger."""

import numpy as np
from hypothesis import strategies as st

from wassprop.transport.scale import Scale, grid_levels

money = st.sampled_from([1.0, 9.99, 50.0]) | st.integers(1, 10**8).map(lambda cents: cents / 100)
samples = st.lists(money, min_size=1, max_size=60)


def scale_of(amounts, classes=4, cuts=None, *, log=False):
    """`amounts` has a list for each currency."""
    levels = grid_levels(classes)
    quantiles = {
        currency: (len(own), np.sort(own)[np.maximum(np.ceil(levels * len(own) - 1e-9).astype(int) - 1, 0)])
        for currency, own in amounts.items()
    }
    return Scale.cut(quantiles, classes, cuts, log=log)
