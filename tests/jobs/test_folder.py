import errno
import fcntl
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import pytest

from wassprop import WasspropError
from wassprop.jobs.folder import check_destination, publish, publish_file

EARLIER = {"a.csv": "a1", "same.txt": "same", "stale.txt": "s1", "figures/f.svg": "f1", "table/part-0": "t1"}
LATER = {"a.csv": "a2", "same.txt": "same", "fresh.txt": "n2", "figures/g.svg": "g2", "table": "t2"}
MINE = {"notes.txt": "mine", "figures/sketch.png": "mine too"}
# The list of new files, each old file out, each new file in, and the list again.
RENAMES = 1 + len(EARLIER) + len(LATER) + 1


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def run(folder, files, error=None):
    with publish(folder) as staging:
        write(staging, files)
        if error:
            raise error


def contents(folder):
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {name: (folder / name).read_text() for name in names if not name.startswith(".")}


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "out", MINE)
    run(tmp_path / "out", EARLIER)
    return tmp_path / "out"


def test_a_result_replaces_all_of_the_earlier_one_and_nothing_else(folder):
    run(folder, LATER)
    assert contents(folder) == MINE | LATER
    run(folder, EARLIER)
    assert contents(folder) == MINE | EARLIER


def test_the_folder_may_be_the_current_one(folder, monkeypatch):
    monkeypatch.chdir(folder)
    check_destination(".", LATER, inputs=["notes.txt"])
    run(".", LATER)
    assert contents(folder) == MINE | LATER


def test_a_failed_first_run_leaves_no_trace(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "deep" / "out", LATER, KeyboardInterrupt())
    assert list(tmp_path.iterdir()) == []


def test_a_full_disk_leaves_the_earlier_result_and_frees_its_space(folder):
    before = sorted(folder.rglob("*"))
    with pytest.raises(OSError, match="No space"):
        run(folder, LATER, OSError(errno.ENOSPC, "No space left on device"))
    assert contents(folder) == MINE | EARLIER
    assert sorted(folder.rglob("*")) == before


@pytest.mark.parametrize("step", range(RENAMES))
def test_an_interruption_at_any_step_leaves_the_earlier_result(folder, monkeypatch, step):
    steps = iter(range(1000))

    def rename(source, target):
        if next(steps) == step:
            raise KeyboardInterrupt
        os.replace(source, target)  # noqa: PTH105

    monkeypatch.setattr(Path, "rename", rename)
    monkeypatch.setattr(Path, "replace", rename)
    with pytest.raises(KeyboardInterrupt):
        run(folder, LATER)
    assert contents(folder) == MINE | EARLIER


KILLED_RUN = """
import itertools, json, os, sys
from pathlib import Path
from wassprop.jobs.folder import publish

steps = itertools.count()
Path.rename = Path.replace = lambda *paths: os._exit(9) if next(steps) == int(sys.argv[2]) else os.replace(*paths)
with publish(sys.argv[1]) as staging:
    for name, text in json.loads(sys.argv[3]).items():
        (staging / name).parent.mkdir(exist_ok=True)
        (staging / name).write_text(text)
"""


@pytest.mark.parametrize("step", [0, 3, len(EARLIER) + 3, RENAMES - 1])
def test_a_kill_never_mixes_two_results_and_the_next_run_restores_the_earlier(folder, step):
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, folder, str(step), json.dumps(LATER)]).returncode == 9
    left = contents(folder).items()
    assert left <= (MINE | EARLIER).items() or left <= (MINE | LATER).items()
    check_destination(folder, LATER)
    with pytest.raises(KeyboardInterrupt):
        run(folder, {}, KeyboardInterrupt())
    assert contents(folder) == MINE | EARLIER


@pytest.mark.parametrize("name", ["fresh.txt", "a.csv"], ids=["the user's own", "edited"])
def test_a_file_that_is_not_as_wassprop_wrote_it_is_never_replaced(folder, name):
    write(folder, {name: "zz"})
    with pytest.raises(WasspropError, match=name):
        check_destination(folder, LATER)
    with pytest.raises(WasspropError, match=name):
        run(folder, LATER)
    assert contents(folder) == MINE | EARLIER | {name: "zz"}


def test_an_edited_file_is_not_removed_as_stale(folder):
    write(folder, {"stale.txt": "zz"})
    run(folder, LATER)
    assert contents(folder) == MINE | LATER | {"stale.txt": "zz"}


def test_a_folder_with_the_users_files_does_not_give_way_to_a_file(folder):
    write(folder, {"table/mine": "zz"})
    with pytest.raises(WasspropError, match="in the way"):
        run(folder, LATER)
    assert contents(folder) == MINE | EARLIER | {"table/mine": "zz"}


def test_a_link_in_place_of_a_result_is_the_users(folder, tmp_path):
    (folder / "a.csv").rename(tmp_path / "kept.csv")
    (folder / "a.csv").symlink_to(tmp_path / "kept.csv")
    with pytest.raises(WasspropError, match=r"a\.csv"):
        run(folder, LATER)
    assert (folder / "a.csv").is_symlink()


@pytest.mark.parametrize("name", ["stale.txt", "table"])
def test_an_input_that_the_run_would_remove_is_refused(folder, name):
    with pytest.raises(WasspropError, match="part of the result"):
        check_destination(folder, inputs=[folder / name])


@pytest.mark.parametrize("listing", ["", "[1]", json.dumps({"../outside": sha256(b"x").hexdigest()})])
def test_a_damaged_list_of_files_gives_no_right_to_remove_any(folder, tmp_path, listing):
    write(tmp_path, {"outside": "x", "out/.wassprop/written.json": listing})
    run(folder, {"fresh.txt": "n2"})
    assert contents(folder) == MINE | EARLIER | {"fresh.txt": "n2"}
    assert (tmp_path / "outside").read_text() == "x"


@pytest.mark.parametrize("name", ["notes.txt", "notes.txt/below"])
def test_a_file_is_refused_as_the_folder(folder, name):
    with pytest.raises(WasspropError, match="not a folder"):
        check_destination(folder / name)


@pytest.mark.parametrize("refusal", [None, errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_runs_into_one_folder_never_mix_even_without_locks(tmp_path, monkeypatch, refusal):
    def refuse(*_):
        raise OSError(refusal, os.strerror(refusal))

    if refusal:
        monkeypatch.setattr(fcntl, "flock", refuse)
    results = [{"shared": str(n), f"own-{n}": "x", "sub/shared": str(n)} for n in range(4)]
    together = threading.Barrier(len(results))

    def race(files):
        together.wait()
        run(tmp_path / "out", files)

    with ThreadPoolExecutor(len(results)) as pool:
        list(pool.map(race, results))
    assert contents(tmp_path / "out") in results


def test_a_run_that_waits_for_a_failing_first_run_succeeds(tmp_path):
    with ThreadPoolExecutor(1) as pool:
        with suppress(TimeoutError), publish(tmp_path / "out"):
            waiting = pool.submit(run, tmp_path / "out", LATER)
            waiting.result(timeout=0.2)
            pytest.fail("the second run did not wait")
        waiting.result()
    assert contents(tmp_path / "out") == LATER


def test_a_single_file_replaces_only_its_own_earlier_version(folder):
    for text in ("first", "second"):
        with publish_file(folder / "bank.csv") as staged:
            write(staged.parent, {staged.name: text, f"{text}.csv": text})
    run(folder, LATER)
    assert contents(folder) == MINE | LATER | {"bank.csv": "second", "second.csv": "second"}


@pytest.mark.parametrize("name", ["notes.txt", "a.csv", "figures"])
def test_a_single_file_is_refused_before_the_work_where_its_name_is_taken(folder, name):
    with pytest.raises(WasspropError, match=name), publish_file(folder / name):
        pytest.fail("the work began")
    assert contents(folder) == MINE | EARLIER


def test_a_kept_file_gives_way_only_to_a_new_one(folder):
    with pytest.raises(WasspropError, match="would be lost"):
        check_destination(folder, LATER, kept=["stale.txt"])
    with pytest.raises(WasspropError, match="would be lost"), publish(folder, kept=["stale.txt"]) as staging:
        write(staging, LATER)
    assert contents(folder) == MINE | EARLIER
    with publish(folder, kept=["a.csv"]) as staging:
        write(staging, LATER)
    assert contents(folder) == MINE | LATER
