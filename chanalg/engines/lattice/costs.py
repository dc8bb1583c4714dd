"""What the transform and the inversion cost, known before anything is allocated."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.chamber import by_orbits
from chanalg.engines.lattice.faces import view_count
from chanalg.engines.lattice.interpolation import interpolation_degree, rounded_span
from chanalg.engines.lattice.multisets import multiset_count
from chanalg.engines.lattice.nodes import axis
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


def orbit_chain(resolution: Resolution, q: int, terms: int) -> Cost:
    """Between the frequencies of all the faces and a symmetric tensor of so many terms."""
    work = 0.0
    for size, lattice in resolution.lattices(q):
        cosets, count = size // 2 + 1, lattice.face_count(size, True)
        for level in range(size):
            prefixes = cosets * (count / cosets) ** (level / (size - 1))
            work += prefixes * terms * multiset_count(terms, size - level - 1) * tuning.ORBIT_PRICE
    return Cost(work + tuning.CALL_PRICE, tuning.MULTISET_BYTES * multiset_count(terms, q))


def on_orbits(resolution: Resolution, q: int, terms: int, rows: float) -> tuple[Cost, bool]:
    """The transform through a symmetric tensor, and whether it takes the rows one at a time."""
    left, right = multiset_count(terms, (q - 1) // 2), multiset_count(terms, q // 2)
    work, memory = orbit_chain(resolution, q, terms)
    work += left * right * (rows / 2 + tuning.MOVE_PRICE) + rows * (left + right) * tuning.MOVE_PRICE / 2
    whole = Cost(work, memory + 8 * (rows * (left + right) + 2 * left * right))
    work, memory = orbit_chain(resolution, q, q)
    return min((whole, False), (Cost(rows * work, memory), True)) if terms > q else (whole, False)


def transform(
    resolution: Resolution, q: int, symmetric: bool, points: int, spans: tuple[float, float], distinct: float
) -> Cost:
    """For at most `distinct` log-ratios. A posterior's least spreads over spans[0], the rest spans[1]."""
    costs = []
    for size, lattice in resolution.lattices(q):
        degrees = (interpolation_degree(lattice, size, rounded_span(span)) for span in spans)
        first, others = (int(min(degree + 2, distinct + 1)) for degree in degrees)
        views = view_count(q, size, symmetric)
        rows = points * math.comb(q, size) / views
        (work, memory), _ = cheapest(lattice, symmetric, views, [first] + [others] * (size - 2), rows)
        costs.append(Cost(work + tuning.BASIS_PRICE * views * rows * first, memory))
    if by_orbits(q, symmetric):
        in_tensor = on_orbits(resolution, q, first, points)[0]
        costs = [in_tensor if q > tuning.MAX_Q_OF_TENSORS else min(in_tensor, total(costs))]
    count = resolution.frequency_count(q, symmetric)
    return total([*costs, Cost(tuning.FREQUENCY_PRICE * count, tuning.FREQUENCY_BYTES * count)])


def inversion(resolution: Resolution, q: int, symmetric: bool, nodes: int) -> Cost:
    """For this many nodes on an axis."""
    if by_orbits(q, symmetric):
        return orbit_chain(resolution, q, nodes + 1)
    return total(
        chain(lattice, symmetric, view_count(q, size, symmetric), [nodes] * (size - 1))
        for size, lattice in resolution.lattices(q)
    )


def reading(resolution: Resolution, q: int, symmetric: bool) -> Cost:
    """Of a run's measures. They are read on the finest nodes, whose own transform takes a quadrature."""
    finest = axis(resolution, 0).size
    quadrature = resolution.reach(2) * (finest + resolution.band)
    quadrature *= 1 + resolution.band / tuning.QUADRATURE_BAND
    if by_orbits(q, symmetric):
        entries = multiset_count(finest, q - 1)
        rank, node_price, copies = min(finest, tuning.USUAL_RANK), tuning.ORBIT_NODE_PRICE, q / 2
    else:
        entries, rank, node_price, copies = finest ** (q - 1), finest, tuning.NODE_PRICE, q
    work, memory = inversion(resolution, q, symmetric, 3 if resolution.sharpness else rank)
    work = tuning.READINGS * work + tuning.NODE_PRICE * quadrature + node_price * entries
    return Cost(work, max(memory, tuning.NODE_BYTES * copies * entries))
