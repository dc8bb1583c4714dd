"""The owner of every cache of results. Together they keep to a share of the memory cap."""

from __future__ import annotations

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar
from weakref import WeakSet

T = TypeVar("T")

_SHARE_OF_CAP = 1 / 4  # a budget: the rest is for the work in hand
_NOTICEABLE_BYTES = 2**14  # a budget: smaller results are limited by their number alone
_SEARCH_DEPTH = 3  # how far inside a result its arrays are looked for

_lock = threading.RLock()
_memos: WeakSet[Memo] = WeakSet()
_budget = float("inf")
_most_held = 0  # the bytes at the last count, and all that have been added since


class _Held(NamedTuple):
    result: Any
    weight: int
    nbytes: int


class Memo:
    """The most recently used results, up to a total weight of `capacity`; by default each weighs 1.

    It is safe to share between threads, and it is empty once pickled.
    """

    def __init__(self, capacity: int = 512, weigh: Callable[[Any], int] | None = None) -> None:
        self._held: OrderedDict[Hashable, _Held] = OrderedDict()
        self._capacity, self._weigh = capacity, weigh
        self._weight = self.nbytes = 0
        with _lock:
            _memos.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self._capacity, self._weigh)

    def recall(self, key: Hashable, compute: Callable[[], T]) -> T:
        with _lock:
            if held := self._held.get(key):
                self._held.move_to_end(key)
                return held.result
        result = compute()
        held = _Held(result, self._weigh(result) if self._weigh else 1, _footprint(result))
        with _lock:
            if key not in self._held and held.weight <= self._capacity:
                self._held[key] = held
                self._weight += held.weight
                self.nbytes += held.nbytes
            while self._weight > self._capacity:
                self._drop_oldest()
            if held.nbytes > _NOTICEABLE_BYTES:
                _make_room(held.nbytes)
        return result

    def clear(self) -> None:
        with _lock:
            self._held.clear()
            self._weight = self.nbytes = 0

    def _drop_oldest(self) -> None:
        _, held = self._held.popitem(last=False)
        self._weight -= held.weight
        self.nbytes -= held.nbytes


def cached(capacity: int = 512) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """A decorator that keeps the last results of a function of hashable, positional arguments."""

    def decorate(function: Callable[..., T]) -> Callable[..., T]:
        recall = Memo(capacity).recall

        @functools.wraps(function, updated=())
        def remembering(*arguments: Hashable) -> T:
            return recall(arguments, lambda: function(*arguments))

        return remembering

    return decorate


def keep_within(memory_cap: int) -> None:
    """Fit the caches to a cap in bytes, until another is given."""
    global _budget
    if memory_cap * _SHARE_OF_CAP != _budget:
        with _lock:
            _budget = memory_cap * _SHARE_OF_CAP
            _shrink()


def forget_all() -> None:
    with _lock:
        for memo in _memos:
            memo.clear()


def held_bytes() -> int:
    with _lock:
        return sum(memo.nbytes for memo in _memos)


def _make_room(added: int) -> None:
    global _most_held
    _most_held += added
    if _most_held > _budget:
        _shrink()


def _shrink() -> None:
    global _most_held
    while (_most_held := held_bytes()) > _budget:
        max(_memos, key=lambda memo: memo.nbytes)._drop_oldest()


def _footprint(result: Any, depth: int = _SEARCH_DEPTH) -> int:
    """The bytes of the arrays in a result. An object that knows better has its own `nbytes`."""
    if hasattr(result, "nbytes"):
        return result.nbytes
    if isinstance(result, int | float | str):
        return 0
    parts = result if isinstance(result, tuple | list) else getattr(result, "__dict__", {}).values()
    return sum(_footprint(part, depth - 1) for part in parts) if depth else 0
