"""Keeping inputs exactly indistinguishable in a recursion, by running it on their classes.

The fixed point of Proposition 36 is unstable: rounding that tells two equal rows apart grows at every step.
If D sends each input to its class and f(A ∘ D) = g(A) ∘ D, then fix(f, A ∘ D) = fix(g, A) ∘ D, and in g there
is nothing left to tell apart.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from chanalg.graph import build
from chanalg.graph.node import (
    Arrivals,
    Compose,
    Contract,
    Fix,
    Iterate,
    Map,
    Mix,
    Node,
    Operate,
    Power,
    Primitive,
    Recursion,
    Star,
    walk,
)
from chanalg.graph.probes import Trial
from chanalg.mathematics.distributions import Array, Atoms, Kernel

Classes = tuple[int, ...]  # each input's class, numbered in order of first appearance

_LONGEST_CYCLE = 64  # a budget: the steps for which changing classes are followed, and written out
_SAMPLES = 8  # a budget: likelihoods are polynomials, so one random sample would nearly do
_EQUAL_ENTRIES = 2.0**-47  # a budget: an operator's rounding may part equal entries by 32 ulps


class Factored(NamedTuple):
    """The channel `quotient` ∘ D, for the D of `classes`. Trivial has one class and no quotient."""

    quotient: Node | None
    classes: Classes


Known = Mapping[Node, Factored]  # the values of the variables in scope


def lumped(node: Recursion) -> list[Node] | None:
    """The recursion's members, on classes of inputs. None if all inputs differ."""
    found = None if node.symmetric else _on_classes(node, _factors(node.starts, {}), {})
    return list(map(_whole, found)) if found else None


def _on_classes(node: Recursion, starts: Sequence[Factored], known: Known) -> list[Factored] | None:
    if isinstance(node, Iterate) and len(starts) == 1 and (cycled := _around_a_cycle(node, starts[0], known)):
        return [cycled]
    return _on_kept_classes(node, starts, known)


def _on_kept_classes(node: Recursion, starts: Sequence[Factored], known: Known) -> list[Factored] | None:
    """The recursion on the coarsest classes that the starts have and the map keeps."""
    kept = [start.classes for start in starts]
    while not all(map(_all_differ, kept)):
        arguments = [_unknown(node.map, classes, member) for member, classes in enumerate(kept)]
        images = _images(node.map, arguments, known)
        finer = [_classes(zip(old, new.classes, strict=True)) for old, new in zip(kept, images, strict=True)]
        if finer == kept:
            return _recursion_on(node, arguments, images, starts)
        kept = finer
    return None


def _recursion_on(
    node: Recursion, arguments: Sequence[Factored], images: Sequence[Factored], starts: Sequence[Factored]
) -> list[Factored]:
    """The recursion arguments ↦ images, on the arguments' classes. A member with one class stays Trivial."""
    rows = [
        (argument.quotient, _on(argument.classes, image), _on(argument.classes, start))
        for argument, image, start in zip(arguments, images, starts, strict=True)
        if argument.quotient
    ]
    if not rows:
        return list(arguments)
    variables, bodies, first = zip(*rows, strict=True)
    found = iter(build.recur(node, build.bind(build.together(variables), build.together(bodies)), first))
    return [Factored(quotient and next(found), classes) for quotient, classes in arguments]


def turn_limits(node: Fix) -> tuple[Node, Node] | None:
    """If the map moves the classes round a cycle: the limit over whole turns, and a garbling of that.

    Rounding would let the iteration slip off the cycle. It has a limit only if the rows that the next step
    makes equal are equal already, and then averaging them loses nothing.
    """
    (start, *others) = _factors(node.starts, {})
    cycle = None if others else _cycle(node.map, start.classes, {})
    if not cycle:
        return None
    first = _steps(node.map, start, cycle.lead_in, {})
    limit = _whole(_turns(node.map, first, cycle.period, {}, build.fix))
    following = _step(node.map, _unknown(node.map, first.classes), {}).classes
    averaging = [[Fraction(x == y, following.count(x)) for y in following] for x in following]
    return limit, build.compose(limit, build.source(Kernel.from_matrix(averaging), "averaging"))


class _Cycle(NamedTuple):
    lead_in: int
    period: int


def _cycle(f: Map, classes: Classes, known: Known) -> _Cycle | None:
    """How the classes go round under f, as they do under a permutation. None if they settle or all part."""
    seen: list[Classes] = []
    while classes not in seen:
        if _all_differ(classes) or len(seen) == _LONGEST_CYCLE:
            return None
        seen.append(classes)
        classes = _step(f, _unknown(f, classes), known).classes
    lead_in = seen.index(classes)
    return _Cycle(lead_in, len(seen) - lead_in) if classes != seen[-1] else None


def _around_a_cycle(node: Iterate, start: Factored, known: Known) -> Factored | None:
    """The odd steps written out, and then whole turns, which keep the classes."""
    cycle = _cycle(node.map, start.classes, known)
    if not cycle:
        return None
    turns = max(node.count - cycle.lead_in, 0) // cycle.period
    first = _steps(node.map, start, node.count - turns * cycle.period, known)
    if not turns:
        return first
    return _turns(node.map, first, cycle.period, known, lambda turn, start: build.iterate(turn, start, turns))


def _turns(
    f: Map, start: Factored, period: int, known: Known, recursion: Callable[[Node, Node], Node]
) -> Factored:
    argument = _unknown(f, start.classes)
    if argument.quotient is None or start.quotient is None:
        return start
    turn = build.bind(argument.quotient, _on(start.classes, _steps(f, argument, period, known)))
    return Factored(recursion(turn, start.quotient), start.classes)


def _unknown(f: Map, classes: Classes, member: int = 0) -> Factored:
    """Any channel with these classes, as an argument of f."""
    name = f"#{f.key.hex()} {member}"
    return Factored(build.variable(max(classes) + 1, name) if any(classes) else None, classes)


def _images(f: Map, arguments: Sequence[Factored], known: Known) -> list[Factored]:
    return _factors(f.bodies, {**known, **dict(zip(f.variables, arguments, strict=True))})


def _step(f: Map, argument: Factored, known: Known) -> Factored:
    return _images(f, [argument], known)[0]


def _steps(f: Map, channel: Factored, count: int, known: Known) -> Factored:
    for _ in range(count):
        channel = _step(f, channel, known)
    return channel


def _classes(rows: Iterable[Hashable]) -> Classes:
    numbers: dict[Hashable, int] = {}
    return tuple(numbers.setdefault(row, len(numbers)) for row in rows)


def _all_differ(classes: Classes) -> bool:
    return classes[-1] == len(classes) - 1


def _members(classes: Classes) -> list[int]:
    """One input of each class."""
    return np.unique(classes, return_index=True)[1].tolist()


def _sending(targets: Sequence[int], channel: Node) -> Node:
    """The channel whose input x is the input targets[x] of this one."""
    return channel if len(targets) == channel.q else build.sending(targets, channel, "classes")


def _on(finer: Classes, channel: Factored) -> Node:
    """The channel, with the finer classes as its inputs."""
    targets = [channel.classes[member] for member in _members(finer)]
    return _sending(targets, channel.quotient) if channel.quotient else build.trivial(len(targets))


def _whole(channel: Factored) -> Node:
    return _on(tuple(range(len(channel.classes))), channel)


def _with_equal_rows(channel: Node, classes: Classes) -> Factored:
    """A channel whose rows are known to be equal within these classes: one row of each is kept."""
    return Factored(_sending(_members(classes), channel) if any(classes) else None, classes)


def _factors(roots: Sequence[Node], known: Known) -> list[Factored]:
    """The channels with their equal rows merged."""
    found = dict(known)
    for node in walk(build.together(roots), _may_have_equal_rows):
        if node not in found and node.kind == "channel":
            found[node] = _factor(node, found, known) if _may_have_equal_rows(node) else _unmerged(node)
    return [found[root] for root in roots]


def _may_have_equal_rows(node: Node) -> bool:
    opaque = isinstance(node, Recursion | Operate | Contract) and node.symmetric and not node.free
    return not (opaque or isinstance(node, Map))


def _unmerged(node: Node) -> Factored:
    return Factored(node, tuple(range(node.q)))


def _factor(node: Node, found: Known, known: Known) -> Factored:
    """One channel, from its children."""
    match node:
        case Primitive():
            return _primitive(node)
        case Compose():
            return _composed(found[node.channel], node)
        case Star() | Power() | Mix():
            return _combined(node, [found[child] for child in node.children])
        case Arrivals():
            return _arrived(node, found[node.channel])
        case Operate() | Contract():
            return _operated(node, [found[channel] for channel in node.channels])
        case Recursion():
            return _inner(node, [found[start] for start in node.starts], known)
    return _unmerged(node)


def _combined(node: Node, looks: Sequence[Factored]) -> Factored:
    """Two inputs are told apart if any look tells them apart."""
    classes = _classes(zip(*(look.classes for look in looks), strict=True))
    if not any(classes):
        return Factored(None, classes)
    return Factored(build.with_children(node, [_on(classes, look) for look in looks]), classes)


def _primitive(node: Primitive) -> Factored:
    data = node.data
    if isinstance(data, Kernel) and not data.symmetric:
        return _matrix(data.matrix, node)
    if isinstance(data, Atoms) and not data.symmetric:
        return _matrix(data.q * data.weights * data.posteriors.T, node)
    useless = (
        data.strength == 0
        if isinstance(data, Kernel)
        else isinstance(data, Atoms) and (data.posteriors[:, 0] == data.posteriors[:, -1]).all()
    )
    return Factored(None, (0,) * node.q) if useless else _unmerged(node)


def _matrix(rows: Array, original: Primitive) -> Factored:
    classes = _classes(map(tuple, rows.tolist()))
    if not any(classes):
        return Factored(None, classes)
    merged = build.source(Kernel.from_matrix(rows[_members(classes)]), f"lumped {original.label}")
    return Factored(merged, classes)


def _composed(channel: Factored, node: Compose) -> Factored:
    """(A ∘ D) ∘ K is A ∘ (K with the columns of each class summed), and that kernel may have equal rows."""
    kernel, (quotient, classes) = node.kernel, channel
    if quotient is None:
        return Factored(None, (0,) * node.q)
    if kernel.symmetric and quotient.q == node.q:
        return Factored(build.compose(quotient, node.right), classes)
    if kernel.symmetric:
        on, off = np.array(kernel.entries, object)
        others = np.bincount(classes).astype(object) - np.eye(quotient.q, dtype=int)
        rows = (off * others + np.where(np.eye(quotient.q, dtype=bool), on, 0 * on))[list(classes)]
    else:
        total = sum if kernel.exact else math.fsum  # whose result does not depend on the order
        blocks = [kernel.matrix[:, np.equal(classes, c)] for c in range(quotient.q)]
        rows = np.array([[total(row) for row in block] for block in blocks], kernel.matrix.dtype).T
    merged = _matrix(rows, node.right)
    return merged._replace(quotient=merged.quotient and build.compose(quotient, merged.quotient))


def _arrived(node: Arrivals, look: Factored) -> Factored:
    classes = _classes(zip(look.classes, node.rates, strict=True))
    rates = [node.rates[member] for member in _members(classes)]
    return Factored(build.arrivals(_on(classes, look), rates), classes)


def _operated(node: Operate | Contract, operands: Sequence[Factored]) -> Factored:
    """Two rows of the result are equal if they are on all samples with the operands' classes."""
    trial: Callable[..., Array]
    if isinstance(node, Operate):
        trial = Trial(node.operator, node.arguments, len(operands), node.channels[0].q, node.q)
        drawn = trial.operands()
    else:
        generator = np.random.default_rng(0)
        drawn = [generator.dirichlet(np.ones(size), _SAMPLES) for size in node.factor.sizes]

        def trial(*posteriors: Array) -> Array:
            return node.factor.likelihoods(posteriors)

    samples = [
        rows[:, list(operand.classes)] + np.finfo(float).tiny
        for rows, operand in zip(drawn, operands, strict=True)
    ]
    rows = trial(*samples).reshape(-1, node.q).T
    rows = rows[:, np.isfinite(rows).all(axis=0)]
    firsts = np.full(node.q, -1)
    for index, row in enumerate(rows):
        if firsts[index] < 0:
            firsts[(firsts < 0) & (abs(rows - row) <= _EQUAL_ENTRIES * abs(row)).all(axis=1)] = index
    return _with_equal_rows(build.with_children(node, list(map(_whole, operands))), _classes(firsts.tolist()))


def _inner(node: Recursion, starts: Sequence[Factored], known: Known) -> Factored:
    """A recursion inside another. Its result is an image under its map, so it may have gained equal rows."""
    if found := _on_classes(node, starts, known):
        return found[node.member]
    arguments = [_unknown(node.map, tuple(range(old.q)), member) for member, old in enumerate(node.starts)]
    images = _images(node.map, arguments, known)
    limit = _recursion_on(node, arguments, images, starts)[node.member]
    return _with_equal_rows(_whole(limit), images[node.member].classes)
