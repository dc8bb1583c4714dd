"""The report of a channel, and that of a map's two limits."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

from attrs import frozen

from chanalg.common.presenters import presenter
from chanalg.graph.node import Node
from chanalg.mathematics.distributions import Array, Atoms
from chanalg.mathematics.priors import atoms_under
from chanalg.results.scalars import Number, Result, Verdict, nested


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
    prior: tuple[Any, ...] | None = None  # of its measures and posteriors, unless that is uniform
    notes: tuple[str, ...] = ()

    @property
    def q(self) -> int:  # type: ignore[override]
        return self.node.q

    @cached_property
    def distribution(self) -> Distribution:
        return self.find_distribution()

    @cached_property
    def law(self) -> Atoms:
        """The posteriors under the prior, in floats."""
        return atoms_under(self.distribution.atoms, self.prior).floats()

    @property
    def symmetric(self) -> bool:
        return self.law.symmetric

    @property
    def weights(self) -> Array:
        return self.law.weights

    @property
    def posteriors(self) -> Array:
        return self.law.posteriors

    def __getitem__(self, measure: str) -> Number:
        return self.measures[measure]

    def save(self, path: str | PathLike[str]) -> None:
        """Write this channel for `load`, all at once or not at all. A .csv or .tex path exports it."""
        presenter("save")(self, path)

    def parts(self) -> Iterator[Result]:
        return nested(self, self.measures.values())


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
    prior: tuple[Any, ...] | None = None
    notes: tuple[str, ...] = ()

    @property
    def measure_names(self) -> tuple[str, ...]:
        """Those that either limit has, in the order of the fuller report."""
        reports = sorted((self.from_id.measures, self.from_weak.measures), key=len, reverse=True)
        return tuple(dict.fromkeys(name for report in reports for name in report))

    def parts(self) -> Iterator[Result]:
        return nested(self, (self.from_id, self.from_weak, self.agree))
