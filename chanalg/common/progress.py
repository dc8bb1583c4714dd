"""Long work says how far it is; whoever runs it decides whether to show that."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[str, float | None], None] | None] = ContextVar("listener", default=None)


def report(task: str, fraction: float | None = None) -> None:
    """Name the work in hand and, if it is known, the fraction done. Cheap enough to call at every step."""
    if listen := listener.get():
        listen(task, fraction)
