import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import ThreadpoolController, threadpool_info

from wassprop import threads
from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading
from wassprop.threads import ahead, at_most, in_parallel, one_blas_thread, thread_count, together


def test_items_are_prepared_before_they_are_asked_for_but_only_so_many():
    made = []
    with ThreadPoolExecutor(1) as worker:
        items = ahead((made.append(item) or item for item in [0, None, 2, 3, 4]), worker, 3)
        worker.submit(int).result()
        assert made == [0, None, 2]
        assert list(items) == [0, None, 2, 3, 4]


def test_an_error_in_preparing_an_item_reaches_its_reader():
    with ThreadPoolExecutor(1) as worker, pytest.raises(ZeroDivisionError):
        list(ahead((1 / item for item in [1, 0, 1]), worker, 2))


@pytest.mark.parametrize("limit", [1, 2])
def test_tasks_keep_to_the_limit_and_pass_on_their_errors(limit):
    seen = set()
    with at_most(limit), pytest.raises(ZeroDivisionError):
        together(*[lambda: seen.add(threading.get_ident())] * 2, lambda: 1 / 0)
    assert len(seen) == limit


def test_the_threads_of_a_reading_limit_all_work_on_its_ledger(tmp_path):
    (path := tmp_path / "rows.csv").write_text("account,amount\na,1\n")
    before = thread_count()
    with open_ledger(path, reading=Reading(threads=1)):
        assert thread_count() == 1
    assert thread_count() == before


def test_the_limit_holds_where_no_library_has_a_pool(monkeypatch):
    nothing = ThreadpoolController().select(user_api="none")
    monkeypatch.setattr(threads, "_pools", lambda: nothing)
    monkeypatch.setattr(threads, "ThreadpoolController", lambda: nothing)
    monkeypatch.setattr(threads.os, "cpu_count", lambda: 8)
    with at_most(3):
        assert thread_count() == 3
        assert in_parallel(lambda _: thread_count(), range(3)) == [1, 1, 1]
    with at_most(1):
        assert set(in_parallel(lambda _: threading.get_ident(), range(8))) == {threading.get_ident()}
    assert thread_count() == 8


@pytest.mark.parametrize("limit", [one_blas_thread, lambda: at_most(1)])
def test_limits_that_overlap_on_two_threads_leave_the_pools_as_they_were(limit):
    with ThreadPoolExecutor(1) as other:
        before, first, second = threadpool_info(), limit(), limit()
        with first:
            other.submit(second.__enter__).result()
        assert thread_count() == 1
        other.submit(second.__exit__, None, None, None).result()
        assert threadpool_info() == before
