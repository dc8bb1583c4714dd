"""Recursions that have a simpler form, exactly. Each of these would be slow to iterate as it is written."""

from __future__ import annotations

from chanalg.common.settings import MAX_MEAN_OFFSPRING
from chanalg.graph import build
from chanalg.graph.node import (
    Compose,
    Fix,
    Iterate,
    Map,
    Mix,
    Node,
    Operate,
    Primitive,
    Recursion,
    Star,
    walk,
)
from chanalg.mathematics.distributions import Atoms, Kernel
from chanalg.mathematics.laws import Count
from chanalg.mathematics.markov import limit_of_powers

_LARGEST_SQUARED_KERNEL = 32  # a budget: a product of exact matrices costs q³ operations on fractions


def is_monotone(f: Map) -> bool:
    """Whether f preserves degradation, as ∘, ★ and mixtures do."""
    moving = (node for node in walk(build.together(f.bodies), lambda node: bool(node.free)) if node.free)
    return all(node.operator.monotone for node in moving if isinstance(node, Operate))


def starts_at_an_end(*nodes: Recursion) -> bool:
    """Whether every member starts from Id, or every one from Trivial. A monotone map then goes one way."""
    starts = [start for node in nodes for start in node.starts]
    return any(all(start == end(start.q) for start in starts) for end in (build.identity, build.trivial))


def ends_at_nearest_fixed_point(node: Recursion) -> bool:
    """Whether it is the greatest or the least fixed point of a monotone map."""
    return isinstance(node, Fix) and starts_at_an_end(node) and is_monotone(node.map) and not may_jump(node)


def may_jump(node: Recursion) -> bool:
    """Whether an inner limit may jump at a channel that the orbit only nears, as one may at Trivial.

    A limit from Id is continuous along a falling orbit, and one from Trivial along a rising one.
    """
    inner = [part for part in build.moving_parts(node.map) if isinstance(part, Fix)]
    return bool(inner) and not starts_at_an_end(node, *inner)


def undamped(f: Map) -> Map:
    """g, if f is w·M + (1 − w)·g(M), and otherwise f. The two have the same fixed points."""
    bodies = tuple(map(_without, f.variables, f.bodies))
    return f if bodies == f.bodies else build.bind(build.together(f.variables), build.together(bodies))


def _without(variable: Node, body: Node) -> Node:
    while isinstance(body, Mix) and variable in body.channels:
        others = {c: w for w, c in zip(body.weights, body.channels, strict=True) if c != variable}
        total = sum(others.values())
        body = build.mix([weight / total for weight in others.values()], list(others))
    return body


def simplified(node: Recursion) -> tuple[Node, ...] | None:
    """Equal channels that are easier to compute, if there are any."""
    if len(node.starts) == 1:
        f, start = node.map, node.start
        if simpler := _iterate(f, start, node.count) if isinstance(node, Iterate) else _limit(f, start):
            return (simpler,)
    return None if isinstance(node, Iterate) else _undamped_limit(node)


def _undamped_limit(node: Recursion) -> tuple[Node, ...] | None:
    bare = undamped(node.map)
    if bare == node.map:
        return None
    same = ends_at_nearest_fixed_point(node) or not build.moving_parts(bare)
    return build.fix_each(bare, node.starts) if same else None


def _limit(f: Map, start: Node) -> Node | None:
    """fix(f, start) in a simpler form, if it has one."""
    match f.body:
        case Compose(channel=f.variable, right=right, kernel=kernel):
            endless = _kernel_limit(right, kernel)
            return endless and build.compose(start, endless)
        case Star(channels=looks) if f.variable in looks and any(map(_separates, looks)):
            return build.identity(f.q)  # every step adds a look that tells any two inputs apart
    return None


def _iterate(f: Map, start: Node, count: int) -> Node | None:
    """iterate(f, count, start) in a simpler form, if it has one."""
    match body := f.body:
        case Compose(channel=f.variable) if body.kernel.symmetric or f.q <= _LARGEST_SQUARED_KERNEL:
            return build.compose(start, _kernel_power(body.right, count))
        case Iterate(starts=f.variables) if f.variable not in body.map.free:
            return build.iterate(body.map, start, count * body.count)
        case Star(channels=looks) if count <= MAX_MEAN_OFFSPRING and looks.count(f.variable) == 1:
            others = [look for look in looks if look != f.variable]
            if not any(f.variable in look.free for look in others):
                return build.star(start, build.power(build.star(*others), Count(count)))
    return None


def _separates(channel: Node) -> bool:
    """Whether it is a symmetric channel, given as such, that is certainly not Trivial."""
    if not (isinstance(channel, Primitive) and channel.symmetric):
        return False
    if isinstance(channel.data, Kernel):
        return bool(channel.data.strength)
    if isinstance(channel.data, Atoms):
        return bool((channel.data.posteriors[:, 0] > channel.data.posteriors[:, -1]).any())
    return False


def _kernel_limit(node: Primitive, kernel: Kernel) -> Node | None:
    """The limit of a kernel's powers, if they have one."""
    if kernel.strength is not None:
        return build.trivial(kernel.q) if -1 < kernel.strength < 1 else None
    rows = limit_of_powers(kernel.matrix) if kernel.q <= _LARGEST_SQUARED_KERNEL else None
    if rows is None:
        return None
    if (rows != 0).all(axis=0).any():  # one closed class takes all, so the rows differ by rounding alone
        return build.trivial(kernel.q)
    limit = Kernel.from_matrix(rows)
    return build.source(limit if limit.exact else limit.made_from(kernel.fingerprint()), f"{node.label}^∞")


def _kernel_power(kernel: Node, count: int) -> Node:
    """By repeated squaring."""
    product = kernel
    for bit in f"{count:b}"[1:]:
        product = build.compose(product, product)
        product = build.compose(product, kernel) if bit == "1" else product
    return product
