"""The current format, with its tables of accounts read whole and read in parts."""

import pickle
import shutil
import zipfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pyarrow as pa
import pytest

import wassprop
from tests.history.rows import purchases
from tests.model.saving import format_of, saved_again, tables_of
from wassprop import WasspropError
from wassprop.model.file import archive, parts, stored

# Enough for the history to be longer than the 64 kB that are read with a Parquet file's footer.
FRAME = purchases(70, 110)
PAST = FRAME[(FRAME.time < "2024-11-01") & (FRAME.account < "card 065")]
LATER = pa.Table.from_pandas(FRAME[FRAME.time >= "2024-11-01"], preserve_index=False)
HISTORY = "accounts/history/0.parquet"


@cache
def result():
    return wassprop.reconstruct(PAST.assign(amount=PAST.amount.mask(PAST.index % 9 == 0)), period="month", by="channel")


@pytest.fixture(scope="module", autouse=True)
def small_parts():
    with patch.object(parts, "PART_BYTES", 512), patch.object(archive, "PART_BYTES", 512):
        yield


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    found = {}
    for name, large in {"whole": archive.LARGE_BYTES, "in parts": 0}.items():
        with patch.object(archive, "LARGE_BYTES", large), patch.object(stored, "GROUP_ROWS", 400):
            result().save(folder := tmp_path_factory.mktemp("model"))
        found[name] = folder / "model.wassprop"
    return found


@pytest.fixture(params=["whole", "in parts"])
def path(request, files, tmp_path):
    return shutil.copy(files[request.param], tmp_path / "model.wassprop")


def answers(model):
    prediction = model.predict(LATER)
    return [getattr(prediction, name) for name in ("profiles", "profiles_by", "payments", "totals", "alerts")]


@pytest.fixture(scope="module")
def expected(files):
    return answers(wassprop.load(files["whole"]))


def test_a_file_gives_back_the_state_and_answers_of_its_fit(path):
    model = wassprop.load(path)
    assert format_of(path) == 3
    assert model.stored.state.market.sample.to_pylist() == result().market.sample.to_pylist()
    for name, table in tables_of(model).items():
        assert table.to_pylist() == result().tables[name].local().rows.select(table.column_names).to_pylist()


def test_stored_weights_answer_as_those_in_memory_do(path, expected):
    model = wassprop.load(path)
    fitted = stored.Stored(result().model, model.stored.state, model.stored.answers, model.stored.reading)
    assert answers(type(model)(fitted)) == expected


def test_a_loaded_model_is_saved_again_without_loss(path, expected, tmp_path):
    assert answers(saved_again(wassprop.load(path), tmp_path)) == expected


def test_a_pickled_model_needs_no_file(path, expected):
    model = wassprop.load(path)
    forecast = model.forecast("card 001", counterparty="shop 03")
    pickled = pickle.dumps(model)
    path.write_bytes(b"")
    assert pickle.loads(pickled).forecast("card 001", counterparty="shop 03") == forecast
    assert answers(pickle.loads(pickled)) == expected


def test_an_open_model_outlives_the_replacement_of_its_file(path, expected):
    model = wassprop.load(path)
    wassprop.reconstruct(purchases(4, 5)).save(path.parent / "other")
    (path.parent / "other" / path.name).replace(path)
    assert answers(model) == expected


def test_a_file_that_is_overwritten_in_place_gives_the_clear_error(files, tmp_path):
    model = wassprop.load(path := shutil.copy(files["in parts"], tmp_path / "model"))
    path.write_bytes(b"another file")
    with pytest.raises(WasspropError, match="damaged"):
        model.predict(LATER)


def test_damage_in_a_part_is_found_when_that_part_is_needed(files, tmp_path):
    whole = bytearray(files["in parts"].read_bytes())
    with zipfile.ZipFile(files["in parts"]) as opened:
        whole[whole.index(opened.read(HISTORY)) + 600] ^= 1
    (tmp_path / "model").write_bytes(whole)
    model = wassprop.load(tmp_path / "model")
    assert model.forecast("card 064") == wassprop.load(files["whole"]).forecast("card 064")
    for use in (lambda: model.forecast("card 000"), lambda: model.predict(LATER), lambda: pickle.dumps(model)):
        with pytest.raises(WasspropError, match=r"damaged(.|\n)*Copy it again"):
            use()


def test_the_released_model_answers_as_it_did():
    """A failure means that the code reads stored weights in another way, which takes a new format."""
    data = Path(__file__).parents[1] / "data"
    later, model = data / "format-2/totals-and-groups", wassprop.load(data / "format-3/model.wassprop")
    prediction = model.predict(later / "payments.parquet", accounts=later / "accounts.parquet")
    for table in ("profiles", "payments", "totals", "profiles_by"):
        expected = pd.read_parquet(data / f"format-3/expected-{table}.parquet").drop(columns="profile", errors="ignore")
        found = getattr(prediction, table).to_pandas()[expected.columns]
        pd.testing.assert_frame_equal(found, expected, rtol=2e-3, atol=1e-3)
