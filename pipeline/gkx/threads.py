"""A stream of work spread over the machine's cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on a thread per core, for a function that releases the GIL.

    Unlike `Executor.map` it draws only a few items ahead, so memory does not grow with their
    number. Results and errors come in the order that `map` would give them.
    """
    # Polars' count respects affinity, a container's quota and POLARS_MAX_THREADS.
    cores = pl.thread_pool_size()
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(cores) as pool:

        def submitted() -> Iterator[Future[Result]]:
            try:
                for item in items:
                    yield pool.submit(function, item)
            except Exception as error:
                failed: Future[Result] = Future()
                failed.set_exception(error)
                yield failed

        for future in submitted():
            pending.append(future)
            if len(pending) > cores + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
