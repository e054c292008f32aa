"""What changes past a limit of size, with the limits lowered."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import wassprop
from tests.jobs.bank import BANK, assert_same_profiles, fitted
from wassprop.engines import blocks, output
from wassprop.model.file import stored
from wassprop.review import ranking


def test_a_result_past_the_limit_is_saved_whole_but_its_model_knows_no_account(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "MOST_KNOWN", 100)
    fitted().save(tmp_path)
    assert pq.read_table(tmp_path / "profiles.parquet").to_pylist() == fitted().table.to_pylist()
    assert "holds none of them" in json.loads((tmp_path / "run.json").read_text())["notes"][-1]
    model = wassprop.load(tmp_path / "model.wassprop")
    prediction = model.predict(BANK.transactions, accounts=BANK.accounts)
    assert not prediction.profiles.known.any()
    np.testing.assert_allclose(np.stack(prediction.profiles.profile), np.stack(fitted().profiles.profile))
    blind = fitted().profiles.n_amounts == 0
    np.testing.assert_allclose(prediction.profiles.p95[blind], fitted().profiles.p95[blind], rtol=2e-5)
    with pytest.raises(wassprop.WasspropError, match="too large"):
        model.explain("a0000")


def test_known_accounts_are_found_from_every_block(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "GROUP_ROWS", 16)
    fitted().save(tmp_path)
    monkeypatch.setattr(blocks, "BLOCK_ACCOUNTS", 30)
    prediction = wassprop.load(tmp_path / "model.wassprop").predict(BANK.transactions, accounts=BANK.accounts)
    assert prediction.profiles.known.all()
    assert_same_profiles(prediction.table, fitted().table)


def test_ranks_among_a_drawn_part_are_close_to_the_exact_ones(monkeypatch):
    monkeypatch.setattr(ranking, "_MOST_RANKED", 10_000)
    rng, n = np.random.default_rng(0), 100_000
    work = pa.table(
        {
            "deviation": np.arange(n) / n,
            "deviation_rank": pa.nulls(n, pa.float64()),
            "_key_hash": rng.integers(2**31, size=n),
        }
    )
    ranks = ranking.Ranking.among(output.LocalOutput(work, pa.table), *ranking.DEVIATION)
    assert 9_500 < len(ranks.values) < 10_500
    np.testing.assert_allclose(ranks.fill(work)["deviation_rank"], 100 * np.arange(n) / n, atol=2)


def test_a_result_that_waits_on_disk_is_saved_as_one_in_memory_is(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "_ROWS_PER_PIECE", 64)
    pieces = fitted().answers.pieces(fitted().detailed.column_names)
    spooled = output.LocalOutput.gathered(pieces, fitted().detailed.schema, pa.table, bytes_kept=100_000)
    assert spooled.mapping is not None
    replace(fitted(), tables=fitted().tables | {"profiles": spooled}).save(tmp_path / "spooled")
    monkeypatch.undo()
    fitted().save(tmp_path / "kept")
    assert spooled.rows.equals(fitted().detailed)
    known = wassprop.load(tmp_path / "spooled/model.wassprop").stored.answers["profiles"]
    assert known.read(known.schema.names).equals(fitted().detailed.select(known.schema.names))
    assert (tmp_path / "spooled/profiles.csv").read_bytes() == (tmp_path / "kept/profiles.csv").read_bytes()
