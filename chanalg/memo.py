"""A cache of the most recently used results, safe to share between threads."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """It holds results up to a total weight of `capacity`; by default each weighs 1."""

    def __init__(self, capacity: int = 512, weigh: Callable[[Any], int] = lambda result: 1) -> None:
        self._results: OrderedDict[Hashable, Any] = OrderedDict()
        self._room, self._capacity, self._weigh, self._lock = capacity, capacity, weigh, threading.Lock()

    def recall(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            if key in self._results:
                self._results.move_to_end(key)
                return self._results[key]
        result = compute()
        with self._lock:
            if key not in self._results and self._weigh(result) <= self._capacity:
                self._results[key] = result
                self._room -= self._weigh(result)
            while self._room < 0:
                self._room += self._weigh(self._results.popitem(last=False)[1])
        return result
