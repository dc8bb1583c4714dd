"""Where a sweep runs: in this process, in local ones, or on any executor."""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import active_children, get_context, resource_tracker
from pathlib import Path
from typing import Any

from chanalg.engines import blas
from chanalg.sweeps.grid import Point
from chanalg.sweeps.task import Rows, Task

RESUME = "finished rows are kept in the output file, and the same command finishes the rest"
_WATCH_SECONDS = 0.5  # a budget: how long a worker may outlive its parent
_ONE_THREAD = blas.ONE_THREAD | {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}


class Pool:
    """An executor, and how many workers it has. A future raises one of `deaths` if its worker died."""

    deaths: tuple[type[BaseException], ...] = ()

    def __init__(self, executor: Executor, workers: int) -> None:
        self.executor, self._workers = executor, workers

    def workers(self) -> int:
        return self._workers

    def submit(self, task: Task, points: list[Point]) -> Future[Rows]:
        return self.executor.submit(task.rows, points)

    def close(self, running: Iterable[Future[Any]] = ()) -> None:
        for future in running:
            future.cancel()


class ThisProcess(Pool):
    def __init__(self) -> None:
        super().__init__(Executor(), 1)

    def submit(self, task: Task, points: list[Point]) -> Future[Rows]:
        future: Future[Rows] = Future()
        future.set_result(task.rows(points))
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

    def submit(self, task: Task, points: list[Point]) -> Future[Rows]:
        try:
            return super().submit(task, points)
        except BrokenExecutor:
            self.close()
            self.executor = self._start(self._workers)
            return self.submit(task, points)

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
    os.environ.update(_ONE_THREAD)
    gc.freeze()  # a collection would copy every page that a fork shares with its parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()


def _end_with(parent: int) -> None:
    """End this process when that one ends. On Windows `os.getppid` would never show it."""
    time.sleep(_WATCH_SECONDS)  # a short sweep is over before psutil has to load
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    os._exit(1)
