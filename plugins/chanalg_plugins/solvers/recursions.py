"""The names that build recursions."""

from chanalg.api import ArgumentError, Evaluator, Law, Macro, Node, Query, Real, Table, build
from chanalg_plugins.channels import potts


@Macro.define("BP(λ: number, offspring: law, survey: channel = Trivial, M: channel = M) -> map")
def belief_propagation(q: int, strength: Real, offspring: Law, survey: Node, channel: Node) -> Node:
    """The belief-propagation map of the Potts model: (M ∘ Potts(λ))^★offspring ★ survey."""
    return build.star(build.power(build.compose(channel, build.call(potts, q, strength)), offspring), survey)


@Macro.define("fix(f: map, start: channel = Id) -> channel")
def fix(q: int, f: Node, start: Node) -> Node:
    """The limit of start, f(start), f(f(start)), …"""
    return build.fix(f, start)


@Macro.define("iterate(f: map, n: integer, start: channel = Id) -> channel")
def iterate(q: int, f: Node, count: int, start: Node) -> Node:
    """The map f applied n times to start."""
    if count < 0:
        raise ArgumentError(f"the number of steps must be 0 or more, not {count}", 1)
    return build.iterate(f, start, count)


@Query.define("trajectory(f: map, n: integer, start: channel = Id) -> table")
def trajectory(evaluator: Evaluator, q: int, f: Node, count: int, start: Node) -> Table:
    """The measures of iterate(f, depth, start) at each depth up to n; past n = 100, at 101 even depths."""
    iterate.function(q, f, count, start)  # checks the arguments
    depths = sorted({count * share // 100 for share in range(101)})
    found = evaluator.iterates(f, start, depths)
    rows = tuple((depth, *measures.values()) for depth, measures in zip(depths, found, strict=True))
    return Table("Measures against depth", ("depth", *found[0]), rows, f.q)
