"""One round of decoding for each kind of LDPC ensemble, and the code that such a map stands for."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from attrs import frozen

from chanalg.api import ArgumentError, Count, Law, Node, Real, build, walk
from chanalg.api.engines import Compose, Contract, Map, Operate, Power
from chanalg.api.toolkit import Parity
from chanalg_plugins.factors.sums import chances_of, check, check_power
from chanalg_plugins.thresholds.parts import branches_of, split_survey

Base = tuple[tuple[int, ...], ...]
Weighted = Sequence[tuple[Real, Node]]


def is_check(node: Node) -> bool:
    """Whether it is the channel from the sum of its children's inputs, or from minus that sum."""
    if isinstance(node, Operate):
        return node.operator.original is check
    return isinstance(node, Contract) and isinstance(node.factor, Parity)


def _checked(*channels: Node) -> Node:
    informative = [channel for channel in channels if channel != build.identity(channel.q)] or channels[:1]
    return functools.reduce(functools.partial(build.operate, check), informative)


def _negated(channel: Node, noise: Node) -> Node:
    """A symbol is minus the sum of the others in its check. Symmetric noise cannot tell the two apart."""
    if noise.q == 2 or noise.symmetric:
        return channel
    return build.sending([-x % noise.q for x in range(noise.q)], channel, "negation")


def ldpc_round(variable_degree: Law, check_degree: Law, noise: Node, message: Node) -> Node:
    if variable_degree.mean == 0:
        raise ArgumentError("the bits of a code must lie in some check")
    if check_degree.maximum in (0, 1) or check_degree.mean == 0:
        raise ArgumentError(f"a check joins at least 2 bits, not {check_degree}", 1)
    reply = _negated(check_power.function(message.q, message, check_degree.excess()), noise)
    return build.star(noise, build.power(reply, variable_degree.excess()))


@frozen(eq=False, repr=False)
class _Protograph(Map):
    """A system that remembers its base matrix, since its graph does not show how many nodes there are."""

    base: Base
    noise: Node
    punctured: frozenset[int]


class _Round(NamedTuple):
    """What the check and then the bit send on each entry of a base matrix, and what each node sees."""

    replies: list[Node]
    messages: list[Node]
    checks: list[Node]
    bits: list[Node]


def _entries(base: Base) -> list[tuple[int, int, int]]:
    return [
        (row, column, count) for row, line in enumerate(base) for column, count in enumerate(line) if count
    ]


def _all_but_one(
    join: Callable[..., Node],
    power: Callable[[Node, Law], Node],
    first: Node,
    inputs: Sequence[tuple[Node, int]],
) -> tuple[list[Node], Node]:
    """A node's output on each bundle of parallel edges, and the join of all. Partial joins are shared."""
    bundles = [power(channel, Count(count)) for channel, count in inputs]
    before, after = [first], [power(first, Count(0))]
    for early, late in zip(bundles, reversed(bundles), strict=True):
        before.append(join(before[-1], early))
        after.append(join(late, after[-1]))
    outputs = [
        join(before[place], power(channel, Count(count - 1)), after[len(inputs) - 1 - place])
        for place, (channel, count) in enumerate(inputs)
    ]
    return outputs, before[-1]


def _round(base: Base, noise: Node, punctured: frozenset[int], messages: Sequence[Node]) -> _Round:
    q, entries = noise.q, _entries(base)
    found = _Round(list(messages), list(messages), [], [])
    summed = functools.partial(check_power.function, q)
    in_row: list[list[int]] = [[] for _ in base]
    in_column: list[list[int]] = [[] for _ in base[0]]
    for edge, (row, column, _) in enumerate(entries):
        in_row[row].append(edge)
        in_column[column].append(edge)
    for edges in in_row:
        inputs = [(messages[edge], entries[edge][2]) for edge in edges]
        outputs, whole = _all_but_one(_checked, summed, build.identity(q), inputs)
        found.checks.append(whole)
        for edge, output in zip(edges, outputs, strict=True):
            found.replies[edge] = _negated(output, noise)
    for column, edges in enumerate(in_column):
        inputs = [(found.replies[edge], entries[edge][2]) for edge in edges]
        received = build.trivial(q) if column in punctured else noise
        outputs, whole = _all_but_one(build.star, build.power, received, inputs)
        found.bits.append(whole)
        for edge, output in zip(edges, outputs, strict=True):
            found.messages[edge] = output
    return found


def protograph(base: Base, noise: Node, punctured: frozenset[int]) -> Map:
    alphabets = [noise.q] * len(_entries(base))
    system = build.system_of(alphabets, lambda messages: _round(base, noise, punctured, messages).messages)
    return _Protograph(system.variables, system.bodies, base, noise, punctured)


class Code(NamedTuple):
    """Channels on a map's variables, each with the number of its kind for every symbol that is sent.

    `bits` see their noise and all their checks. `checks` see all their bits, and count once for each edge
    but one. `replies` go from checks to bits, and have the edges' weights in the order of the variables.
    """

    rate: Real
    noise: Node
    bits: Weighted
    checks: Weighted
    replies: Weighted


def code_of(f: Map) -> Code | None:
    """None unless it is a protograph, or has the form of LDPC(…), which may also have been typed out."""
    return _of_protograph(f) if isinstance(f, _Protograph) else _of_degrees(f)


def _of_protograph(f: _Protograph) -> Code:
    found = _round(f.base, f.noise, f.punctured, f.variables)
    share = Fraction(1, len(found.bits) - len(f.punctured))
    return Code(
        share * (len(found.bits) - len(found.checks)),
        f.noise,
        [(share, bit) for bit in found.bits],
        [(share * (sum(row) - 1), whole) for row, whole in zip(f.base, found.checks, strict=True)],
        [(share * entry[2], reply) for entry, reply in zip(_entries(f.base), found.replies, strict=True)],
    )


def _of_degrees(f: Map) -> Code | None:
    if len(f.variables) > 1:
        return None
    moving, noise = split_survey(f.body)
    if len(set(moving)) != 1:
        return None
    reply = moving[0]
    others: dict[int, Real] = {len(moving): Fraction(1)}
    if isinstance(reply, Power) and len(moving) == 1:
        others, reply = chances_of(reply.law), reply.channel
    sums = _sums(f, reply.channel if isinstance(reply, Compose) and is_relabelling(reply) else reply)
    if sums is None:
        return None
    edges = 1 / sum(share / (count + 1) for count, share in others.items())
    bits = [
        (edges * share / (count + 1), build.star(noise, build.power(reply, Count(count + 1))))
        for count, share in others.items()
    ]
    checks = [
        (edges * share * count / (count + 1), _checked(f.variable, part)) for share, count, part in sums
    ]
    rate = 1 - edges * sum(share / (count + 1) for share, count, _ in sums)
    return Code(rate, noise, bits, checks, [(edges, reply)])


def _sums(f: Map, reply: Node) -> list[tuple[Real, int, Node]] | None:
    """The branches of a mixture of ⊞-powers of the map's variable, with their weights and exponents."""
    counts: dict[Node, int] = {f.variable: 1, build.identity(f.q): 0}
    for node in walk(reply):
        if is_check(node) and counts.keys() >= set(node.children):
            counts[node] = sum(counts[child] for child in node.children)
    branches = branches_of(reply)
    if any(part not in counts for _, part in branches):
        return None
    return [(share, counts[part], part) for share, part in branches]


def is_relabelling(node: Compose) -> bool:
    matrix = node.kernel.matrix
    return bool((matrix.max(axis=0) == 1).all()) and len(matrix) == node.kernel.outputs
