"""Keeping inputs exactly indistinguishable in a recursion, by running it on their classes.

The fixed point of Proposition 36 is unstable: rounding that tells two equal rows apart grows at every step.
If D sends each input to its class and f(A ∘ D) = g(A) ∘ D, then fix(f, A ∘ D) = fix(g, A) ∘ D, and in g there
is nothing left to tell apart.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from chanalg.distributions import Array, Atoms, Kernel
from chanalg.graph import build
from chanalg.graph.node import Node, walk

Classes = tuple[int, ...]  # each input's class, numbered in order of first appearance

_TRANSPARENT = ("compose", "star", "power", "mix")


class Factored(NamedTuple):
    """The channel `quotient` ∘ D, for the D of `classes`. Trivial has one class and no quotient."""

    quotient: Node | None
    classes: Classes


def lumped(node):
    if not node.symmetric:
        return lump(node.map, node.start, lambda f, start: build.with_children(node, [f, start]))


def lump(f: Node, start: Node, recursion: Callable[[Node, Node], Node]) -> Node | None:
    """recursion(f, start) on the coarsest classes that start has and f keeps. None if all inputs differ."""
    parameter, body = f.args
    first = _factor(start, {})
    classes = first.classes
    while (count := max(classes) + 1) < f.q:
        variable = build.variable(count, f"#{f.key.hex()}") if count > 1 else None
        image = _factor(body, {parameter: Factored(variable, classes)})
        finer = _classes(zip(classes, image.classes, strict=True))
        if finer != classes:
            classes = finer
        elif variable is None:
            return build.trivial(f.q)
        else:
            limit = recursion(build.bind(variable, _on(classes, image)), _on(classes, first))
            return _on(tuple(range(f.q)), Factored(limit, classes))
    return None


def _classes(rows: Iterable[Hashable]) -> Classes:
    numbers: dict[Hashable, int] = {}
    return tuple(numbers.setdefault(row, len(numbers)) for row in rows)


def _members(classes: Classes) -> list[int]:
    """One input of each class."""
    return np.unique(classes, return_index=True)[1].tolist()


def _on(finer: Classes, channel: Factored) -> Node:
    """The channel, with the finer classes as its inputs."""
    targets = [channel.classes[member] for member in _members(finer)]
    if channel.quotient is None:
        return build.trivial(len(targets))
    if len(targets) == channel.quotient.q:
        return channel.quotient
    rows = np.eye(channel.quotient.q, dtype=int)[targets].tolist()
    return build.compose(channel.quotient, build.source(Kernel.from_matrix(rows), "classes"))


def _factor(root: Node, known: Mapping[Node, Factored]) -> Factored:
    found = dict(known)
    for node in walk(root, lambda node: node.op in _TRANSPARENT):
        if node in found:
            continue
        if node.op == "compose":
            found[node] = _composed(found[node.args[0]], node)
        elif node.op in _TRANSPARENT:
            classes = _classes(zip(*(found[child].classes for child in node.children), strict=True))
            args = (_on(classes, found[arg]) if isinstance(arg, Node) else arg for arg in node.args)
            found[node] = Factored(build.rebuild(node, list(args)) if any(classes) else None, classes)
        elif node.op == "source":
            found[node] = _source(node)
        else:
            # An operator or an inner recursion may tell any two inputs apart.
            whole, inputs = node, tuple(range(node.q))
            for variable in node.free & known.keys():
                whole = build.substitute(whole, variable, _on(tuple(range(variable.q)), known[variable]))
            found[node] = Factored(whole, inputs)
    return found[root]


def _source(node: Node) -> Factored:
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
    return Factored(None, (0,) * node.q) if useless else Factored(node, tuple(range(node.q)))


def _matrix(rows: Array, original: Node) -> Factored:
    classes = _classes(map(tuple, rows.tolist()))
    if not any(classes):
        return Factored(None, classes)
    return Factored(
        build.source(Kernel.from_matrix(rows[_members(classes)]), f"lumped {original.args[0]}"), classes
    )


def _composed(channel: Factored, node: Node) -> Factored:
    """(A ∘ D) ∘ K is A ∘ (K with the columns of each class summed), and that kernel may have equal rows."""
    kernel, (quotient, classes) = node.args[1], channel
    if quotient is None:
        return Factored(None, (0,) * node.q)
    if kernel.symmetric and quotient.q == node.q:
        return Factored(build.compose(quotient, node.data), classes)
    if kernel.symmetric:
        on, off = kernel.entries
        others = np.bincount(classes).astype(object) - np.eye(quotient.q, dtype=int)
        rows = (off * others + np.where(np.eye(quotient.q, dtype=bool), on, 0 * on))[list(classes)]
    else:
        total = sum if kernel.exact else math.fsum  # whose result does not depend on the order
        blocks = [kernel.matrix[:, np.equal(classes, c)] for c in range(quotient.q)]
        rows = np.array([[total(row) for row in block] for block in blocks], kernel.matrix.dtype).T
    lumped = _matrix(rows, node.data)
    return lumped._replace(quotient=lumped.quotient and build.compose(quotient, lumped.quotient))
