import json

import numpy as np
import pyarrow as pa
import pytest

import wassprop
from tests.report import runs
from wassprop import WasspropError


def rebuilt_percentile(numbers, name):
    """Follow the step that the page gives."""
    terms = numbers["percentiles"][name]
    blend = sum(part["weight"] * np.log(part["amount"]) for part in terms["parts"].values())
    return np.exp(blend + terms["shift"] + terms["cap"])


@pytest.mark.parametrize("source", ["observed", "blended", "reconstructed"])
def test_the_saved_numbers_rebuild_the_profile_and_p95(source, tmp_path):
    result = runs.result("currencies")
    row = next(row for row in result.table.to_pylist() if row["source"] == source)
    _, path = result.explain(row["account"], row["currency"]).save(tmp_path)
    numbers = json.loads(path.read_bytes())
    lent = sum(peer["weight"] * np.array(peer["profile"]) for peer in numbers["peers"]) + numbers["adjustment"]
    own = numbers["own_weight"]
    assert own * np.array(numbers["own_profile"] or 0) + (1 - own) * lent == pytest.approx(row["profile"], abs=1e-5)
    assert rebuilt_percentile(numbers, "p95") == pytest.approx(row["p95"], rel=2e-3)


def test_the_confidence_and_what_held_a_percentile_reach_the_text_and_the_saved_numbers(tmp_path):
    rows = pa.table(runs.payments(200, 24, withheld=30))
    rich = pa.table({"account": ["rich"] * 30, "counterparty": ["shop"] * 30, "amount": 1e6 + np.arange(30)})
    wassprop.reconstruct(pa.concat_tables([rows, rich]), confidence=0.875).save(tmp_path)
    model = wassprop.load(tmp_path / "model.wassprop")
    page, path = (withheld := model.explain("a0")).save(tmp_path)
    assert "At 87.5% confidence, its error bound" in repr(withheld)
    assert "what its amounts allow" not in page.read_text(encoding="utf-8")
    assert json.loads(path.read_bytes())["confidence"] == 0.875

    page, path = model.explain("rich").save(tmp_path)
    assert rebuilt_percentile(json.loads(path.read_bytes()), "p50") == pytest.approx(1e6, rel=2e-3)
    assert "what its amounts allow" in page.read_text(encoding="utf-8")


def test_every_key_gets_files_of_its_own_inside_the_folder(tmp_path):
    keys = ["../up", "/up", "UP", "up", "..", "東京", "x" * 400]
    result = wassprop.reconstruct(pa.table({"account": keys, "amount": np.arange(1.0, 8)}))
    saved = [result.explain(key).save(tmp_path / "why") for key in keys]
    assert {path.parent for pair in saved for path in pair} == {tmp_path / "why"}
    assert len({page.name.lower() for page, _ in saved}) == len(keys)
    assert [json.loads(numbers.read_bytes())["answer"]["account"] for _, numbers in saved] == keys


def test_saving_disturbs_neither_a_result_nor_an_edited_page(tmp_path):
    result = runs.result("tiny")
    result.save(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    page, _ = result.explain("a0").save(tmp_path)
    result.explain("a0").save(tmp_path)
    assert {path: path.read_bytes() for path in before} == before
    page.write_text("my notes")
    with pytest.raises(WasspropError, match="has been changed"):
        result.explain("a0").save(tmp_path)
    assert page.read_text() == "my notes"


def test_the_text_gives_the_weights_and_no_control_code():
    explanation = runs.result("hostile").explain(runs.HOSTILE + "0")
    weights = explanation.peers["weight"].to_numpy()
    assert f"effectively {1 / (weights**2).sum():.1f} of equal weight" in repr(explanation)
    assert "\x1b" not in repr(explanation)


def test_a_short_history_shows_its_amounts(tmp_path):
    runs.result("noise").save(tmp_path)
    rows = pa.table({"account": ["z"] * 15, "amount": [12.5] + [700.0] * 14})
    why = wassprop.load(tmp_path / "model.wassprop").predict(rows).explain("z")
    assert "Its own amounts: 12.50; 700;" in repr(why)
    assert "Its own amounts" not in repr(runs.result("noise").explain("a0"))
