"""The parts of a map: its damping, its survey, and the blocks of a system."""

from __future__ import annotations

import functools
from fractions import Fraction

import numpy as np

from chanalg.api import ArgumentError, Evaluator, Family, Node, Real, build
from chanalg.api.engines import Mix, Star
from chanalg.api.toolkit import fixes_trivial, undamped
from chanalg_plugins.thresholds.flips import takes_whole_numbers_only


def damping(f: Node) -> list[Real]:
    """For each member w, if it is w·M + (1 − w)·undamped(f)(M)."""

    def moved(variable: Node, channel: Node) -> Real:
        if isinstance(channel, Mix):
            parts = zip(channel.weights, channel.channels, strict=True)
            return sum(weight * moved(variable, part) for weight, part in parts)
        return Fraction(channel != variable)

    f = build.as_map(f)
    return [
        Fraction(0) if body == bare else 1 - moved(variable, body) / moved(variable, bare)
        for variable, body, bare in zip(f.variables, f.bodies, undamped(f).bodies, strict=True)
    ]


def split_survey(body: Node) -> tuple[list[Node], Node]:
    """The factors of a body's outermost ★ that depend on a variable, and the ★ of the others."""
    moving: list[Node] = []
    fixed: list[Node] = [build.trivial(body.q)]
    pending = [body]
    while pending:
        node = pending.pop()
        if isinstance(node, Star):
            pending += node.children
        else:
            (moving if node.free else fixed).append(node)
    return moving, build.star(*fixed)


def keeps_trivial(family: Family, low: Real, high: Real) -> bool:
    return all(fixes_trivial(family(end)) for end in (low, high))


def keeps_identity(evaluator: Evaluator, f: Node) -> bool:
    images = map(evaluator.exact_atoms, build.apply_each(f, [build.identity(f.q)]))
    return all(image is not None and ((image.posteriors != 0).sum(axis=1) == 1).all() for image in images)


def _components(family: Family, low: Real, high: Real, connection: str) -> list[list[int]]:
    """The members that depend on each other anywhere in the range, apart from any that depend on none."""
    maps = [build.as_map(family(x)) for x in (low, high)]
    if len(maps[0].variables) != len(maps[1].variables):
        raise ArgumentError("the system must have the same members over the whole range")
    if len(maps[0].variables) == 1:
        return [[0]]
    from scipy.sparse.csgraph import connected_components

    maps.append(
        build.as_map(family(low if takes_whole_numbers_only(family, low, high) else (2 * low + high) / 3))
    )
    reads = np.any([[[v in body.free for v in f.variables] for body in f.bodies] for f in maps], axis=0)
    count, labels = connected_components(reads, connection=connection)
    groups = [np.flatnonzero(labels == label).tolist() for label in range(count)]
    return [group for group in groups if reads[np.ix_(group, group)].any()] or groups[:1]


def _restricted(family: Family, members: list[int]) -> Family:
    """These members alone, with the others at Trivial."""

    @functools.wraps(family, assigned=("parameter",), updated=())
    def restricted(x: Real) -> Node:
        f = build.as_map(family(x))
        if len(members) == len(f.variables):
            return f
        absent = {v: build.trivial(v.q) for place, v in enumerate(f.variables) if place not in members}
        variables, bodies = (build.together([each[m] for m in members]) for each in (f.variables, f.bodies))
        return build.bind(variables, build.substitute_each(bodies, absent))

    return restricted


def blocks(family: Family, low: Real, high: Real) -> list[Family]:
    """The cycles of a system that fixes Trivial. Its limit from Id is trivial exactly if theirs all are."""
    return [_restricted(family, members) for members in _components(family, low, high, "strong")]


def uncoupled(family: Family, low: Real, high: Real) -> list[Family]:
    """The parts of a system that have nothing to do with each other. One level cannot follow two of them."""
    parts = _components(family, low, high, "weak")
    if len(parts) < len(_components(family, low, high, "strong")):
        raise ArgumentError(
            "one cycle of this system feeds another, so their fixed points do not form one curve",
            hint="ask of the first, and give its limit to the second as a survey",
        )
    return [_restricted(family, members) for members in parts]
