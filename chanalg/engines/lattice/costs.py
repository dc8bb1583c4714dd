"""What the transform and the inversion cost, known before anything is allocated."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.faces import view_count
from chanalg.engines.lattice.interpolation import interpolation_degree, rounded_span
from chanalg.engines.lattice.resolution import Resolution


class Cost(NamedTuple):
    """`work` counts a matrix product's multiplications, about 1e10 to the second. `memory` is in bytes."""

    work: float
    memory: float


def total(costs: Iterable[Cost]) -> Cost:
    """Work adds up, and temporaries do not."""
    works, memories = zip(*costs, strict=True)
    return Cost(sum(works), max(memories))


def chain(resolution: Resolution, symmetric: bool, views: int, terms: Sequence[int]) -> Cost:
    """Between the frequencies of the faces of one size and a tensor with these axes."""
    size = len(terms) + 1
    length, work, largest = 2 * resolution.reach(size) / size + 2, 0.0, float(math.prod(terms))
    for level, count in enumerate(terms):
        orderings = math.factorial(level) if symmetric else 1
        tuples = length**level / orderings * tuning.BALL_SHARE ** (level * (level - 1))
        entries = (size // 2 + 1) * length * tuples * math.prod(terms[level + 1 :])
        work += entries * (4 * count + tuning.MOVE_PRICE)
        largest = max(largest, entries, size * length * count / views)
    return Cost(views * work, tuning.ENTRY_BYTES * views * largest)


def few_rows(size: int, views: int) -> int:
    """How many rows are best taken together, when each has terms of its own."""
    return max(1, min(tuning.FEW_ROWS, round(tuning.FEW_ROWS_TENSOR ** (1 / (size - 1)))) // views)


def cheapest(
    resolution: Resolution, symmetric: bool, views: int, terms: Sequence[int], rows: float
) -> tuple[Cost, bool]:
    """The transform on the faces of one size, and whether it takes the rows a few at a time."""
    few = few_rows(len(terms) + 1, views)
    work, memory = chain(resolution, symmetric, views, terms)
    whole = Cost(work + views * rows * math.prod(terms), memory)
    if rows <= few:
        return whole, False
    exact = [min(count, few * views + 1) for count in terms]
    work, memory = chain(resolution, symmetric, views, exact)
    each_batch = work + views * few * math.prod(exact) + tuning.CALL_PRICE
    return min((whole, False), (Cost(rows / few * each_batch, memory), True))


def transform(
    resolution: Resolution, q: int, symmetric: bool, points: int, spans: tuple[float, float], distinct: float
) -> Cost:
    """For at most `distinct` log-ratios. A posterior's least spreads over spans[0], the rest spans[1]."""
    costs = []
    for size in range(2, q + 1):
        degrees = (interpolation_degree(resolution, size, rounded_span(span)) for span in spans)
        first, others = (int(min(degree + 2, distinct + 1)) for degree in degrees)
        views = view_count(q, size, symmetric)
        rows = points * math.comb(q, size) / views
        (work, memory), _ = cheapest(resolution, symmetric, views, [first] + [others] * (size - 2), rows)
        costs.append(Cost(work + tuning.BASIS_PRICE * views * rows * first, memory))
    count = resolution.frequency_count(q, symmetric)
    return total([*costs, Cost(tuning.FREQUENCY_PRICE * count, tuning.FREQUENCY_BYTES * count)])


def inversion(resolution: Resolution, q: int, symmetric: bool, nodes: int) -> Cost:
    """For this many nodes on an axis."""
    sizes = range(2, q + 1)
    return total(chain(resolution, symmetric, view_count(q, s, symmetric), [nodes] * (s - 1)) for s in sizes)
