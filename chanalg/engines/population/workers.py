"""The random streams of a run, and the threads that its replicas share."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import numba

from chanalg.common import progress
from chanalg.engines.population import tuning
from chanalg.engines.population.sample import Sampler

T = TypeVar("T")


class Workers:
    """Hands out random streams, and runs replicas side by side.

    Threads live for one call, so a process may fork between calls. No result depends on their number.
    """

    def __init__(self, seed: int, threads: int) -> None:
        self._threads = min(threads, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
        self._seed, self._samplers = seed, list[Sampler]()
        self._stop = threading.Event()

    @property
    def work(self) -> float:
        return sum(sampler.work for sampler in self._samplers)

    def sampler(self, size: int, limit: float) -> Sampler:
        self._samplers.append(Sampler((self._seed, len(self._samplers)), size, limit, self._stop))
        return self._samplers[-1]

    def run(self, tasks: Sequence[Callable[[], T]], entries: int, expected: float) -> list[T]:
        """`entries` is the size of a population, and `expected` the work of all the tasks."""
        threads = min(self._threads, max(1, entries // tuning.ENTRIES_PER_THREAD))
        begun = self.work
        with ThreadPoolExecutor(threads, "chanalg-population") as pool:
            try:
                futures = [pool.submit(task) for task in tasks]
                while wait(futures, tuning.PROGRESS_SECONDS).not_done:
                    progress.report("sampling", min((self.work - begun) / expected, 1))
            except BaseException:
                self._stop.set()
                raise
        return [future.result() for future in futures]
