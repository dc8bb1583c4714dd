"""What success means for a decoder, and whether it is stable, from the shape of its map."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from chanalg.api import Array, Node, Unsupported, build, walk
from chanalg.api.engines import Compose, Map, Mix, Power, Star, Variable
from chanalg_plugins.codes.ensembles import is_check, is_relabelling


def _nodes(roots: Sequence[Node]) -> list[Node]:
    found = walk(build.together(roots), lambda node: bool(node.free) or node.kind == "tuple" or _joins(node))
    return [node for node in found if node.kind == "channel"]


def _joins(node: Node) -> bool:
    return isinstance(node, Star | Power | Mix) or is_check(node)


def _at_end(nodes: Sequence[Node], members: frozenset[Node], perfect: bool) -> set[Node]:
    """The nodes that are Id if these members are; or, if not `perfect`, the same for Trivial."""
    found = set(members)
    for node in nodes:
        inputs = [child in found for child in node.children]
        if isinstance(node, Star) or is_check(node):
            holds = any(inputs) if isinstance(node, Star) == perfect else all(inputs)
        elif isinstance(node, Power):
            holds = inputs[0] and not (perfect and node.law.probability(0))
        elif isinstance(node, Mix) or (isinstance(node, Compose) and node.free):
            holds = all(inputs) and (isinstance(node, Mix) or not perfect or is_relabelling(node))
        elif node.free and not isinstance(node, Variable):
            hint = "for another map, find the threshold of a verdict on its limit"
            raise Unsupported("a decoder is made of ★, the built-in ⊞, mixtures and kernels", hint=hint)
        else:
            holds = node == (build.identity if perfect else build.trivial)(node.q)
        if holds:
            found.add(node)
    return found


def kept_at_end(f: Map, perfect: bool) -> frozenset[Node]:
    """The largest set of members that stay Id together; or, if not `perfect`, that stay Trivial."""
    nodes, members = _nodes(f.bodies), frozenset[Node](f.variables)
    while True:
        found = _at_end(nodes, members, perfect)
        kept = frozenset[Node](
            member for member, body in zip(f.variables, f.bodies, strict=True) if body in found
        )
        if kept >= members:
            return members
        members &= kept


def are_perfect(channels: Sequence[Node], members: frozenset[Node]) -> list[bool]:
    found = _at_end(_nodes(channels), members, True)
    return [channel in found for channel in channels]


def radius(f: Map, members: frozenset[Node], bhattacharyya: Callable[[Node], float]) -> float:
    """The factor by which a round multiplies a small Z of these members, which stay Id together.

    To first order Z adds under ⊞, and it multiplies under ★. So only a ★ with one perfect input passes it on.
    For an LDPC code this is λ′(0)·ρ′(1)·Z(noise). `bhattacharyya` gives Z of the other inputs at success.
    """
    nodes, order = _nodes(f.bodies), [member for member in f.variables if member in members]
    perfect = _at_end(nodes, members, True)
    slopes: dict[Node, Array] = dict(zip(order, np.eye(len(order)), strict=True))
    for node in nodes:
        if node not in perfect or node in members:
            continue
        inputs = [slopes[child] for child in node.children if child in perfect]
        slope = sum(inputs, np.zeros(len(order)))
        if isinstance(node, Mix):
            slope = np.array(node.weights, float) @ inputs
        elif isinstance(node, Power):
            slope = slope * float(node.law.probability(1))
        elif isinstance(node, Star) and len(inputs) > 1:
            slope = 0 * slope
        elif isinstance(node, Star) and slope.any():
            slope = slope * np.prod([bhattacharyya(child) for child in node.children if child not in perfect])
        slopes[node] = slope
    matrix = np.array(
        [slopes[body] for member, body in zip(f.variables, f.bodies, strict=True) if member in members]
    )
    passing = matrix.any(axis=1)
    return float(np.abs(np.linalg.eigvals(matrix[passing][:, passing])).max(initial=0))
