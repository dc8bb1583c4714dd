"""The random graphs whose belief propagation a map is: their vertices, their degrees and their prior.

A member of the map is what a kind of vertex tells along its edges, or along those of one kind. A *look* is
what one edge or factor tells a vertex.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from chanalg.api import ArgumentError, Array, Node, build
from chanalg.api.engines import Map, Variable
from chanalg.api.toolkit import keeps_prior, kept_prior
from chanalg_plugins.thresholds.balance import Branch, balanced_law, pinned
from chanalg_plugins.thresholds.degrees import Kind, kind_of, kinds_by_edge, no_functional
from chanalg_plugins.thresholds.parts import inlined, is_look, split_survey

Prior = tuple[float, ...] | None


class Look(NamedTuple):
    """A vertex with the input x has `rates[x]` of these, on average, and gives each the `answer`."""

    channel: Node
    rates: Array
    branches: list[Branch]
    answer: Node


class Vertices(NamedTuple):
    """One kind, which is this share of all. With the chance `posteriors[c]`, a vertex sees the channel c."""

    share: float
    prior: Prior
    posteriors: dict[Node, float]
    looks: list[Look]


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
    return _read_members(inlined(system, parts)), meanings


def _read_members(f: Map) -> Map:
    """Without the members that only report on others, and with those that never move written in."""
    read = {variable for body in f.bodies for variable in body.free}
    idle = [v for v, body in zip(f.variables, f.bodies, strict=True) if bool(body.free) != (v in read)]
    smaller = inlined(f, idle)
    return f if smaller == f or not build.moving_parts(smaller) else _read_members(smaller)


def _without_twins(f: Map) -> Map:
    """Members with one body are one message."""
    first = dict(zip(f.bodies[::-1], f.variables[::-1], strict=True))
    twins = {v: first[body] for v, body in zip(f.variables, f.bodies, strict=True) if first[body] != v}
    bodies = tuple(twins.get(v, body) for v, body in zip(f.variables, f.bodies, strict=True))
    return inlined(Map(f.variables, bodies), list(twins))


def vertices_of(f: Map, preferred: tuple[float, ...] | None) -> list[Vertices]:
    """Where f keeps several priors, the preferred one decides."""
    with contextlib.suppress(ArgumentError):
        return _balanced(f, list(map(kind_of, range(len(f.bodies)), f.bodies)), preferred)
    f = _without_twins(f)
    return _balanced(f, list(kinds_by_edge(f)), preferred)


def _balanced(f: Map, kinds: Sequence[Kind], preferred: tuple[float, ...] | None) -> list[Vertices]:
    edges = [each for kind in kinds for each in kind.edges]
    branches = pinned(f, [each.look for each in edges])
    alphabets = [f.variables[kind.members[0]].q for kind in kinds]
    guesses = [
        np.array(preferred, float) if preferred and len(preferred) == q else np.full(q, 1 / q)
        for q in alphabets
    ]
    looks = [(member, rates, branches[look]) for look, rates, member in edges]
    laws = balanced_law(f, looks, [kind.members for kind in kinds], guesses)
    if laws is None:
        if not keeps_prior(f, None) and kept_prior(f) is None and len(f.variables) == 1:
            raise no_functional("it keeps no prior in which every input occurs")
        raise no_functional(
            "its edges or factors do not look the same from each of their ends",
            "a kernel must be reversible, a factor symmetric, and an edge between members met from both",
        )
    return [
        Vertices(
            float(law.sum()),
            None if f.symmetric else tuple((law / law.sum()).tolist()),
            kind.posteriors,
            [Look(look, rates, branches[look], f.variables[member]) for look, rates, member in kind.edges],
        )
        for law, kind in zip(laws, kinds, strict=True)
    ]
