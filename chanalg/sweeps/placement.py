"""The choice of where a sweep runs."""

import warnings
from concurrent.futures import Executor
from importlib import import_module

from attrs import frozen

from chanalg.common.errors import InputError
from chanalg.sweeps.cluster import Cluster
from chanalg.sweeps.pools import Pool, Processes, ThisProcess

_MAX_JOBS = 1024  # a budget: more is surely a slip of the finger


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
        try:
            return Processes(workers) if workers > 1 else ThisProcess()
        except (OSError, NotImplementedError) as error:  # as where a system has no shared semaphores
            warnings.warn(f"the sweep runs in one process, since no others start: {error}", stacklevel=2)
            return ThisProcess()
