"""numba's compiler as the project uses it: cached where that is possible, and never silent on a first run."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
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


def compiled(*signature: Any, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Like numba.njit(…). The function releases the GIL, and divides by zero as NumPy does."""
    njit = functools.partial(_numba().njit, *signature, nogil=True, error_model="numpy", **options)

    def build(function: Callable[..., Any]) -> Any:
        _ours.add(function)
        try:
            return njit(cache=True)(function)
        except (RuntimeError, OSError):  # there is nowhere to keep the compiled code
            return njit()(function)

    return build
