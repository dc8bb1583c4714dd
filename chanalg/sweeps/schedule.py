"""Hand out a sweep's points in batches, and store rows as they come back."""

from __future__ import annotations

from collections import deque
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from itertools import islice
from typing import Any, NamedTuple

from chanalg.common import progress
from chanalg.common.errors import ComputeError
from chanalg.sweeps.failures import LOST
from chanalg.sweeps.grid import Grid
from chanalg.sweeps.pools import RESUME, Pool, ThisProcess
from chanalg.sweeps.store import Store
from chanalg.sweeps.task import SAME_INSTALLATION, Rows, Task

_MAX_BATCH = 64  # a budget: enough points to hide the cost of sending them
_SUSPECT = 2  # the deaths after which a batch's points run alone
_REPORT_SECONDS = 0.5  # a budget: the longest wait between reports of progress


class _Batch(NamedTuple):
    """Neighbouring points, and how many times a worker has died while they were out."""

    indices: list[int]
    deaths: int = 0


def complete(task: Task, grid: Grid, store: Store, pool: Pool) -> None:
    """Compute every missing row."""
    schedule = _Schedule(task, grid, store, pool)
    try:
        while schedule.done < grid.size:
            schedule.hand_out()
            for future in wait(schedule.running, _REPORT_SECONDS, FIRST_COMPLETED).done:
                schedule.collect(future)
    finally:
        pool.close(schedule.running)


class _Schedule:
    """A death may break a whole pool, so it blames no batch at first. After two, a batch's points are
    suspects, which run one by one and alone. Only a point that then kills its worker is given up.
    """

    def __init__(self, task: Task, grid: Grid, store: Store, pool: Pool) -> None:
        self._task, self._grid, self._store, self._pool = task, grid, store, pool
        self._fresh, self.done = store.missing(), store.finished()
        self._waiting: deque[_Batch] = deque()
        self._suspects: deque[int] = deque()
        self.running: dict[Future[Rows], _Batch] = {}

    def hand_out(self) -> None:
        workers, total = self._pool.workers(), self._grid.size
        stage = f"{self.done} of {total} points" + ("" if workers else ", waiting for workers")
        progress.report(stage, self.done / total)
        if self._suspects:
            if not self.running:
                self._submit(_Batch([self._suspects[0]], _SUSPECT))
            return
        slots = 1 if isinstance(self._pool, ThisProcess) else 2 * max(workers, 1)
        size = self._batch_size(slots)
        while len(self.running) < slots and (batch := self._next(size)).indices:
            self._submit(batch)

    def collect(self, future: Future[Rows]) -> None:
        batch = self.running.pop(future)
        if batch.deaths == _SUSPECT:
            self._suspects.popleft()
        try:
            rows, facts = future.result()
        except self._pool.deaths:
            self._blame(batch)
        except (CancelledError, BrokenExecutor):
            raise ComputeError("the workers were lost", hint=RESUME) from None
        except ImportError as error:
            raise ComputeError(f"a worker cannot run this sweep: {error}", hint=SAME_INSTALLATION) from None
        else:
            self._keep(batch, rows, facts)

    def _batch_size(self, slots: int) -> int:
        """Whole lines of the grid, since points that differ only in the last parameter share most tables."""
        size = min(_MAX_BATCH, max(1, (self._grid.size - self.done) // (2 * slots)))
        line = len([*self._grid.axes.values()][-1])
        return size - size % line or size

    def _next(self, size: int) -> _Batch:
        if not self._waiting:
            return _Batch(list(islice(self._fresh, size)))
        indices, deaths = self._waiting.popleft()
        if indices[size:]:
            self._waiting.appendleft(_Batch(indices[size:], deaths))
        return _Batch(indices[:size], deaths)

    def _submit(self, batch: _Batch) -> None:
        self.running[self._pool.submit(self._task, list(map(self._grid.point, batch.indices)))] = batch

    def _keep(self, batch: _Batch, rows: list[dict[str, Any]], facts: dict[str, Any]) -> None:
        """A worker that is short of time gives only the first rows."""
        self._store.add(batch.indices, rows, facts)
        self.done += len(rows)
        if rest := batch.indices[len(rows) :]:
            self._waiting.append(_Batch(rest, batch.deaths))

    def _blame(self, batch: _Batch) -> None:
        if batch.deaths == _SUSPECT:
            point = zip(self._grid.axes, self._grid.point(batch.indices[0]), strict=True)
            self._keep(batch, [dict(point, status=LOST)], {})
        elif batch.deaths + 1 == _SUSPECT:
            self._suspects.extend(batch.indices)
        else:
            self._waiting.append(_Batch(batch.indices, batch.deaths + 1))
