"""What every result can do, and the two simplest: a number and a verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from numbers import Real
from os import PathLike
from typing import Any

from attrs import astuple, field, frozen

from chanalg.common.errors import ComputeError
from chanalg.common.presenters import presenter


class Result:
    """A value that has been computed. Showing it computes nothing."""

    q: int

    def parts(self) -> Iterator[Result]:
        """This result and every result inside it."""
        yield self

    def __repr__(self) -> str:
        return presenter("text")(self)

    def _repr_html_(self) -> str:
        return presenter("html")(self)

    def to_json(self) -> dict[str, Any]:
        return presenter("json")(self)

    def plot(self, path: str | PathLike[str] | None = None, **labels: str | None) -> Any:
        """Draw this result, and return the matplotlib figure. With a path, also save it.

        `xlabel`, `ylabel` and `title` replace the usual ones, and may hold LaTeX between dollar signs.
        """
        return presenter("plot")(self, path, **labels)

    def export(self, path: str | PathLike[str], digits: int | None = None) -> None:
        """Write this result for other programs, as the suffix says: .npz, .csv, .txt or .tex."""
        presenter("export")(self, path, digits)

    def to_latex(self, digits: int | None = None) -> str:
        """A table's numbers are set as 0.2848(1), to at most so many significant digits."""
        return presenter("latex")(self, digits)


def nested(result: Result, values: Any) -> Iterator[Result]:
    yield result
    for value in values:
        if isinstance(value, Result):
            yield from value.parts()


def _operation(symbol: str, reflected: bool = False) -> Callable[..., Any]:
    return lambda *operands: presenter("operation")(symbol, *(operands[::-1] if reflected else operands))


@frozen(repr=False, eq=False)
class Number(Result):
    """The truth lies within `error` of `value`, and between `lower` and `upper` where those were asked for.

    `exact` is the value as a fraction, if it is one. `details` holds further findings by name: texts,
    floats or results. `q` is 0 for a number that involves no channel.

    Arithmetic carries the error along. A comparison that the errors leave open raises ComputeError.
    """

    value: float = field(converter=float)
    error: float = field(converter=float)
    method: str
    q: int = 0
    unit: str | None = None
    exact: Fraction | None = None
    lower: float | None = None
    upper: float | None = None
    details: Mapping[str, Any] = field(factory=dict)
    enclosure: tuple[float, float] | None = field(default=None, kw_only=True)  # its rounding is proved too

    @property
    def proved(self) -> bool:
        """Whether its bounds are rigorous. Any change to them leaves the enclosure behind."""
        return self.enclosure == (self.lower, self.upper)

    def __float__(self) -> float:
        return self.value

    def __int__(self) -> int:
        return int(self.value)

    def __round__(self, digits: int | None = None) -> float:
        return round(self.value, digits)

    def __format__(self, specification: str) -> str:
        return presenter("format")(self, specification) if specification else str(self)

    def __eq__(self, other: object) -> bool:
        """Two Numbers are equal if they are the same fraction or estimate. A float meets its value."""
        if not isinstance(other, Number):
            return other in (self.value, self.exact) if isinstance(other, Real) else NotImplemented
        if self.exact is not None and other.exact is not None:
            return self.exact == other.exact
        return astuple(self, recurse=False) == astuple(other, recurse=False)

    def __pos__(self) -> Number:
        return self

    __add__, __radd__ = _operation("+"), _operation("+", True)
    __sub__, __rsub__ = _operation("-"), _operation("-", True)
    __mul__, __rmul__ = _operation("*"), _operation("*", True)
    __truediv__, __rtruediv__ = _operation("/"), _operation("/", True)
    __pow__, __rpow__ = _operation("^"), _operation("^", True)
    __neg__, __abs__ = _operation("neg"), _operation("abs")
    __lt__, __le__, __gt__, __ge__ = _operation("<"), _operation("≤"), _operation(">"), _operation("≥")
    # NumPy's functions of these names call them.
    log, exp, sqrt, tanh = _operation("log"), _operation("exp"), _operation("sqrt"), _operation("tanh")

    @property
    def text(self) -> str:
        """The value and its error, with no digit beyond the error."""
        return presenter("digits")(self)


@frozen(repr=False)
class Verdict(Result):
    """True, false or undecided (None), with the reason in a sentence and the evidence in `witness`."""

    value: bool | None
    reason: str
    q: int = 0
    margin: float | None = None
    witness: Mapping[str, Any] = field(factory=dict)

    def __bool__(self) -> bool:
        if self.value is None:
            raise ComputeError(f"the verdict is undecided: {self.reason}")
        return self.value
