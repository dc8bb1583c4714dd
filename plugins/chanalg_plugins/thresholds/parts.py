"""The parts of a map: its damping, its survey, and the blocks of a system."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from fractions import Fraction

from chanalg.api import ArgumentError, Evaluator, Family, Node, Real, build
from chanalg.api.engines import Compose, Contract, Map, Mix, Operate, Star, Variable
from chanalg.api.toolkit import components, fixes_trivial, undamped
from chanalg_plugins.thresholds.ranges import takes_whole_numbers_only

_IRREGULAR = Fraction(70711, 100003)  # any share that is not simple


def damping(f: Node) -> list[Real]:
    """For each member w, if it is w·M + (1 − w)·undamped(f)(M)."""

    def moved(variable: Node, channel: Node) -> Real:
        if isinstance(channel, Mix):
            return sum(weight * moved(variable, part) for weight, part in branches_of(channel))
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


def branches_of(channel: Node) -> list[tuple[Real, Node]]:
    """With their weights. What is no mixture is its own only branch."""
    if isinstance(channel, Mix):
        return list(zip(channel.weights, channel.channels, strict=True))
    return [(Fraction(1), channel)]


def is_look(node: Node) -> bool:
    """Whether it is what an edge or a factor tells, and not what a vertex makes of that."""
    if isinstance(node, Mix):
        return all(is_look(part) for part in node.channels if part.free)
    return isinstance(node, Variable | Compose | Contract | Operate)


def inlined(f: Map, variables: Sequence[Node]) -> Map:
    """The system with these members written into the others, unless they feed themselves."""
    bodies = dict(zip(f.variables, f.bodies, strict=True))
    for variable in filter(set(variables).__contains__, f.variables):
        if variable not in bodies[variable].free and len(bodies) > 1:
            body = bodies.pop(variable)
            bodies = {other: build.substitute(each, variable, body) for other, each in bodies.items()}
    return Map(tuple(bodies), tuple(bodies.values()))


def keeps_trivial(family: Family, low: Real, high: Real) -> bool:
    return all(fixes_trivial(family(end)) for end in (low, high))


def keeps_identity(evaluator: Evaluator, f: Node) -> bool:
    images = map(evaluator.exact_atoms, build.apply_each(f, [build.identity(f.q)]))
    return all(image is not None and ((image.posteriors != 0).sum(axis=1) == 1).all() for image in images)


def typical(family: Family, low: Real, high: Real) -> Map:
    inner = low + (high - low) * _IRREGULAR  # at an end or in the middle, a coupling often vanishes
    f = build.as_map(family(high if takes_whole_numbers_only(family, low, high) else inner))
    if any(len(build.as_map(family(end)).variables) != len(f.variables) for end in (low, high)):
        raise ArgumentError("the system must have the same members over the whole range")
    return f


def cycles(f: Map) -> list[tuple[list[int], set[int]]]:
    """The groups of members that feed themselves, each with all the members that it depends on."""
    upstream: dict[int, set[int]] = {}
    found = []
    for members, sources, period in components(f):
        needed = sources.union(*(upstream.get(source, ()) for source in sources))
        upstream |= dict.fromkeys(members, needed)
        found += [(members, needed)] * bool(period)
    firsts = {members[0] for members, _ in found}
    found.sort(key=lambda cycle: (len(cycle[1] & firsts), cycle[0]))  # each after those that feed it
    everyone = list(range(len(f.variables)))
    return found or [(everyone, set(everyone))]


def restricted(
    family: Family,
    typical: Map,
    members: list[int],
    others: Callable[[Real, Map], dict[Node, Node]] = lambda x, f: {},
) -> Family:
    """These members alone, with the `others` as given, or else at Trivial.

    A factor's message is written into the members that read it, since one level would suit both badly.
    """
    if len(typical.variables) == 1:
        return family
    messages = [member for member in members if is_look(typical.bodies[member])]

    @functools.wraps(family, assigned=("parameter",), updated=())
    def alone(x: Real) -> Node:
        f = build.as_map(family(x))
        absent = {v: build.trivial(v.q) for member, v in enumerate(f.variables) if member not in members}
        bodies = build.substitute_each(
            build.together([f.bodies[member] for member in members]), absent | others(x, f)
        )
        part = Map(tuple(f.variables[member] for member in members), build.members(bodies))
        part = inlined(part, [f.variables[member] for member in messages])
        return build.bind(build.together(part.variables), build.together(part.bodies))

    return alone


def blocks(family: Family, low: Real, high: Real) -> list[Family]:
    """The cycles of a system that fixes Trivial. Its limit from Id is trivial exactly if theirs all are."""
    f = typical(family, low, high)
    return [restricted(family, f, members) for members, _ in cycles(f)]


def uncoupled(family: Family, low: Real, high: Real) -> list[Family] | None:
    """The cycles of a system, each with what feeds it; or None if one cycle feeds another."""
    found = cycles(f := typical(family, low, high))
    if any(members[0] in needed for (members, _), (_, needed) in itertools.combinations(found, 2)):
        return None
    return [restricted(family, f, sorted(needed)) for _, needed in found]
