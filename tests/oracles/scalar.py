"""Limits and turning points of increasing maps of one number, in floats or in precise numbers."""

BISECTIONS = 140  # 12 find the exponent of a root above 1e-1000, and the rest give 38 digits
SECTIONS = 70  # each keeps two thirds: the place to 1e-12, and so a smooth minimum to 1e-24


def lowest(function, one, other):
    """Where a function with one minimum between two points is least."""
    for _ in range(SECTIONS):
        third = (other - one) / 3
        if function(one + third) < function(other - third):
            other -= third
        else:
            one += third
    return (one + other) / 2


def last_positive(function, inside, outside):
    """The root between two positive points, if the function is positive only on the side of `inside`."""
    for _ in range(BISECTIONS):
        middle = inside**0.5 * outside**0.5
        if middle in (inside, outside):
            break
        inside, outside = (middle, outside) if function(middle) > 0 else (inside, middle)
    return outside


def limit(step, start, grid):
    """The limit of x ↦ step(x), which is the first fixed point in the direction of the first step.

    The rising, positive `grid` must show each dip of the drift. A limit beyond it is returned as its end.
    """
    if step(start) == start:
        return start
    direction = 1 if step(start) > start else -1

    def drift(x):
        return direction * (step(x) - x) / x

    ahead = [x for x in grid[::direction] if direction * (x - start) > 0]
    points = [start, *ahead] if start else ahead
    drifts = []
    for index, point in enumerate(points):
        drifts.append(drift(point))
        if drifts[-1] <= 0:
            return last_positive(drift, points[max(index - 1, 0)], point)
        # Beside a fold, two fixed points may hide between grid points.
        if index >= 1 and drifts[-2] < drifts[-1] and (index == 1 or drifts[-2] < drifts[-3]):
            before = points[max(index - 2, 0)]
            if drift(dip := lowest(drift, before, point)) <= 0:
                return last_positive(drift, before, dip)
    return points[-1]
