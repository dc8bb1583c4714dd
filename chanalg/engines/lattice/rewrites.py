"""Exact rewrites that suit the lattice."""

from __future__ import annotations

from collections.abc import Callable

from chanalg.graph import build
from chanalg.graph.node import Node, walk

LAST_STEPS = 24
_COMBINATIONS = ("star", "power", "mix")


def _rewritten(
    root: Node, chosen: Callable[[Node], bool], rewrite: Callable[[Node], Node], enter: bool
) -> Node:
    """The graph with each chosen node rewritten: inner ones first if `enter`, else only the outermost."""
    changed: dict[Node, Node] = {}
    for node in walk(root, lambda node: enter or not chosen(node)):
        new = node
        if any(child in changed for child in node.children) and (enter or not chosen(node)):
            new = build.rebuild(node, [changed.get(a, a) if isinstance(a, Node) else a for a in node.args])
        if chosen(new):
            new = rewrite(new)
        if new is not node:
            changed[node] = new
    return changed.get(root, root)


def pushed_in(root: Node, relabellings: bool) -> Node:
    """What commutes with ★ moved inwards, where posteriors are fewer and further from zero.

    A kernel that only relabels inputs commutes too. Moving it pays if a measure is singular at the zeros.
    """

    def commutes(node: Node) -> bool:
        if node.op == "compose" and relabellings and node.q < 5:
            return not node.args[1].symmetric and (node.args[1].matrix.max(axis=1) == 1).all()
        return node.op == "operate" and node.data.commutes_with_star

    def push(node: Node) -> Node:
        channel, *arguments = node.args
        if channel.op in ("fix", "iterate"):
            f, start, *count = channel.args
            channel = build.apply(f, build.iterate(f, start, count[0] - 1) if count else channel)
        images: dict[Node, Node] = {}
        for part in walk(channel, lambda part: part.op in _COMBINATIONS):
            if part.op in _COMBINATIONS:
                images[part] = build.rebuild(
                    part, [images[a] if isinstance(a, Node) else a for a in part.args]
                )
            else:
                images[part] = build.rebuild(node, [part, *arguments])
        return images[channel]

    return _rewritten(root, commutes, push, enter=True)


def unrolled(root: Node) -> tuple[Node, list[Node]]:
    """The graph with the last steps of each long recursion written out, and the nodes they start from."""
    seeds = []

    def long(node: Node) -> bool:
        return not node.free and (node.op == "fix" or (node.op == "iterate" and node.args[2] > LAST_STEPS))

    def unroll(node: Node) -> Node:
        f, start, *count = node.args
        seeds.append(build.iterate(f, start, count[0] - LAST_STEPS) if count else node)
        return build.iterate(f, seeds[-1], LAST_STEPS)

    return _rewritten(root, long, unroll, enter=False), seeds
