"""(A ⊗ B ⊗ …) ∘ F, two channels at a time.

After each link of a factor, the looks so far are a channel from its state. Where the states are few, that
channel passes through the nodes like any other, so the cost grows only in proportion to the variables.
"""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from chanalg.engines.lattice.agreement import Grid, Products, Shape
from chanalg.engines.lattice.gauss import GaussRules
from chanalg.engines.lattice.join_costs import Joining, Multiplying, Operand, Plan, cheapest
from chanalg.engines.lattice.joins import Join
from chanalg.engines.lattice.losses import Losses
from chanalg.engines.lattice.panels import Panel, Tilts
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.tuples import Rule, Table
from chanalg.engines.lattice.values import Cloud, Spectrum, Value
from chanalg.mathematics.distributions import Array, Kernel
from chanalg.mathematics.factors import Agreement, Factor, Parity, Tabulated

_MOST_LISTED = 2000  # a budget: up to so many outputs of a few atoms are listed, and not interpolated
_SURE_FOR_STRENGTH = 1.25  # derived: a ratio under 1/100 has a chance of at most this × (1 − Z)

Item = TypeVar("Item", bound=Hashable)
T = TypeVar("T")


class Lattice(Protocol):
    """What a contraction needs of the algebra."""

    resolution: Resolution
    symmetric: bool
    losses: Losses
    takes_gauss_rules: bool

    @property
    def of_states(self) -> Lattice: ...

    def compose(self, value: Value, kernel: Kernel) -> Value: ...

    def star(self, values: Sequence[Value]) -> Value: ...

    def spectrum(self, value: Value) -> Spectrum: ...

    def operand(self, value: Value, floor: float) -> Cloud: ...

    def compact(self, value: Value, floor: float) -> Cloud: ...

    def joined(self, join: Join, clouds: Sequence[Cloud]) -> Cloud: ...

    def keep(self, key: Hashable, compute: Callable[[], Any]) -> Any: ...


class Chain(NamedTuple):
    """A factor's links. `floor` is the least ratio that it tells from 0 in a variable, and `state_floors`
    the same in the input of each link. `tilts` says which panels suit it.
    """

    joins: tuple[Join, ...]
    states: tuple[int, ...]
    floor: float
    state_floors: tuple[float, ...]
    tilts: Tilts = Tilts()


@functools.lru_cache(maxsize=32)
def chain_of(factor: Factor, symmetric: bool) -> Chain:
    """Only its last link gives a symmetric channel."""
    links, name = factor.links(), factor.fingerprint()
    joins = tuple(
        Join.of_link(
            (name, index), link, (symmetric and not index, symmetric), symmetric and link is links[-1]
        )
        for index, link in enumerate(links)
    )
    states = tuple(link.shape[2] for link in links)
    if isinstance(factor, Agreement | Parity):
        return Chain(joins, states, floor_of(factor), (0,) * len(links))
    rest, floors, state_floors = np.eye(factor.q), list[float](), list[float]()
    for link in reversed(links):
        state_floors.insert(0, _least_ratio(rest, 0))
        table = link @ rest  # (state before, variable, the later variables and the input)
        floors.append(_least_ratio(table, 1))
        rest = table.reshape(len(table), -1)
    return Chain(joins, states, min(*floors, _least_ratio(rest, 0)), tuple(state_floors), Tilts.of(factor))


def floor_of(factor: Factor) -> float:
    if isinstance(factor, Agreement | Parity):
        return _rounded(factor.contrast)
    return chain_of(factor, False).floor


def _least_ratio(table: Array, along: int) -> float:
    least, most = table.min(axis=along), table.max(axis=along)
    return _rounded((least[most > 0] / most[most > 0]).min())


def _rounded(floor: float) -> float:
    """Down to a power of two, so that factors share their nodes."""
    return 2.0 ** math.floor(math.log2(min(floor, 1 / 2))) if floor else 0


@functools.cache
def sum_of_two(q: int) -> Parity:
    return Parity(q, 2, 1)


def by_halves(items: Sequence[Item], leaf: Callable[[Item], T], combine: Callable[[T, T], T]) -> T:
    """All the items combined, in any order. Equal halves are computed once."""

    @functools.cache
    def whole(some: tuple[Item, ...]) -> T:
        half = len(some) // 2
        return combine(whole(some[:half]), whole(some[half:])) if half else leaf(some[0])

    try:
        return whole(tuple(Counter(items).elements()))
    finally:
        whole.cache_clear()  # it refers to itself, so its parts would wait for the next collection


def plan(
    factor: Factor, channels: Sequence[Hashable], atoms: Sequence[float], symmetric: bool, of_erasures: bool
) -> tuple[Plan, int]:
    """The work on channels that have at most so many atoms, and how many times it is done."""
    halvings: list[None] = []
    by_halves(channels, lambda _: None, lambda *_: halvings.append(None))
    if isinstance(factor, Agreement):
        return Multiplying(Shape.of(factor), len(halvings)), bool(factor.off)
    if isinstance(factor, Parity):
        (join,) = chain_of(sum_of_two(factor.q), symmetric).joins
        halves = atoms[:2] if len(atoms) == 2 or of_erasures else [math.inf] * 2
        return Joining.at_once(factor.q, halves, len(join.relabellings()), factor.q), len(halvings)
    return _joining(factor, channels, atoms, symmetric), 1


def _joining(
    factor: Factor, channels: Sequence[Hashable], atoms: Sequence[float], symmetric: bool
) -> Joining:
    chain = chain_of(factor, symmetric)
    relabellings = (len(join.relabellings()) for join in chain.joins)
    later = map(Operand, factor.sizes[1:], atoms[1:], relabellings, chain.states, chain.state_floors)
    alike = len(set(channels)) == 1 and factor.is_exchangeable
    return Joining((Operand(factor.sizes[0], atoms[0]), *later), chain.floor, alike, chain.tilts)


def contracted(algebra: Lattice, values: Sequence[Value], factor: Factor) -> Value:
    if isinstance(factor, Parity):
        return _summed(algebra, values, factor)
    if isinstance(factor, Agreement) and not factor.off:
        return algebra.star(values)
    if isinstance(factor, Agreement) and _listed_outputs(values, algebra.symmetric) > _MOST_LISTED:
        return _multiplied(algebra, values, factor)
    return _linked(algebra, values, factor)


def _summed(algebra: Lattice, values: Sequence[Value], factor: Parity) -> Value:
    pair = sum_of_two(factor.q)
    total = by_halves(values, lambda value: value, lambda *halves: _linked(algebra, halves, pair))
    if factor.sign == 1 or algebra.symmetric or total.is_erasure:
        return total
    return algebra.compose(total, _negation(factor.q))


@functools.cache
def _negation(q: int) -> Kernel:
    return Kernel.from_matrix(Parity(q, 1, -1).matrix)


def _linked(algebra: Lattice, values: Sequence[Value], factor: Factor) -> Cloud:
    chain, passes = chain_of(factor, algebra.symmetric), frozenset[int]()
    by_value = {value: algebra.compact(value, chain.floor) for value in values}
    if isinstance(factor, Tabulated) and len(values) > 2:
        operands = [by_value[value] for value in values]
        joining = _joining(factor, values, [len(cloud.weights) for cloud in operands], algebra.symmetric)
        cost, passes = cheapest(joining, algebra.resolution, algebra.symmetric)
        if panel := Panel.of(chain.tilts.variable, algebra.resolution):
            for cloud in by_value.values():
                algebra.losses.note_passage(cloud.low_ratios)
            if joining.cost_of_tuples(algebra.resolution) < cost:
                return _over_tuples(algebra, operands, factor, panel, joining.alike)
            for value, cloud in by_value.items():
                if len(cloud.weights) > panel.size(algebra.symmetric):
                    by_value[value] = panel.cloud(_on_panel(algebra, cloud, panel), algebra.symmetric)
    state, *clouds = (by_value[value] for value in values)
    links = zip(chain.joins, clouds, chain.state_floors, strict=True)
    for index, (join, cloud, floor) in enumerate(links, 1):
        state = algebra.joined(join, [state, cloud])
        if index in passes:
            state = algebra.of_states.compact(state, floor)
    return state


def _on_panel(algebra: Lattice, cloud: Cloud, panel: Panel) -> Array:
    """A weight for each of its nodes."""
    basis = algebra.keep(cloud.points.key and (cloud.points.key, panel), lambda: panel.basis(cloud.points))
    weights = basis @ cloud.weights
    return (weights + weights[::-1]) / 2 if algebra.symmetric else weights


def _over_tuples(
    algebra: Lattice, clouds: Sequence[Cloud], factor: Factor, panel: Panel, alike: bool
) -> Cloud:
    """Of the points of Gauss rules if they are good enough, and otherwise of the panel's."""
    result = Panel.of(chain_of(factor, algebra.symmetric).tilts.result, algebra.resolution)
    assert result is not None
    place = factor, algebra.resolution, algebra.symmetric
    table: Table = algebra.keep(place, lambda: Table(factor, result, algebra.symmetric))
    if algebra.takes_gauss_rules:
        rules: GaussRules = algebra.keep((place, panel), lambda: GaussRules(table, panel, algebra.resolution))
        if found := rules.contracted(clouds, alike):
            algebra.losses.note_rule(found[1])
            return found[0]
    nodes = panel.posteriors(panel.nodes())
    return table.contracted([Rule(_on_panel(algebra, cloud, panel), nodes) for cloud in clouds], alike)


def _listed_outputs(values: Sequence[Value], symmetric: bool) -> float:
    """The most that there can be, when the order of the variables does not matter."""
    outputs = 1
    for value, count in Counter(values).items():
        if isinstance(value, Spectrum) and not value.is_erasure:
            return math.inf
        atoms = value.q + 1
        if isinstance(value, Cloud) and not value.is_erasure:
            atoms = len(value.weights) * (math.factorial(value.q) if symmetric else 1)
        outputs *= math.comb(atoms + count - 1, count)
    return outputs


def _multiplied(algebra: Lattice, values: Sequence[Value], factor: Agreement) -> Cloud:
    shape, name, floor = _described(factor)
    place = shape, algebra.resolution, algebra.symmetric
    grid: Grid = algebra.keep(place, lambda: Grid(*place))
    # A cloud passes through the nodes too, since only a passage notes what its low ratios cost.
    spectra = {value: algebra.spectrum(value) if isinstance(value, Cloud) else value for value in values}
    clouds = {value: algebra.operand(spectra[value], floor) for value in values}
    # A repelling factor makes a low ratio only where all of its variables have one.
    sure = min(_SURE_FOR_STRENGTH * max(abs(spectrum.strength) for spectrum in spectra.values()), 1)
    for cloud in clouds.values():
        algebra.losses.note_passage(cloud.low_ratios, sure ** (len(values) - 1) if shape.repels else 1)

    def on_grid(value: Value) -> Products:
        weights, points = clouds[value].weights, clouds[value].points
        return grid.of_cloud(weights, algebra.keep((place, points.key), lambda: grid.bases(points)))

    image = algebra.keep((place, name), lambda: grid.image(factor))
    return image.cloud(grid.weights(by_halves(values, on_grid, grid.product)))


@functools.lru_cache(maxsize=32)
def _described(factor: Agreement) -> tuple[Shape, str, float]:
    return Shape.of(factor), factor.fingerprint(), floor_of(factor)
