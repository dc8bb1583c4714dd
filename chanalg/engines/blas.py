"""BLAS sums in an order that depends on its threads, and the same question must give the same digits."""

import functools
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# For a process that has yet to load NumPy.
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
_lock = threading.Lock()
_limits: list[Any] = []  # one entry for each caller inside; the first holds the limit for all


def _controller() -> Any:
    return _find_libraries("scipy.linalg" in sys.modules)


@functools.cache
def _find_libraries(with_scipy: bool) -> Any:
    """The search is slow, so it is repeated only once SciPy has brought a BLAS of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _hand_over() -> None:
    """threadpoolctl heeds only the thread that last set a limit, until that thread lets go."""
    for library in _controller().lib_controllers:
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS to one thread until the last caller, on any thread, has left."""
    with _lock:
        needed = not _limits and os.environ.get("OPENBLAS_NUM_THREADS") != "1"
        _limits.append(_controller().limit(limits=1) if needed else None)
        if needed:
            _hand_over()
    try:
        yield
    finally:
        with _lock:
            if limit := _limits.pop():
                limit.restore_original_limits()
                _hand_over()
