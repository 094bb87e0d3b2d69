"""A thread for each core, with one BLAS thread each."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

import polars as pl
from threadpoolctl import ThreadpoolController

from tamcli.errors import UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("jobs", default=None)
_worker = threading.local()


def jobs() -> int:
    """The threads that work may use. The default is polars' count, which respects a container's CPU limit."""
    return 1 if getattr(_worker, "busy", False) else _limit.get() or pl.thread_pool_size()


@contextmanager
def using_jobs(count: int | None) -> Iterator[None]:
    """Around a whole verb. BLAS is held to one thread throughout, since its idle threads spin and starve ours."""
    if count is not None and count < 1:
        raise UsageError(f"jobs is {count}. Give 1 or more.")
    token = _limit.set(count or _limit.get())
    try:
        with _blas().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limit.reset(token)


def thread_map(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return list(in_threads(work, items))


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`work` on every item, in order. Called from one of its own workers, it runs in that thread."""
    if jobs() < 2 or len(items) < 2:
        yield from map(work, items)
        return
    with _blas().limit(limits=1, user_api="blas"):
        pool = ThreadPoolExecutor(min(jobs(), len(items)), initializer=lambda: setattr(_worker, "busy", True))
        try:
            yield from pool.map(work, items)
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def meanwhile(work: Callable[[], None]) -> Iterator[None]:
    """Serial work beside the body, whose own threads then fill the other cores. With one job, it comes first."""
    if jobs() < 2:
        work()
        yield
        return
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(copy_context().run, work)
        yield
        running.result()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()
