import numpy as np
import pyarrow as pa
import pytest

from tests.jobs.bank import assert_sound
from wassprop import reconstruct


def limit_histories(monkeypatch, rows):
    for module in ("census", "sample"):
        monkeypatch.setattr(f"wassprop.profiles.fitting.{module}.LARGEST_HISTORY", rows)


@pytest.fixture(scope="module")
def crowd():
    """More accounts than a sample takes, of which only one in three hundred is observed."""
    counts = np.where(np.arange(30_000) % 300 == 0, 24, 1)
    owner = np.repeat(np.arange(len(counts)), counts)
    return pa.table({"account": owner.astype(str), "amount": np.random.default_rng(0).lognormal(3, 1, len(owner))})


def test_a_crowd_of_short_histories_pushes_no_peer_out_of_the_sample_and_all_are_answered(crowd):
    result = reconstruct(crowd, graph="none")
    assert_sound(result)
    assert result.validation.peers == result.sources["observed"] == 100
    assert result.sources["blended"] == 29_900


def test_a_history_too_long_for_the_sample_still_serves_when_it_is_the_only_one(monkeypatch):
    limit_histories(monkeypatch, 100)
    result = reconstruct(pa.table({"account": ["hub"] * 300 + ["other"], "amount": [*range(1, 301), None]}))
    assert result.table["source"].to_pylist() == ["observed", "reconstructed"]


def test_a_history_too_long_for_the_sample_takes_no_other_accounts_place(monkeypatch):
    limit_histories(monkeypatch, 1000)
    monkeypatch.setattr("wassprop.profiles.fitting.sample._MOST_ROWS", 12_000)
    monkeypatch.setattr("wassprop.profiles.fitting.sample._DEEP_ROWS", 12_000)
    owner = np.repeat(np.arange(501), [20] * 500 + [30_000])
    rows = pa.table({"account": owner.astype(str), "amount": np.random.default_rng(0).lognormal(3, 1, len(owner))})
    assert reconstruct(rows, graph="none").validation.peers == 500
