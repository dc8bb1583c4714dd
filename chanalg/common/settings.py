"""How an evaluation is asked for, and the limits on what may be asked."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from attrs import field, frozen

from chanalg.common.errors import InputError

MAX_SOURCE_BYTES = 1_000_000
MAX_NESTING = 200
MAX_Q = 1024
MAX_ARITY = 1000
MAX_MEAN_OFFSPRING = 10**9
DEFAULT_Q = 3
_LEAST_AIM = 1e-250  # derived: it may be tightened and divided by, and stay within the floats


def _plain(value: Any) -> Any:
    """NumPy's numbers, and fractions, as Python's own."""
    return int(value) if isinstance(value, Integral) else float(value) if isinstance(value, Real) else value


def _entries(prior: Any) -> tuple[Any, ...] | None:
    if not isinstance(prior, Iterable | None):
        raise InputError(f"a prior is a list of two or more numbers, not {prior!r}")
    return None if prior is None else tuple(prior)


def _positive(_: Any, attribute: Any, value: Any) -> None:
    if value is not None and not (isinstance(value, int | float) and 0 < value < float("inf")):
        raise InputError(f"{attribute.name} must be a positive number, not {value!r}")


def _whole(_: Any, attribute: Any, value: Any) -> None:
    if not isinstance(value, int) or value < 0:
        raise InputError(f"{attribute.name} must be a whole number, 0 or more, not {value!r}")


@frozen
class Settings:
    """`tol` is an absolute error; None aims at what takes about a second. `memory` is a cap in GiB.

    A `prior` of None is uniform.
    """

    tol: float | None = field(default=None, converter=_plain, validator=_positive)
    engine: str | None = None
    solver: str = "anderson"
    seed: int = field(default=0, converter=_plain, validator=_whole)
    bounds: bool = False
    bits: bool = False
    memory: float = field(default=4, converter=_plain, validator=_positive)
    prior: tuple[Any, ...] | None = field(default=None, converter=_entries)

    def aim(self, q: int) -> float:
        """For a measure that is shown. Beside its bounds, a closer estimate is not worth the time."""
        if self.bounds or self.tol:
            return self.tolerance(q)
        return 1e-8 if q <= 4 else 1e-6 if q == 5 else 1e-3

    def tolerance(self, q: int) -> float:
        """For a question, which may take many measures."""
        if self.tol:
            return max(self.tol, _LEAST_AIM)
        return 1e-8 if q <= 3 else 1e-5 if q == 4 else 1e-3

    @property
    def memory_bytes(self) -> int:
        return int(min(self.memory, 2**30) * 2**30)
