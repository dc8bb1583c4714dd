"""The random graphs whose belief propagation a map is: their vertices, their degrees and their prior.

Each member of the map is a kind of vertex. A *look* is what one edge or factor tells a vertex.
"""

from __future__ import annotations

from collections import Counter
from fractions import Fraction
from typing import NamedTuple, cast

import numpy as np

from chanalg.api import ArgumentError, Array, Count, Law, LimitError, Node, build
from chanalg.api.engines import Arrivals, Map, Mix, Power, Variable
from chanalg.api.toolkit import keeps_prior, kept_prior
from chanalg_plugins.factors.sums import chances_of
from chanalg_plugins.offspring.laws import binomial, offspring
from chanalg_plugins.thresholds.balance import Branch, balanced_law, pinned
from chanalg_plugins.thresholds.parts import inlined, is_look, split_survey

Prior = tuple[float, ...] | None


class Look(NamedTuple):
    """A vertex with the input x has `rates[x]` of these, on average."""

    channel: Node
    rates: Array
    branches: list[Branch]


class Vertices(NamedTuple):
    """One kind, which is this share of all. With the chance `posteriors[c]`, a vertex sees the channel c."""

    share: float
    prior: Prior
    posteriors: dict[Node, float]
    looks: list[Look]


def no_functional(cause: str, hint: str | None = None) -> ArgumentError:
    return ArgumentError(f"this map has no Bethe functional, since {cause}", hint=hint)


def at_vertices(f: Map) -> tuple[Map, dict[Node, Node]]:
    """The same recursion with its members at the vertices, and each new one as a graph on f's variables.

    M^★d ∘ K becomes (M ∘ K)^★d, whose variable is M^★d. A member that is only a factor's message is dropped.
    """
    meanings: dict[Node, Node] = {}
    named: dict[Node, Node] = {}
    bodies: dict[Node, Node] = {}
    for node in build.moving_parts(f):
        children = [named.get(child, child) for child in node.children]
        for place, child in enumerate(node.children if is_look(node) else ()):
            if child.free and not is_look(child):
                vertex = build.variable(child.q, child.key.hex())
                meanings[vertex], bodies[vertex], children[place] = child, children[place], vertex
        named[node] = build.with_children(node, children)
    bodies |= {variable: named.get(body, body) for variable, body in zip(f.variables, f.bodies, strict=True)}
    system = Map(cast(tuple[Variable], tuple(bodies)), tuple(bodies.values()))
    joined = {part for body in system.bodies for part in split_survey(body)[0]}
    parts = [v for v in f.variables if is_look(bodies[v]) or v in joined]
    return inlined(system, parts), meanings


def vertices_of(f: Map, preferred: tuple[float, ...] | None) -> list[Vertices]:
    """Where f keeps several priors, the preferred one decides."""
    posteriors, rates = zip(*map(_neighbourhoods, f.bodies), strict=True)
    branches = pinned(f, [look for looks in rates for look in looks])
    looks = [[Look(look, each[look], branches[look]) for look in each] for each in rates]
    guesses = [
        np.array(preferred, float) if preferred and len(preferred) == v.q else np.full(v.q, 1 / v.q)
        for v in f.variables
    ]
    laws = balanced_law(f, [[(look.rates, look.branches) for look in each] for each in looks], guesses)
    if laws is None:
        if not keeps_prior(f, None) and kept_prior(f) is None and len(f.variables) == 1:
            raise no_functional("it keeps no prior in which every input occurs")
        raise no_functional(
            "its edges or factors do not look the same from each of their ends",
            "a kernel must be reversible, a factor symmetric, and an edge between members met from both",
        )
    return [
        Vertices(float(law.sum()), None if f.symmetric else tuple((law / law.sum()).tolist()), seen, each)
        for law, seen, each in zip(laws, posteriors, looks, strict=True)
    ]


def _neighbourhoods(body: Node) -> tuple[dict[Node, float], dict[Node, Array]]:
    """What a whole vertex sees, with its chances; and each look's rates.

    The body is what a vertex tells along one edge, so it lacks that edge, and favours large degrees.
    """
    draws = list(map(_looks_and_law, split_survey(body)[0]))
    if all(isinstance(law, tuple) or law.poisson for _, law in draws):
        rates: dict[Node, Array] = {}
        for look, law in draws:
            means = np.array(law if isinstance(law, tuple) else [law.mean] * body.q, float)
            rates[look] = rates.get(look, 0) + means
        return {body: 1.0}, rates
    # Otherwise there is one kind of look, and a mixture stands for vertices with different laws or surveys.
    kinds = zip(body.weights, body.channels, strict=True) if isinstance(body, Mix) else [(Fraction(1), body)]
    parts = [(weight, *_one_kind_of_look(channel)) for weight, channel in kinds]
    look, *others = {look for _, look, _, _ in parts if look is not None}
    if others:
        raise _several_laws()
    shares = Counter[Node]()  # for each edge
    for weight, _, law, survey in parts:
        degrees = _degrees(law)
        shares[build.star(build.power(look, degrees), survey)] += float(weight / degrees.mean)  # type: ignore[assignment]
    mean_degree = 1 / shares.total()
    return {seen: share * mean_degree for seen, share in shares.items()}, {look: np.full(body.q, mean_degree)}


def _looks_and_law(node: Node) -> tuple[Node, Law | tuple[float, ...]]:
    if isinstance(node, Arrivals):
        return node.channel, tuple(map(float, node.rates))
    return (node.channel, node.law) if isinstance(node, Power) else (node, Count(1))


def _one_kind_of_look(body: Node) -> tuple[Node | None, Law, Node]:
    """The look, its offspring law and the survey."""
    moving, survey = split_survey(body)
    draws = list(map(_looks_and_law, moving))
    if len(draws) == 1 and isinstance(law := draws[0][1], Law):
        return draws[0][0], law, survey
    counts = [law.count for _, law in draws if isinstance(law, Count)]
    if len(counts) < len(draws) or len({look for look, _ in draws}) > 1:
        raise _several_laws()
    return draws[0][0] if draws else None, Count(sum(counts)), survey


def _several_laws() -> ArgumentError:
    return no_functional(
        "a vertex has several kinds of edge, and their numbers are not all Poisson",
        "mix the kinds under one offspring law, as in (½·(M ∘ A) + ½·(M ∘ B))^★5",
    )


def _degrees(law: Law) -> Law:
    """The degree law whose excess is this. Only Poisson and binomial ones leave a vertex with no edge."""
    if law.poisson:
        return law
    if law.binomial and law.maximum:
        return binomial.function(law.maximum + 1, law.mean / law.maximum)
    try:
        chances = chances_of(law)
    except LimitError:
        raise LimitError(f"{law} is too broad for the degrees behind it to be written out") from None
    shares = {count + 1: float(chance) / (count + 1) for count, chance in chances.items()}
    total = sum(shares.values())
    return offspring.function(tuple(shares.get(degree, 0.0) / total for degree in range(max(shares) + 1)))
