"""The names that build recursions."""

from typing import Any

from chanalg.api import ArgumentError, Channel, Evaluator, Macro, Node, Query, Table, build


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
    if len(build.as_map(f).variables) > 1:
        return _members_against_depth(evaluator, f, start, depths)
    found = evaluator.iterates(f, start, depths)
    rows = [{"depth": depth, **measures} for depth, measures in zip(depths, found, strict=True)]
    return _against_depth(evaluator, f, rows)


def _members_against_depth(evaluator: Evaluator, f: Node, start: Node, depths: list[int]) -> Table:
    rows = []
    for depth in depths:
        for member, channel in enumerate(build.members(build.iterate(f, start, depth))):
            report = evaluator.evaluate(channel)
            assert isinstance(report, Channel)
            rows.append({"depth": depth, "member": member, **report.measures})
    return _against_depth(evaluator, f, rows)


def _against_depth(evaluator: Evaluator, f: Node, rows: list[dict[str, Any]]) -> Table:
    columns = tuple(dict.fromkeys(name for row in rows for name in row))
    return Table(
        "Measures against depth",
        columns,
        tuple(tuple(map(row.get, columns)) for row in rows),
        f.q,
        evaluator.prior_notes,
    )
