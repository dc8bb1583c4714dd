"""What each operation costs, so that effort is counted in operations and never by the clock.

Work is in rough nanoseconds of one core, and memory in bytes. Every coefficient is a budget, set from
timings or from the arrays that are alive at once. No error depends on one.
"""

CALL = 25_000  # the Python around any operation
SWEEP = 100_000  # and around a step of a recursion


def measuring(rows: int, q: int) -> float:
    return rows * (40 + 8 * q)


def drawing_source(rows: int, q: int) -> float:
    return 50 * rows * q


def composing(rows: int, q: int, inputs: int, symmetric: bool) -> float:
    return rows * (90 + q * (10 if symmetric else 20 + inputs // 4))


def joining(entries: int) -> float:
    return 3 * entries


def resampling(rows: int, q: int) -> float:
    return 20 * rows * q


def shuffling(entries: int) -> float:
    return 20 * entries


def operating(entries: int) -> float:
    return 30 * entries


def contracting(rows: int, entries: int) -> float:
    return 3e5 + 90 * rows * entries


def drawing_counts(table: int) -> float:
    return 10 * table


def multiplying(looks: int, rows: int, q: int, tied: bool) -> float:
    return looks * (12 + 1.3 * q + 25 * tied) + 2 * rows * q


def reweighting(rows: int, q: int, symmetric: bool) -> float:
    return rows * (250 + q * (9 if symmetric else 35 + q // 3))


def labelled_moments(rows: int, q: int) -> float:
    return 5e5 + 500 * q**3 + rows * q * (100 + 8 * q + q * q)


def row_entries(q: int) -> int:
    """The floats that a sample holds: its posterior, its weight and its features."""
    return q + 36


def kept_bytes(q: int, populations: int) -> int:
    """For each sample, of populations that outlive a sweep."""
    return 8 * row_entries(q) * populations


def working_bytes(q: int, symmetric: bool, operands: int, digits: float) -> float:
    """For each sample, of what one replica has alive within a sweep, scratch included."""
    return 8 * (q + 40) * ((10 if symmetric else 30) + 2 * operands + digits)
