"""numba's compiler as the project uses it: cached where that is possible, and never silent on a first run."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_ours: set[Callable[..., Any]] = set()


@functools.cache
def _numba() -> Any:
    import numba
    from numba.core import event

    class Note(event.Listener):
        shown = False

        def on_start(self, compilation: Any) -> None:
            if not self.shown and compilation.data["dispatcher"].py_func in _ours:
                print("chanalg: compiling, which takes a few seconds the first time", file=sys.stderr)
                self.shown = True

        def on_end(self, compilation: Any) -> None:
            pass

    event.register("numba:compile", Note())
    return numba


@functools.cache
def _cache_type() -> Any:
    from numba.core.caching import FunctionCache

    class OptionalCache(FunctionCache):
        """A cache whose failures cost only the time to compile again."""

        def load_overload(self, sig: Any, target_context: Any) -> Any:
            try:
                return super().load_overload(sig, target_context)
            except Exception:  # unpickling a damaged file may raise anything
                self._forget()
                return None

        def save_overload(self, sig: Any, data: Any) -> None:
            try:
                super().save_overload(sig, data)
            except Exception:
                self._forget()

        def _forget(self) -> None:
            """numba writes the index first, so it may name a file that holds an earlier source's code."""
            with suppress(OSError):
                os.unlink(self._cache_file._index_path)

    return OptionalCache


def compiled(signature: Any = None, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Like numba.njit(…). The function releases the GIL, and divides by zero as NumPy does."""
    njit = _numba().njit(nogil=True, error_model="numpy", **options)

    def build(function: Callable[..., Any]) -> Any:
        _ours.add(function)
        dispatcher = njit(function)
        if dispatcher is function:  # NUMBA_DISABLE_JIT is set
            return function
        with suppress(RuntimeError, OSError):  # there is nowhere to keep the compiled code
            dispatcher._cache = _cache_type()(function)
        if signature is not None:
            for one in signature if isinstance(signature, list) else [signature]:
                dispatcher.compile(one)
            dispatcher.disable_compile()
        return dispatcher

    return build
