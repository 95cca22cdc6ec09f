"""Where progress and summaries go."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def shown() -> Iterator[None]:
    """Print the `gkx` logger's messages, unless the caller has given it a handler of their own."""
    log = logging.getLogger("gkx")
    if log.handlers:
        yield
        return
    handler, level, propagate = logging.StreamHandler(sys.stdout), log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(level or logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate
