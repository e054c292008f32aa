"""Work on several threads, as many as the user's limit and threadpoolctl's allow."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache
from itertools import islice
from operator import call, length_hint
from typing import Any, Generic, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# The limits in force, on any thread. They hold also where threadpoolctl finds no pool, as on macOS.
_LIMITS: list[int] = []
# BLAS has one limit for the whole process. If two threads set it, the later would restore what the earlier had set.
_BLAS_OWNER = threading.RLock()
_BLAS_CHANGE = threading.RLock()


@dataclass(frozen=True)
class _Cores:
    count: int
    idle: threading.Semaphore


_CORES: ContextVar[_Cores | None] = ContextVar("cores", default=None)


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


@contextmanager
def at_most(threads: int | None) -> Iterator[None]:
    """Keep to the user's number of threads, if there is one."""
    with ExitStack() as stack:
        if threads:
            stack.enter_context(_limited(threads, ThreadpoolController()))
            stack.callback(_CORES.reset, _CORES.set(None))
        yield


def one_blas_thread() -> AbstractContextManager[object]:
    return _limited(1, _pools().select(user_api="blas"))


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order."""
    results: list[Result] = []
    stream(function, items, results.append)
    return results


def together(*tasks: Callable[[], Any]) -> list[Any]:
    """The results of some tasks that need nothing of each other. The first runs on this thread."""
    return in_parallel(call, tasks)


def stream(
    function: Callable[[Item], Result], items: Iterable[Item], take: Callable[[Result], object], most: int | None = None
) -> None:
    """Hand `function` of each item to `take`, in order, with at `most` so many in the making.

    Tasks may call this again. They all share the cores, and BLAS keeps to one thread, so the limit holds overall.
    """
    with ExitStack() as stack:
        if (cores := _CORES.get()) is None:
            cores = _Cores(count := thread_count(), threading.Semaphore(count - 1))
            stack.callback(_CORES.reset, _CORES.set(cores))
            stack.enter_context(one_blas_thread())
        _Crew(function, iter(items), take, cores.idle, min(cores.count, most or cores.count)).run()


@dataclass
class _Crew(Generic[Item, Result]):
    """The caller works through the items, and whoever takes one calls in a helper if a core is idle."""

    function: Callable[[Item], Result]
    items: Iterator[Item]
    take: Callable[[Result], object]
    idle: threading.Semaphore
    most: int

    def __post_init__(self) -> None:
        self._drawing, self._handing = threading.Lock(), threading.Lock()
        self._helpers: list[threading.Thread] = []
        self._results: dict[int, Result] = {}
        self._errors: dict[int, BaseException] = {}
        self._working, self._drawn, self._handed = 1, 0, 0

    def run(self) -> None:
        self._work()
        for helper in self._helpers:
            helper.join()
        if self._errors:
            raise self._errors[min(self._errors)]

    def _work(self) -> None:
        number = 0
        try:
            while True:
                with self._drawing:
                    number, self._drawn = self._drawn, self._drawn + 1
                    if self._errors or not (item := list(islice(self.items, 1))):
                        return
                    if self._working < self.most and length_hint(self.items, 1) and self.idle.acquire(blocking=False):
                        self._recruit()
                self._results[number] = self.function(item.pop())
                with self._handing:
                    while self._handed in self._results:
                        self.take(self._results.pop(self._handed))
                        self._handed += 1
        except BaseException as error:
            self._errors[number] = error
        finally:
            with self._drawing:
                self._working -= 1
                # The last to finish leaves its core to the caller.
                if self._working:
                    self.idle.release()

    def _recruit(self) -> None:
        helper = threading.Thread(target=copy_context().run, args=[self._work])
        helper.start()
        self._helpers.append(helper)
        self._working += 1


def slices(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(length)`."""
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
