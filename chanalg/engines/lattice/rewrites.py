"""Exact rewrites that suit the lattice."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from chanalg.engines.lattice import tuning
from chanalg.graph import build
from chanalg.graph.components import split
from chanalg.graph.node import (
    Compose,
    Fix,
    Iterate,
    Mix,
    Node,
    Operate,
    Power,
    Recursion,
    Star,
    postorder,
    walk,
)


def _rewritten(root: Node, rewrite: Callable[[Node], Node]) -> Node:
    """The graph with each node rewritten, inner ones first."""
    changed: dict[Node, Node] = {}
    for node in walk(root):
        new = node
        if any(child in changed for child in node.children):
            new = build.with_children(node, [changed.get(child, child) for child in node.children])
        if (new := rewrite(new)) != node:
            changed[node] = new
    return changed.get(root, root)


def _is_combination(node: Node) -> bool:
    return isinstance(node, Star | Power | Mix)


def _steps_before(first: Recursion, steps: int) -> Sequence[Node]:
    """The tuple that so many more steps make into this one. A limit is its own."""
    if isinstance(first, Iterate):
        return build.iterate_each(first.map, first.starts, first.count - steps)
    return [first.sibling(member) for member in range(len(first.starts))]


def pushed_in(root: Node, relabellings: bool) -> Node:
    """What commutes with ★ moved inwards, where posteriors are fewer and further from zero.

    A kernel that only relabels inputs commutes too. Moving it pays if a measure is singular at the zeros.
    """

    def commutes(node: Node) -> bool:
        if isinstance(node, Compose) and relabellings and node.q < tuning.MAX_Q_OF_TENSORS:
            return not node.kernel.symmetric and (node.kernel.matrix.max(axis=1) == 1).all()
        return isinstance(node, Operate) and node.operator.commutes_with_star

    def push(node: Node) -> Node:
        if not commutes(node):
            return node
        (channel,) = node.children
        if isinstance(channel, Recursion):
            channel = build.apply_each(channel.map, _steps_before(channel.sibling(0), 1))[channel.member]
        images: dict[Node, Node] = {}
        for part in walk(channel, _is_combination):
            if _is_combination(part):
                images[part] = build.with_children(part, [images[child] for child in part.children])
            else:
                images[part] = build.with_children(node, [part])
        return images[channel]

    return _rewritten(root, push)


def unrolled(root: Node) -> tuple[Node, list[Node]]:
    """The graph with the last steps of each long recursion written out, and the nodes they start from."""
    changed: dict[Node, Node] = {}
    starts: list[Node] = []

    def is_long(node: Node) -> bool:
        deep = isinstance(node, Iterate) and node.count > tuning.LAST_STEPS
        return not node.free and (deep or isinstance(node, Fix))

    for node in postorder(root, lambda node: node.children[:1] if is_long(node) else node.children):
        if node in changed:
            continue
        if isinstance(node, Recursion) and is_long(node):
            before = _steps_before(node.sibling(0), tuning.LAST_STEPS)
            after = build.iterate_each(changed.get(node.map, node.map), before, tuning.LAST_STEPS)
            changed |= {node.sibling(member): channel for member, channel in enumerate(after)}
            starts += before
        elif any(child in changed for child in node.children):
            changed[node] = build.with_children(node, [changed.get(child, child) for child in node.children])
    return changed.get(root, root), starts


def split_up(root: Node) -> Node:
    """The graph with each reducible system in its parts, where that is exact."""
    if not any(isinstance(node, Recursion) and len(node.starts) > 1 for node in walk(root)):
        return root
    parts = functools.cache(split)

    def rewrite(node: Node) -> Node:
        return parts(node.sibling(0))[node.member] if isinstance(node, Recursion) else node

    found = _rewritten(root, rewrite)
    # A measure that tells the inputs apart was promised an asymmetric channel.
    return found if found.symmetric == root.symmetric else _unfolded(found)


def _unfolded(root: Node) -> Node:
    return build.together([build.unfolded(channel) for channel in build.members(root)])
