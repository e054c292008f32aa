import hashlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wassprop
from tests.jobs.bank import fitted
from wassprop import WasspropError

DATA = Path(__file__).parents[1] / "data/format-1/learned"
STORED = DATA / "model.wassprop"


def answers(model):
    table = model.predict(DATA / "payments.csv", accounts=DATA / "accounts.csv").table.to_pandas()
    columns = ["account", "known", "source", "share_1", "p50", "p95", "p95_low", "p95_high", "error_bound"]
    return table[columns].assign(profile_mean=np.stack(table.profile).mean(axis=1, dtype=float))


def members():
    with zipfile.ZipFile(STORED) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def written(path, content, *, checksums=False, compression=zipfile.ZIP_STORED):
    """With `checksums`, the manifest is made to agree with the members."""
    if checksums:
        sha256 = {name: hashlib.sha256(data).hexdigest() for name, data in content.items()}
        content = content | {"manifest.json": json.dumps({"format": 1, "sha256": sha256})}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    return path


def test_a_version_1_file_still_gives_its_answers():
    expected = pd.read_csv(DATA / "answers.csv")
    found = answers(wassprop.load(STORED))
    assert set(expected.known) == {True, False}
    assert set(expected.source) >= {"observed", "blended", "reconstructed"}
    pd.testing.assert_frame_equal(found, expected, rtol=2e-3, atol=1e-3)


def test_the_same_fit_is_saved_as_the_same_bytes_and_holds_only_data(tmp_path):
    fitted().save(tmp_path / "first")
    fitted(threads=1).save(tmp_path / "second")
    first, second = (tmp_path / name / "model.wassprop" for name in ("first", "second"))
    assert first.read_bytes() == second.read_bytes()
    with zipfile.ZipFile(first) as archive:
        assert {Path(name).suffix for name in archive.namelist()} == {".json", ".npy", ".parquet"}


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "absent.wassprop", tmp_path):
        with pytest.raises(WasspropError, match="no model file"):
            wassprop.load(path)


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    with pytest.raises(WasspropError, match=r"format 2(.|\n)*Upgrade"):
        wassprop.load(written(tmp_path / "model", members() | {"manifest.json": '{"format": 2}'}))


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9999])
def test_a_truncated_file_is_refused(share, tmp_path):
    whole = STORED.read_bytes()
    (tmp_path / "model").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(WasspropError, match="damaged"):
        wassprop.load(tmp_path / "model")


@pytest.mark.parametrize(
    "manifest", ["", "[]", "{}", '{"format": "1"}', '{"format": 0}', '{"format": 1}', "[" * 10**5], ids=len
)
def test_a_faulty_manifest_is_refused(manifest, tmp_path):
    with pytest.raises(WasspropError, match="damaged"):
        wassprop.load(written(tmp_path / "model", members() | {"manifest.json": manifest}))


def test_a_changed_or_missing_member_is_refused(tmp_path):
    content = members()
    for name in list(content)[1::8]:
        changed = content | {name: content[name][:-1] + bytes([content[name][-1] ^ 1])}
        for faulty in (changed, {other: data for other, data in content.items() if other != name}):
            with pytest.raises(WasspropError, match="damaged"):
                wassprop.load(written(tmp_path / "model", faulty))


def test_only_plain_arrays_and_listed_records_are_read(tmp_path):
    content = members()
    assert wassprop.load(written(tmp_path / "model", content, checksums=True)).explain("a0000").effective_peers > 1
    np.save(pickled := io.BytesIO(), np.array([{}]), allow_pickle=True)
    array = next(name for name in content if name.endswith(".npy"))
    unlisted = content["model.json"].replace(b'"record": "Scale"', b'"record": "collections.OrderedDict"')
    for change in ({array: pickled.getvalue()}, {"model.json": unlisted}):
        with pytest.raises(WasspropError, match="damaged"):
            wassprop.load(written(tmp_path / "model", content | change, checksums=True))


def test_a_compressed_member_is_never_unpacked(tmp_path):
    with pytest.raises(WasspropError, match="damaged"):
        wassprop.load(written(tmp_path / "model", members(), compression=zipfile.ZIP_DEFLATED))


def refused(path):
    try:
        wassprop.load(path)
    except WasspropError:
        return True
    return False


def test_random_damage_is_refused_or_touches_no_content(tmp_path):
    rng, whole, path = np.random.default_rng(0), STORED.read_bytes(), tmp_path / "model"
    directory, content, refusals = whole.index(b"PK\x01\x02"), members(), 0
    for start, stop in [(0, len(whole)), (0, 60), (directory, len(whole)), (len(whole) - 22, len(whole))] * 40:
        damaged = np.frombuffer(whole, dtype=np.uint8).copy()
        damaged[rng.integers(start, stop, 3)] ^= rng.integers(1, 256, 3, dtype=np.uint8)
        path.write_bytes(damaged)
        if refused(path):
            refusals += 1
        else:
            with zipfile.ZipFile(path) as archive:
                assert all(archive.read(name) == data for name, data in content.items())
    assert refusals > 100


def test_random_damage_under_valid_checksums_raises_nothing_but_a_refusal(tmp_path):
    rng, content, refusals = np.random.default_rng(0), members(), 0
    names = ["model.json", "answers.parquet", *(name for name in content if name.endswith(".npy"))]
    for name in names[:2] * 10 + names[2:42]:
        damaged = np.frombuffer(content[name], dtype=np.uint8).copy()
        damaged[rng.integers(min(len(damaged), 80 if name.endswith(".npy") else 10**9))] = rng.integers(32, 127)
        refusals += refused(written(tmp_path / "model", content | {name: damaged.tobytes()}, checksums=True))
    assert refusals > 30
