"""The strongly connected components of a system, and its recursions one component at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from chanalg.graph import build
from chanalg.graph.node import Map, Node, Recursion, postorder
from chanalg.graph.recursions import ends_at_nearest_fixed_point

_ALL = -1  # a member that leads to every other, from which a walk begins


class Component(NamedTuple):
    """Members that each depend on all the others. `sources` are all that their bodies use.

    `period` is the greatest common divisor of the lengths of its cycles, and 0 if it has none.
    """

    members: list[int]
    sources: set[int]
    period: int


def components(f: Map) -> list[Component]:
    """Each after those that it depends on, by Kosaraju's method."""
    places = {variable: member for member, variable in enumerate(f.variables)}
    sources = [sorted(places[variable] for variable in body.free if variable in places) for body in f.bodies]
    users: dict[int, list[int]] = {_ALL: [*places.values()]} | {member: [] for member in places.values()}
    for member, used in enumerate(sources):
        for source in used:
            users[source].append(member)
    found, left = [], set(places.values())
    for root in reversed(list(postorder(_ALL, users.__getitem__))):
        if root in left:
            found.append(_reached_from(root, sources, left))
            left.difference_update(found[-1].members)
    return found


def _reached_from(root: int, sources: Sequence[Sequence[int]], among: set[int]) -> Component:
    depths, queue, period = {root: 0}, [root], 0
    for member in queue:
        for source in among.intersection(sources[member]):
            if source not in depths:
                depths[source] = depths[member] + 1
                queue.append(source)
            period = math.gcd(period, depths[member] + 1 - depths[source])
    return Component(sorted(queue), {source for member in queue for source in sources[member]}, period)


def split(first: Recursion) -> Sequence[Node]:
    """The members of a recursion, with as few as can be in any one system."""
    size, known = len(first.starts), {}
    if size > 1 and len(parts := components(first.map)) > 1:
        known = (_part_by_part if ends_at_nearest_fixed_point(first) else _without_still_parts)(first, parts)
    return [known.get(member) or first.sibling(member) for member in range(size)]


def _part_by_part(first: Recursion, parts: Sequence[Component]) -> dict[int, Node]:
    """The greatest and the least fixed point of a monotone map may be found so (Bekić)."""
    known: dict[int, Node] = {}
    for part in parts:
        known |= _recursion_on(first, part.members, part.sources, known)
    return known


def _without_still_parts(first: Recursion, parts: Sequence[Component]) -> dict[int, Node]:
    """A part that never moves may be unstable, so it is kept away from rounding."""
    starts, images = first.starts, build.apply_each(first.map, first.starts)
    still: dict[int, Node] = {}
    for members, sources, _ in parts:
        if sources <= {*still, *members} and all(images[i] == starts[i] for i in members):
            still |= {member: starts[member] for member in members}
    moving = sorted(set(range(len(starts))).difference(still))
    return still | _recursion_on(first, moving, set(still), still) if still and moving else still


def _recursion_on(
    like: Recursion, members: Sequence[int], sources: set[int], known: dict[int, Node]
) -> dict[int, Node]:
    """That of some members, where those others that they use are known."""
    f = like.map
    bodies = build.together([f.bodies[member] for member in members])
    bodies = build.substitute_each(bodies, {f.variables[i]: known[i] for i in sources if i in known})
    part = Map(tuple(f.variables[member] for member in members), build.members(bodies))
    found = build.recur(like, part, [like.starts[member] for member in members])
    return {member: build.at(node, like.span) for member, node in zip(members, found, strict=True)}
