"""Work on several threads, as many as the user's limit and threadpoolctl's allow."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from itertools import islice
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# The limits in force, on any thread. They hold also where threadpoolctl finds no pool, as on macOS.
_LIMITS: list[int] = []
# BLAS has one limit for the whole process. If two threads set it, the later would restore what the earlier had set.
_BLAS_OWNER = threading.RLock()
_BLAS_CHANGE = threading.RLock()


@cache
def _pools() -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds; asking them for their limit does not."""
    return ThreadpoolController()


@contextmanager
def _limited(limit: int, pools: ThreadpoolController) -> Iterator[None]:
    with ExitStack() as stack:
        _LIMITS.append(limit)
        stack.callback(_LIMITS.remove, limit)
        if _BLAS_OWNER.acquire(blocking=False):
            stack.callback(_BLAS_OWNER.release)
        else:
            pools = pools.select(user_api="openmp")
        with _BLAS_CHANGE:
            limiter = pools.limit(limits=limit)
        try:
            yield
        finally:
            with _BLAS_CHANGE:
                limiter.restore_original_limits()


def steady_blas_limit() -> AbstractContextManager[object]:
    """Keep other threads from changing the limit, around a library call that sets and restores it by itself."""
    return _BLAS_CHANGE


def thread_count() -> int:
    """The limit that `at_most` or `threadpoolctl.threadpool_limits` has set, or else the number of cores."""
    limits = [*_LIMITS, *(pool.num_threads for pool in _pools().lib_controllers)]
    return min(limits, default=os.cpu_count() or 1)


def at_most(threads: int | None) -> AbstractContextManager[object]:
    """Keep to the user's number of threads, if there is one."""
    return _limited(threads, ThreadpoolController()) if threads else nullcontext()


def one_blas_thread() -> AbstractContextManager[object]:
    return _limited(1, _pools().select(user_api="blas"))


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of each item, in order. BLAS keeps to one thread meanwhile, so that the limit holds overall."""
    workers = min(thread_count(), len(items))
    with one_blas_thread():
        if workers <= 1:
            return [function(item) for item in items]
        with ThreadPoolExecutor(workers) as executor:
            return list(executor.map(function, items))


def together(first: Callable[[], object], *others: Callable[[], object]) -> None:
    """Run some tasks at once, the first on this thread, unless the limit is one."""
    with ThreadPoolExecutor(thread_count()) as executor:
        waits = [executor.submit(task).result for task in others] if thread_count() > 1 else others
        for task in (first, *waits):
            task()


def ahead(items: Iterator[Item], worker: Executor, count: int) -> Iterator[Item]:
    """The same items, of which a single worker starts at once to keep this many ready."""
    ready = deque(worker.submit(list, islice(items, 1)) for _ in range(count))

    def taken() -> Iterator[Item]:
        while following := ready.popleft().result():
            ready.append(worker.submit(list, islice(items, 1)))
            yield following.pop()

    return taken()


def slices(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(length)`."""
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
