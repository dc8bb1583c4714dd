"""The names that build recursions."""

from chanalg.api import ArgumentError, Evaluator, Macro, Node, Query, Table, build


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
    size = len(build.as_map(f).variables)
    members = [evaluator.iterates(f, start, depths, member) for member in range(size)]
    rows = [
        {"depth": depth} | ({"member": member} if size > 1 else {}) | reports[index]
        for index, depth in enumerate(depths)
        for member, reports in enumerate(members)
    ]
    # A cell is empty where a measure is undecided, or means nothing for that member.
    columns = tuple(dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row))
    cells = tuple(tuple(map(row.get, columns)) for row in rows)
    return Table("Measures against depth", columns, cells, f.q, evaluator.prior_notes)
