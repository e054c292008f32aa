import hashlib
import io
import json
import os
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import wassprop
from tests.jobs.bank import fitted, make_bank, reloaded
from wassprop import WasspropError
from wassprop.model.file.stored import write_model


@pytest.fixture(scope="module", params=[1, 2, 3])
def stored(request, tmp_path_factory):
    """A file of each format."""
    if request.param == 1:
        return Path(__file__).parents[1] / "data/format-1/learned/model.wassprop"
    if request.param == 2:
        return Path(__file__).parents[1] / "data/format-2/totals-and-groups/model.wassprop"
    bank, folder = make_bank(90), tmp_path_factory.mktemp("model")
    reloaded(wassprop.reconstruct(bank.transactions, accounts=bank.accounts, graph="learned"), folder)
    return folder / "model.wassprop"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def answers_among(names):
    return next(name for name in names if name.endswith(("answers.parquet", "accounts/profiles/0.parquet")))


def written(path, content, *, checksums=False, compression=zipfile.ZIP_STORED):
    """With `checksums`, the manifest is made to agree with the members."""
    if checksums:
        sha256 = {name: hashlib.sha256(data).hexdigest() for name, data in content.items() if name != "manifest.json"}
        content = content | {"manifest.json": json.dumps(json.loads(content["manifest.json"]) | {"sha256": sha256})}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    return path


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


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ('{"format": 4, "wassprop": "9.1"}', r"format 4, from wassprop 9\.1, which is newer(.|\n)*Upgrade"),
        ('{"format": 0}', r"format 0, which is older(.|\n)*Fit a new"),
    ],
)
def test_an_older_and_a_newer_file_are_told_from_a_damaged_one(stored, manifest, message, tmp_path):
    with pytest.raises(WasspropError, match=message):
        wassprop.load(written(tmp_path / "model", members(stored) | {"manifest.json": manifest}))


def test_a_member_that_the_manifest_lacks_too_is_damage(stored, tmp_path):
    content = members(stored)
    del content[answers_among(content)]
    with pytest.raises(WasspropError, match="damaged"):
        wassprop.load(written(tmp_path / "model", content, checksums=True))


def test_a_model_is_written_front_to_back(tmp_path):
    """Through a pipe, which cannot seek."""
    content = fitted().model, fitted().market, {}, {}
    write_model(tmp_path / "plain", *content)
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_bytes)
        write_model(pipe, *content)
    (tmp_path / "piped").write_bytes(received.result())
    assert (tmp_path / "piped").read_bytes() == (tmp_path / "plain").read_bytes()
    assert json.loads(members(tmp_path / "piped")["manifest.json"])["wassprop"] == wassprop.__version__


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9999])
def test_a_truncated_file_is_refused(stored, share, tmp_path):
    whole = stored.read_bytes()
    (tmp_path / "model").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(WasspropError, match="damaged"):
        wassprop.load(tmp_path / "model")


@pytest.mark.parametrize(
    "manifest",
    ["", "[]", "{}", '{"format": "1"}', '{"format": 1}', '{"format": 2}', '{"format": 3}', "[" * 10**5],
    ids=len,
)
def test_a_faulty_manifest_is_refused(stored, manifest, tmp_path):
    with pytest.raises(WasspropError, match="damaged"):
        wassprop.load(written(tmp_path / "model", members(stored) | {"manifest.json": manifest}))


def test_a_changed_or_missing_member_is_refused(stored, tmp_path):
    content = members(stored)
    for name in list(content)[1::8]:
        changed = content | {name: content[name][:-1] + bytes([content[name][-1] ^ 1])}
        for faulty in (changed, {other: data for other, data in content.items() if other != name}):
            with pytest.raises(WasspropError, match="damaged"):
                wassprop.load(written(tmp_path / "model", faulty))


def test_only_plain_arrays_and_listed_records_are_read(stored, tmp_path):
    content = members(stored)
    model = wassprop.load(written(tmp_path / "model", content, checksums=True))
    account = "0010/83188EA40" if "format-2" in stored.parts else "a0000"
    assert model.explain(account).effective_peers > 1
    np.save(pickled := io.BytesIO(), np.array([{}]), allow_pickle=True)
    array = next(name for name in content if name.endswith(".npy"))
    unlisted = re.sub(rb'"(LearnedGraph|nearest|none)"', b'"os.system"', content["model.json"])
    for change in ({array: pickled.getvalue()}, {"model.json": unlisted}):
        with pytest.raises(WasspropError, match="damaged"):
            wassprop.load(written(tmp_path / "model", content | change, checksums=True))


def test_a_compressed_member_is_never_unpacked(stored, tmp_path):
    with pytest.raises(WasspropError, match="damaged"):
        wassprop.load(written(tmp_path / "model", members(stored), compression=zipfile.ZIP_DEFLATED))


def refused(path):
    try:
        wassprop.load(path)
    except WasspropError:
        return True
    return False


def test_random_damage_is_refused_or_touches_no_content(stored, tmp_path):
    rng, whole, path = np.random.default_rng(0), stored.read_bytes(), tmp_path / "model"
    directory, content, refusals = whole.index(b"PK\x01\x02"), members(stored), 0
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


def test_random_damage_under_valid_checksums_raises_nothing_but_a_refusal(stored, tmp_path):
    rng, content, refusals = np.random.default_rng(0), members(stored), 0
    names = [
        "model.json",
        answers_among(content),
        *(name for name in content if name.endswith(".npy")),
    ]
    for name in names[:2] * 10 + names[2:42]:
        damaged = np.frombuffer(content[name], dtype=np.uint8).copy()
        damaged[rng.integers(min(len(damaged), 80 if name.endswith(".npy") else 10**9))] = rng.integers(32, 127)
        refusals += refused(written(tmp_path / "model", content | {name: damaged.tobytes()}, checksums=True))
    assert refusals > 30
