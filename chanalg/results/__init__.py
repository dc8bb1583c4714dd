"""What an evaluation gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

from attrs import field, frozen

from chanalg.common.errors import ComputeError
from chanalg.common.presenters import presenter
from chanalg.graph.node import Node
from chanalg.mathematics.distributions import Array, Atoms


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

    def plot(self, path: str | None = None) -> Any:
        """Draw this result, and return the matplotlib figure. With a path, also save it."""
        return presenter("plot")(self, path)

    def export(self, path: str | PathLike[str]) -> None:
        """Write this result for other programs, as the suffix says: .npz, .csv or .tex."""
        presenter("export")(self, path)

    def to_latex(self) -> str:
        return presenter("latex")(self)


def _nested(result: Result, values: Any) -> Iterator[Result]:
    yield result
    for value in values:
        if isinstance(value, Result):
            yield from value.parts()


@frozen(repr=False)
class Number(Result):
    """The truth lies within `error` of `value`, and between `lower` and `upper` where those were asked for.

    `exact` is the value as a fraction, if it is one. `details` holds further findings by name: texts,
    floats or results. `q` is 0 for a number that involves no channel.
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

    def __float__(self) -> float:
        return self.value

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


class Distribution(NamedTuple):
    """A true probability law of posteriors. `exact` says that it is the channel itself, up to rounding."""

    atoms: Atoms
    method: str
    exact: bool


@frozen(repr=False, slots=False, eq=False)
class Channel(Result):
    """A channel's measures. It keeps its graph, so binding it into another expression loses nothing.

    `atoms` is set when the channel was evaluated exactly. `weights` and `posteriors` are always available,
    and are computed on first use.
    """

    node: Node
    measures: Mapping[str, Number]
    atoms: Atoms | None
    find_distribution: Callable[[], Distribution]
    settings: Any = None
    variants: Any = None  # the graphs with each measured parameter moved by its error
    origin: Any = None  # the term that it came from, if that has a measured parameter

    @property
    def q(self) -> int:  # type: ignore[override]
        return self.node.q

    @cached_property
    def distribution(self) -> Distribution:
        return self.find_distribution()

    @property
    def symmetric(self) -> bool:
        return self.distribution.atoms.symmetric

    @property
    def weights(self) -> Array:
        return self.distribution.atoms.floats().weights

    @property
    def posteriors(self) -> Array:
        return self.distribution.atoms.floats().posteriors

    def __getitem__(self, measure: str) -> Number:
        return self.measures[measure]

    def save(self, path: str | PathLike[str]) -> None:
        """Write this channel for `load`, all at once or not at all. A .csv or .tex path exports it."""
        presenter("save")(self, path)

    def parts(self) -> Iterator[Result]:
        return _nested(self, self.measures.values())


@frozen(repr=False, eq=False)
class Limits(Result):
    """A map's limits from Id and from a weak start, which `weak_start` names, and whether they agree."""

    node: Node
    from_id: Channel
    from_weak: Channel
    weak_start: str
    agree: Verdict
    q: int
    variants: Any = None  # as for a Channel
    origin: Any = None

    def parts(self) -> Iterator[Result]:
        return _nested(self, (self.from_id, self.from_weak, self.agree))


@frozen(repr=False, eq=False)
class Table(Result):
    """Rows whose cells are results, texts, booleans, plain numbers or None."""

    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[Any, ...], ...]
    q: int = 0
    notes: tuple[str, ...] = ()

    def __getitem__(self, column: str) -> list[Any]:
        return [row[self.columns.index(column)] for row in self.rows]

    def parts(self) -> Iterator[Result]:
        return _nested(self, (cell for row in self.rows for cell in row))
