"""Exact rewrites that suit the lattice."""

from __future__ import annotations

from collections.abc import Callable

from chanalg.engines.lattice import tuning
from chanalg.graph import build
from chanalg.graph.node import Compose, Fix, Iterate, Mix, Node, Operate, Power, Recursion, Star, walk


def _rewritten(
    root: Node, chosen: Callable[[Node], bool], rewrite: Callable[[Node], Node], enter: bool
) -> Node:
    """The graph with each chosen node rewritten: inner ones first if `enter`, else only the outermost."""
    changed: dict[Node, Node] = {}
    for node in walk(root, lambda node: enter or not chosen(node)):
        new = node
        if any(child in changed for child in node.children) and (enter or not chosen(node)):
            new = build.with_children(node, [changed.get(child, child) for child in node.children])
        if chosen(new):
            new = rewrite(new)
        if new is not node:
            changed[node] = new
    return changed.get(root, root)


def _is_combination(node: Node) -> bool:
    return isinstance(node, Star | Power | Mix)


def _steps_before(node: Recursion, steps: int) -> Node:
    """The channel that so many more steps make into this one. A limit is its own."""
    return build.iterate(node.map, node.start, node.count - steps) if isinstance(node, Iterate) else node


def pushed_in(root: Node, relabellings: bool) -> Node:
    """What commutes with ★ moved inwards, where posteriors are fewer and further from zero.

    A kernel that only relabels inputs commutes too. Moving it pays if a measure is singular at the zeros.
    """

    def commutes(node: Node) -> bool:
        if isinstance(node, Compose) and relabellings and node.q < tuning.MAX_Q:
            return not node.kernel.symmetric and (node.kernel.matrix.max(axis=1) == 1).all()
        return isinstance(node, Operate) and node.operator.commutes_with_star

    def push(node: Node) -> Node:
        (channel,) = node.children
        if isinstance(channel, Recursion):
            channel = build.apply(channel.map, _steps_before(channel, 1))
        images: dict[Node, Node] = {}
        for part in walk(channel, _is_combination):
            if _is_combination(part):
                images[part] = build.with_children(part, [images[child] for child in part.children])
            else:
                images[part] = build.with_children(node, [part])
        return images[channel]

    return _rewritten(root, commutes, push, enter=True)


def unrolled(root: Node) -> tuple[Node, list[Node]]:
    """The graph with the last steps of each long recursion written out, and the nodes they start from."""
    starts = []

    def is_long(node: Node) -> bool:
        deep = isinstance(node, Iterate) and node.count > tuning.LAST_STEPS
        return not node.free and (deep or isinstance(node, Fix))

    def unroll(node: Node) -> Node:
        assert isinstance(node, Recursion)
        starts.append(_steps_before(node, tuning.LAST_STEPS))
        return build.iterate(node.map, starts[-1], tuning.LAST_STEPS)

    return _rewritten(root, is_long, unroll, enter=False), starts
