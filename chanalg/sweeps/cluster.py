"""A sweep on the workers of a dask scheduler, within the threads and memory that dask gives each."""

from __future__ import annotations

import logging
import math
import os
import sys
import time
import warnings
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from chanalg.common.errors import ComputeError, InputError
from chanalg.sweeps.grid import Point
from chanalg.sweeps.pools import RESUME, Pool
from chanalg.sweeps.task import Rows, Task

# Budgets, in seconds: to reach the scheduler, between counts of its workers, and with none before we say so.
_CONNECT_SECONDS, _RECOUNT_SECONDS, _PATIENCE_SECONDS = 10, 1, 5
_RESIDENT_GIB = 0.4  # a budget for what a worker holds besides its work: Python, dask, NumPy and numba
_LEAST_GIB = 0.05  # a budget: with less than this, no engine is tried at all


class Cluster(Pool):
    """A dask scheduler's workers, which may come and go."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise InputError("a scheduler needs dask", hint="install it: pip install distributed") from None
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a dask scheduler at {address}: {error}") from None
        self.deaths = (KilledWorker,)
        self._counted, self._warn_at = -math.inf, time.monotonic() + _PATIENCE_SECONDS
        super().__init__(self._client.get_executor(pure=False), 0)

    def workers(self) -> int:
        """The threads of the workers that are running. Dask pauses one that is short of memory."""
        now = time.monotonic()
        if now < self._counted + _RECOUNT_SECONDS:
            return self._workers
        try:
            known = self._client.scheduler_info(n_workers=-1).get("workers", {}).values()
            self._client.nthreads()  # this fails without a scheduler, where the call above does not
        except (OSError, RuntimeError):
            raise ComputeError("the scheduler was lost", hint=RESUME) from None
        self._workers = sum(worker["nthreads"] for worker in known if worker["status"] == "running")
        self._counted = now
        if self._workers:
            self._warn_at = now + _PATIENCE_SECONDS
        elif now > self._warn_at:
            self._warn_at = math.inf
            cause = "all are paused for want of memory" if known else "their jobs are queued, or have ended"
            clock = time.strftime("%H:%M:%S")
            warnings.warn(f"at {clock} the sweep is waiting for dask workers: {cause}", stacklevel=2)
        return self._workers

    def submit(self, task: Task, points: list[Point]) -> Future[Rows]:
        return self.executor.submit(_rows_on_worker, task, points)

    def close(self, running: Iterable[Future[Any]] = ()) -> None:
        log = logging.getLogger("distributed.client")
        log.disabled = True  # closing without a scheduler logs a traceback
        try:
            self._client.close()
        finally:
            log.disabled = False


def _rows_on_worker(task: Task, points: list[Point]) -> Rows:
    from distributed import get_worker

    worker = get_worker()
    if not worker.address.startswith("inproc:"):  # such a worker is a thread of the caller's own process
        _limit_numba()
    if limit := worker.memory_manager.memory_limit:
        pause = (worker.memory_manager.memory_pause_fraction or 1) * limit / 2**30
        task.limit_memory(max((pause - _RESIDENT_GIB) / worker.state.nthreads, _LEAST_GIB))
    return task.rows(points)


def _limit_numba() -> None:
    """One thread for each task, unless the worker was started with a number. Dask limits only BLAS."""
    if "NUMBA_NUM_THREADS" in os.environ:
        return
    os.environ["NUMBA_NUM_THREADS"] = "1"
    if numba := sys.modules.get("numba"):
        try:
            numba.config.reload_config()
        except RuntimeError:  # other work here has started numba's threads, so their number is fixed
            del os.environ["NUMBA_NUM_THREADS"]
