import numpy as np
import pyarrow as pa
import pytest

from wassprop.history.span import Span


def span(days):
    dates, rows = np.unique(days, return_counts=True)
    times = dates.astype("M8[D]").astype("M8[us]")
    found = Span.of(pa.table({"first": times, "last": times, "rows": rows}))
    return *(np.datetime64(end, "D").astype(int) for end in (found.first, found.last)), found.strays


@pytest.mark.parametrize("seed", range(20))
def test_strays_move_neither_end_and_ordinary_data_has_none(seed):
    rng = np.random.default_rng(seed)
    days = 15_000 + rng.integers(rng.integers(30, 400), size=int(10 ** rng.uniform(2.7, 5)))
    assert span(days) == (days.min(), days.max(), 0)
    strays = 15_000 + rng.choice([-1, 1], 4) * rng.integers(1000, 15_000, 4)
    assert span(np.append(days, strays)) == (days.min(), days.max(), 4)


@pytest.mark.parametrize(
    "days",
    [[5], [5, 900], np.repeat(np.arange(0, 360, 30), 500), np.repeat([0, 1, 2, 3, 4, 6], [900] * 5 + [1])],
    ids=["one row", "two rows", "paydays", "a quiet Sunday"],
)
def test_sparse_data_keeps_its_ends(days):
    assert span(days) == (min(days), max(days), 0)
