"""Where a sweep runs: in this process, in local ones, on a dask cluster, or on any executor."""

from __future__ import annotations

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from multiprocessing import active_children, get_context, resource_tracker
from pathlib import Path
from typing import Any

from attrs import frozen

from chanalg.engines import blas
from chanalg.errors import ComputeError, InputError

RESUME = "finished rows are kept in the output file, and the same command finishes the rest"
_MAX_JOBS = 1024
_ONE_THREAD = blas.ONE_THREAD | {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}


@frozen
class Placement:
    """Where the user asked for the work to run. With an executor, `jobs` says how many workers it has."""

    jobs: int | None = None
    scheduler: str | None = None
    executor: Executor | None = None

    def __attrs_post_init__(self) -> None:
        if self.jobs is not None and not (isinstance(self.jobs, int) and 1 <= self.jobs <= _MAX_JOBS):
            raise InputError(f"jobs must be a whole number from 1 to {_MAX_JOBS}, not {self.jobs!r}")
        if self.scheduler and (self.jobs or self.executor):
            raise InputError("a scheduler has workers of its own", hint="give either jobs or a scheduler")

    def open(self, points: int) -> Pool:
        if self.scheduler:
            return Cluster(self.scheduler)
        workers = min(self.jobs or import_module("loky").cpu_count(), points)
        if self.executor:
            return Pool(self.executor, workers)
        return Processes(workers) if workers > 1 else ThisProcess()


class Pool:
    """An executor, and how many workers it has. A future raises one of `deaths` if its worker died."""

    deaths: tuple[type[BaseException], ...] = ()

    def __init__(self, executor: Executor, workers: int) -> None:
        self.executor, self._workers = executor, workers

    def workers(self) -> int:
        return self._workers

    def submit(self, work: Callable[..., Any], *args: Any) -> Future[Any]:
        return self.executor.submit(work, *args)

    def close(self, running: Iterable[Future[Any]] = ()) -> None:
        for future in running:
            future.cancel()


class ThisProcess(Pool):
    def __init__(self) -> None:
        super().__init__(Executor(), 1)

    def submit(self, work: Callable[..., Any], *args: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(work(*args))
        return future


class Processes(Pool):
    """Local workers. Neither kind runs the caller's script again, so that needs no `__main__` guard."""

    deaths = (BrokenExecutor,)

    def __init__(self, workers: int) -> None:
        super().__init__(self._start(workers), workers)

    def _start(self, workers: int) -> Executor:
        self._forked = _can_fork()
        if self._forked:
            executor = ProcessPoolExecutor(workers, get_context("fork"), _serve, (os.getpid(),))
        else:
            import loky

            executor = loky.ProcessPoolExecutor(
                workers, initializer=_serve, initargs=[os.getpid()], env=_ONE_THREAD
            )
            if sys.platform != "win32":
                resource_tracker.ensure_running()  # starting it later would lift the mask on Ctrl-C
        others = set(active_children())
        with _interrupts_held():
            executor.submit(int)  # this starts them all, before a progress bar adds a thread
            self._children = set(active_children()) - others
        return executor

    def submit(self, work: Callable[..., Any], *args: Any) -> Future[Any]:
        try:
            return super().submit(work, *args)
        except BrokenExecutor:
            self.close()
            self.executor = self._start(self._workers)
            return self.submit(work, *args)

    def close(self, running: Iterable[Future[Any]] = ()) -> None:
        if not self._forked:
            return self.executor.shutdown(kill_workers=True)  # type: ignore[call-arg]
        for child in self._children:
            child.kill()
        self.executor.shutdown()


def _can_fork() -> bool:
    """A fork saves each worker its imports. It is safe with one thread, and numba must yet read its limit."""
    tasks = Path("/proc/self/task")
    return tasks.is_dir() and len(os.listdir(tasks)) == 1 and "numba" not in sys.modules


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Workers that start inside inherit the mask, so Ctrl-C cannot reach them while they import."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    os.environ.update(_ONE_THREAD)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class Cluster(Pool):
    """A dask scheduler's workers, which may come and go."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise InputError(
                "a scheduler needs dask", hint='install it: pip install "chanalg[dask]"'
            ) from None
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a dask scheduler at {address}: {error}") from None
        self.deaths, self._counted = (KilledWorker,), -float("inf")
        super().__init__(self._client.get_executor(pure=False), 0)

    def workers(self) -> int:
        if time.monotonic() > self._counted + 1:
            try:
                self._workers, self._counted = sum(self._client.nthreads().values()), time.monotonic()
            except (OSError, RuntimeError):
                raise ComputeError("the scheduler was lost", hint=RESUME) from None
        return self._workers

    def close(self, running: Iterable[Future[Any]] = ()) -> None:
        log = logging.getLogger("distributed.client")
        log.disabled = True  # closing without a scheduler logs a traceback
        try:
            self._client.close()
        finally:
            log.disabled = False
