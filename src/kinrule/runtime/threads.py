"""Threads that live for one call, so that forks and callers' own threads are safe."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from kinrule.errors import KinruleError
from kinrule.parameters import check_number

T = TypeVar("T")
R = TypeVar("R")


@cache
def _usable_cores() -> int:
    from joblib import cpu_count  # It honours affinity and container quotas.

    return int(cpu_count())


def thread_count(n_jobs: int | None = None) -> int:
    """None is every usable core, within OMP_NUM_THREADS. Negative counts go back from all cores, as in joblib."""
    if n_jobs is None:
        cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
        return min(_usable_cores(), int(cap)) if cap.isdecimal() and int(cap) > 0 else _usable_cores()
    check_number("n_jobs", n_jobs, whole=True, also=[None])
    if n_jobs == 0:
        raise KinruleError("n_jobs=0 is not allowed. Use a number of threads, or None for every core.")
    return int(n_jobs) if n_jobs > 0 else max(1, _usable_cores() + 1 + int(n_jobs))


def spans(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `length`."""
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def map_threads(work: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """`[work(item) for item in items]`, shared out as threads come free. The calling thread works too.

    An error or Ctrl-C stops the others after their current item, so keep items short.
    """
    if threads <= 1 or len(items) <= 1:
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = enumerate(items)
    failures: list[BaseException] = []

    def drain() -> None:
        try:
            for position, item in waiting:
                if failures:
                    return
                results[position] = work(item)
        except BaseException as failure:
            failures.append(failure)

    others = [threading.Thread(target=drain, daemon=True) for _ in range(min(threads, len(items)) - 1)]
    for thread in others:
        thread.start()
    drain()
    for thread in others:
        thread.join()
    if failures:
        raise failures[0]
    return results


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_blas_limits: list[Any] = []
_blas_lock = threading.Lock()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep matrix products on the calling thread: BLAS's own threads would spin against ours.

    The setting is process-wide, so the first to enter saves it and the last to leave restores it.
    """
    with _blas_lock:
        _blas_limits.append(None if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            if (limit := _blas_limits.pop()) is not None:
                limit.restore_original_limits()
