"""What a job leaves behind: who may read its files, and the state of the libraries that it shares with its caller."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import matplotlib as mpl
import pytest

import wassprop
from wassprop.access import Access
from wassprop.jobs.folder import publish
from wassprop.report.study.style import new_figure


@pytest.fixture(autouse=True)
def umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


@pytest.fixture
def payments(tmp_path):
    rows = (f"a{row % 60},{row % 28 + 1}.01.2024,{row * 37 % 101 + row % 60 + 1}\n" for row in range(1500))
    (tmp_path / "payments.csv").write_text("account,date,amount\n" + "".join(rows))
    return tmp_path / "payments.csv"


def modes(folder):
    return {path.name: path.stat().st_mode & 0o777 for path in folder.glob("[!.]*") if path.is_file()}


def run(folder, names, access=None):
    with publish(folder, access or Access()) as staging:
        assert staging.stat().st_mode & 0o077 == 0
        for name in names:
            (staging / name).touch()
    return modes(folder)


@pytest.mark.parametrize(
    ("inputs", "expected"), [([], 0o644), ([0o444, 0o666], 0o644), ([0o644, 0o640], 0o640), ([0o640, 0o400], 0o600)]
)
def test_a_result_is_as_private_as_its_most_private_input(tmp_path, inputs, expected):
    paths = [tmp_path / str(mode) for mode in inputs]
    for path, mode in zip(paths, inputs, strict=True):
        path.touch(mode)
    assert run(tmp_path / "out", "a", Access.of(paths)) == {"a": expected}


@pytest.mark.parametrize(("mode", "expected"), [(0o770, 0o600), (0o777, 0o644)])
def test_what_an_input_grants_its_group_is_not_granted_to_another(tmp_path, mode, expected):
    assert run(tmp_path / "out", "a", Access(frozenset({(mode, tmp_path.stat().st_gid + 1)}))) == {"a": expected}


def test_a_rerun_never_widens_permissions(tmp_path):
    run(tmp_path, "abc")
    (tmp_path / "a").chmod(0o600)
    (tmp_path / "b").chmod(0o440)
    assert run(tmp_path, "abcd") == {"a": 0o600, "b": 0o440, "c": 0o644, "d": 0o600}


def test_privacy_passes_from_the_input_through_the_model_to_predictions_and_explanations(payments, tmp_path):
    payments.chmod(0o600)
    result = wassprop.reconstruct(payments, graph="none")
    result.save(tmp_path / "fit")
    result.explain("a1").save(tmp_path / "why")
    payments.chmod(0o644)
    model = wassprop.load(tmp_path / "fit" / "model.wassprop")
    prediction = model.predict(payments)
    prediction.save(tmp_path / "later")
    model.explain("a1").save(tmp_path / "again")
    for folder in ("fit", "why", "later", "again"):
        assert set(modes(tmp_path / folder).values()) == {0o600}
    with pytest.raises(wassprop.WasspropError, match=r"model\.wassprop"):
        prediction.save(tmp_path / "fit")
    assert (tmp_path / "fit" / "model.wassprop").exists()


def test_a_query_on_duckdbs_global_connection_is_left_pending(payments, tmp_path):
    (tmp_path / "rates.csv").write_text("currency,date,rate\nEUR,01.01.2024,1\nUSD,01.01.2024,0.9\n")
    options = {"date_format": "%d.%m.%Y", "default_currency": "USD", "rates": tmp_path / "rates.csv"}
    duckdb.execute("SELECT 4711")
    wassprop.reconstruct(payments, graph="none", **options)
    assert duckdb.fetchall() == [(4711,)]


def test_figures_drawn_on_two_threads_leave_matplotlibs_settings_alone():
    inside, first_done = threading.Event(), threading.Event()

    def second():
        with new_figure():
            inside.set()
            first_done.wait()

    with mpl.rc_context({"font.size": 31}), ThreadPoolExecutor(1) as other:
        with new_figure():
            drawn = other.submit(second)
            inside.wait(0.3)
        first_done.set()
        drawn.result()
        assert mpl.rcParams["font.size"] == 31
