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
from chanalg.sweeps.task import SAME_INSTALLATION, Task

_MAX_BATCH = 64  # a budget: enough points to hide the cost of sending them
_REPORT_SECONDS = 0.5  # a budget: the longest wait between reports of progress


class _Batch(NamedTuple):
    """Neighbouring points, and how many times a worker has died while they were out."""

    indices: list[int]
    deaths: int = 0


def complete(task: Task, grid: Grid, store: Store, pool: Pool) -> None:
    """Compute every missing row.

    A death may break a whole pool, so it blames no batch at first. After two, a batch's points run one by one
    and alone, and only a point that then kills its worker is given up.
    """
    fresh, done = store.missing(), store.finished()
    line = len([*grid.axes.values()][-1])
    waiting: deque[_Batch] = deque()
    suspects: deque[int] = deque()
    running: dict[Future[Any], _Batch] = {}

    def submit(batch: _Batch) -> None:
        running[pool.submit(task, [grid.point(index) for index in batch.indices])] = batch

    try:
        while done < grid.size:
            workers = pool.workers()
            stage = f"{done} of {grid.size} points" + ("" if workers else ", waiting for workers")
            progress.report(stage, done / grid.size)
            slots = 1 if isinstance(pool, ThisProcess) else 2 * max(workers, 1)
            size = min(_MAX_BATCH, max(1, (grid.size - done) // (2 * slots)))
            if size > line:  # points that differ only in the last parameter share the most tables
                size -= size % line
            if suspects and not running:
                submit(_Batch([suspects[0]], deaths=2))
            while not suspects and len(running) < slots:
                indices, deaths = waiting.popleft() if waiting else (list(islice(fresh, size)), 0)
                if not indices:
                    break
                if indices[size:]:
                    waiting.appendleft(_Batch(indices[size:], deaths))
                submit(_Batch(indices[:size], deaths))
            for future in wait(running, _REPORT_SECONDS, FIRST_COMPLETED).done:
                indices, deaths = running.pop(future)
                if deaths == 2:
                    suspects.popleft()
                try:
                    rows, facts = future.result()
                except pool.deaths:
                    if deaths == 1:
                        suspects.extend(indices)
                        continue
                    lost = dict(zip(grid.axes, grid.point(indices[0]), strict=True), status=LOST)
                    rows, facts, deaths = [lost] if deaths else [], {}, 1
                except (CancelledError, BrokenExecutor):
                    raise ComputeError("the workers were lost", hint=RESUME) from None
                except ImportError as error:
                    message = f"a worker cannot run this sweep: {error}"
                    raise ComputeError(message, hint=SAME_INSTALLATION) from None
                store.add(indices, rows, facts)
                done += len(rows)
                if rest := indices[len(rows) :]:
                    waiting.append(_Batch(rest, deaths))
    finally:
        pool.close(running)
