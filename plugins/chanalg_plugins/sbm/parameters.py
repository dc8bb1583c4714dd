"""The block model's parameters, and the limits on its size."""

from numbers import Integral, Real
from typing import Any

from chanalg.api import InputError, LimitError, Settings

MAX_Q = 1024
MAX_SIZE = 2**30 - 1  # nodes, and edges: both ends of every edge are indexed in 32 bits


def check_q(q: Any) -> None:
    if not isinstance(q, Integral) or int(q) < 2:
        raise InputError(f"q, the number of groups, must be a whole number, 2 or more, not {q}")
    if int(q) > MAX_Q:
        raise LimitError(f"q is {q}: the limit is {MAX_Q}")


def check_size(nodes: float, edges: float) -> None:
    for count, kind in (nodes, "nodes"), (edges, "edges"):
        if count > MAX_SIZE:
            raise LimitError(f"{count:,.0f} {kind}: the limit is {MAX_SIZE:,}")


def check_memory(needed: float, settings: Settings) -> None:
    if needed > settings.memory_bytes:
        cause = f"this needs about {needed / 2**30:.3g} GiB, and the memory cap is {settings.memory:g} GiB"
        raise LimitError(cause, hint="raise it with --memory, or memory= in Python")


def degree_and_strength(q: int, d: Any, lam: Any, a: Any, b: Any) -> tuple[float | None, float | None]:
    """(d, λ), from themselves or from the edge probabilities a/n inside a group and b/n between groups."""
    check_q(q)
    for name, value in {"d": d, "λ": lam, "a": a, "b": b}.items():
        if value is not None and not (isinstance(value, Real) and -1e300 < float(value) < 1e300):
            raise InputError(f"{name} must be a finite number, not {value}")
    if a is not None or b is not None:
        if a is None or b is None or d is not None or lam is not None:
            raise InputError("give either d and λ, or both a and b")
        if min(a, b) < 0 or a + b == 0:
            raise InputError(f"a and b must be 0 or more, and not both 0, but they are {a} and {b}")
        d = (a + (q - 1) * b) / q
        lam = (a - b) / (q * d)
    if d is not None and d <= 0:
        raise InputError(f"d, the mean degree, must be positive, not {d}")
    lowest = -1 / (q - 1)
    if lam is not None and not lowest - 1e-12 <= lam <= 1 + 1e-12:
        raise InputError(f"at q = {q}, λ must lie between -1/{q - 1} and 1, but it is {float(lam):g}")
    return None if d is None else float(d), None if lam is None else min(max(float(lam), lowest), 1.0)
