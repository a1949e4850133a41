"""Read ahead in a thread, so that reading overlaps with other work."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def prefetch(items: Iterator[T], depth: int = 1) -> Iterator[Iterator[T]]:
    """Give the same items, none of which is None, each made `depth` items before its turn."""
    pool = ThreadPoolExecutor(1)

    def ready() -> Iterator[T]:
        pending = deque(pool.submit(next, items, None) for _ in range(depth))
        while (item := pending.popleft().result()) is not None:
            pending.append(pool.submit(next, items, None))
            yield item

    try:
        yield ready()
    finally:
        pool.shutdown(cancel_futures=True)
        if isinstance(items, Generator):
            items.close()
