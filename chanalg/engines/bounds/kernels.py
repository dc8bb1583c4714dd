"""The loops over outputs. A row holds one output's likelihoods W(y|x).

A label is a vector of indices into decreasing `levels`, which run from 1 to 0: it stands for the row whose
ratios to its largest entry are those levels.
"""

import math

import numpy as np

from chanalg.common.compiled import compiled
from chanalg.mathematics.distributions import Array

EPSILON = 2.0**-52  # twice the most that one rounding adds, which leaves room for all terms of second order
LEAST_ENTRY = 1e-150  # of a row, if it is not 0, so that no product of two underflows
LIGHTEST_ROW = 1e-100  # a degradation drops lighter rows, so LEAST_ENTRY is lost in the rounding of the rest

# Budgets of the histogram from which a lattice is chosen; any choice gives true bounds.
_BINS = 400
_SAMPLE = 10_000
_LARGEST_LOG_RATIO = 50.0
_HEAVY_ROW = 16  # times 1/_SAMPLE: a heavier row is always counted
_CLEAR_OF_NOISE = 4  # a budget too: a degradation merges rows that are under this multiple of the noise


@compiled()
def column_sums(rows: Array) -> Array:
    """Each to two roundings, by carrying every addition's exact error (Knuth's two-sum)."""
    sums = np.empty(rows.shape[1])
    for i in range(len(sums)):
        total = lost = 0.0
        for output in range(len(rows)):
            before, entry = total, rows[output, i]
            total += entry
            taken = total - before
            lost += (before - (total - taken)) + (entry - taken)
        sums[i] = total + lost
    return sums


@compiled(inline="always")
def _round_down(rows: Array, output: int, roundings: float) -> None:
    """Lemma 2: make a row at most what it would be without its roundings."""
    for i in range(rows.shape[1]):
        entry = rows[output, i] * (1 - (roundings + 2) * EPSILON)
        rows[output, i] = entry if entry >= LEAST_ENTRY else 0


@compiled(inline="always")
def _flatten(rows: Array, output: int, roundings: float, excess: float) -> None:
    """Lemma 3: raise a row's entries over the true ones, then cut off the top until it weighs less.

    Apart from its roundings, no entry is too small, and their sum is too large by at most `excess`.
    """
    q, total = rows.shape[1], 0.0
    slack = (roundings + q + 2) * EPSILON
    for i in range(q):
        total += rows[output, i]
        if rows[output, i] > 0:
            rows[output, i] = max(rows[output, i] * (1 + slack), LEAST_ENTRY)
    total = total * (1 - slack) - excess
    ceiling = total / q if total > LIGHTEST_ROW else 0.0
    for _ in range(q - 1 if ceiling else 0):
        rest, count = total, q
        for i in range(q):
            if rows[output, i] < ceiling:
                rest -= rows[output, i]
                count -= 1
        ceiling = rest / count
    for i in range(q):
        rows[output, i] = min(rows[output, i], ceiling)


@compiled()
def round_outwards(rows: Array, roundings: float, upgrade: bool) -> None:
    """Move rows that have been through so many roundings to the safe side, in place."""
    for output in range(len(rows)):
        if upgrade:
            _round_down(rows, output, roundings)
        else:
            _flatten(rows, output, roundings, 0.0)


@compiled()
def deposit(rows: Array, levels: Array, symmetric: bool, split: bool) -> tuple[Array, Array]:
    """The labels that the rows reach, and the summed row of each, rounded outwards (Lemma 4).

    A row lies in a simplex of q labels: round every ratio up, then move the entries down a level one at a
    time, the nearest first. With `split` it is shared among them so that the parts sum to it, which upgrades.
    Otherwise it goes whole to the nearest, which degrades.
    """
    count, q = rows.shape
    side = len(levels)
    cells = side ** (q - 1) * (1 if symmetric else q)
    slots = np.zeros(cells, np.int32)  # one more than the label's place in the output
    labels = np.empty((min(cells, count * q), q), np.int32)
    sums, terms = np.empty(labels.shape), np.empty(len(labels), np.int32)
    row, fraction, label, order = np.empty(q), np.empty(q), np.zeros(q, np.int32), np.empty(q, np.int64)
    above = np.zeros(q, np.int64)
    used = 0
    for output in range(count):
        top = 0.0
        for i in range(q):
            entry, j = rows[output, i], i
            while symmetric and j and row[j - 1] < entry:
                row[j] = row[j - 1]
                j -= 1
            row[j] = entry
            top = max(top, entry)
        if top == 0:
            continue
        total = 0.0
        for i in range(q):
            ratio, low = row[i] / top, above[i]
            if not levels[low] >= ratio > levels[low + 1]:  # neighbouring rows mostly share their levels
                low, high = 0, side - 1
                while high - low > 1:
                    middle = (low + high) // 2
                    low, high = (middle, high) if levels[middle] >= ratio else (low, middle)
            above[i] = label[i] = low
            fraction[i] = (levels[low] - ratio) / (levels[low] - levels[low + 1])
            fraction[i] = min(fraction[i] * (1 + 4 * EPSILON), 1)  # so the parts never exceed the row
            if ratio == 0:
                label[i], fraction[i] = side - 1, 0
            elif low == side - 2 and not split:  # the level 0 is kept for true zeros
                fraction[i] = 0
            total += fraction[i]
            j = i
            while j and fraction[order[j - 1]] <= fraction[i]:
                order[j] = order[j - 1]
                j -= 1
            order[j] = i

        nearest, least, change = 0, 0.0, 0.0
        for j in range(1, 0 if split else q):  # the change in the variance of the residuals
            change += 1 - 2 * fraction[order[j - 1]] + (2 * (total - j) + 1) / q
            if change < least:
                nearest, least = j, change

        for j in range(q):
            if j:
                label[order[j - 1]] += 1
            share = (fraction[order[j - 1]] if j else 1) - fraction[order[j]]
            if (share == 0) if split else (j != nearest):
                continue
            first = 0
            while label[first]:
                first += 1
            cell = first
            for i in range(q):
                if i != first:
                    cell = cell * side + label[i]
            if not slots[cell]:
                for i in range(q):
                    labels[used, i], sums[used, i] = label[i], 0
                terms[used] = 0
                used += 1
                slots[cell] = used
            place = slots[cell] - 1
            terms[place] += 1
            if split:
                sums[place, 0] += top * share
            else:
                for i in range(q):
                    sums[place, i] += row[i]

    for place in range(used):
        if split:
            weight = sums[place, 0]
            for i in range(q):
                sums[place, i] = weight * levels[labels[place, i]]
            _round_down(sums, place, terms[place] + 3.0)
        elif symmetric:
            _flatten(sums, place, float(terms[place]), 0.0)
    return labels[:used], sums[:used]


@compiled()
def log_ratios(rows: Array) -> tuple[Array, Array, float]:
    """Histograms of x = log(W(y|i)/W(y|j)) where it is finite, by the size of x.

    Gives the mass W(y|i) in [i, j, x < 0, bin], each bin's sum of (W(y|i) + W(y|j))·x², and the largest |x|.
    """
    count, q = rows.shape
    masses, squares, logs = np.zeros((q, q, 2, _BINS)), np.zeros(_BINS), np.empty(q)
    stride, widest = count // _SAMPLE + 1, 1.0
    for output in range(count):
        top, least = 0.0, math.inf
        for i in range(q):
            if rows[output, i] > 0:
                top, least = max(top, rows[output, i]), min(least, rows[output, i])
        copies = 1 if top * _SAMPLE > _HEAVY_ROW or top > widest * least else stride
        widest = max(widest, top / least)
        for i in range(q if output % copies == 0 else 0):
            logs[i] = math.log(rows[output, i]) if rows[output, i] > 0 else 0
            for j in range(i):
                if rows[output, i] > 0 and rows[output, j] > 0:
                    size, negative = min(abs(logs[i] - logs[j]), _LARGEST_LOG_RATIO), int(logs[i] < logs[j])
                    place = int((_BINS - 1) * math.sqrt(math.sqrt(size / _LARGEST_LOG_RATIO)))
                    masses[i, j, negative, place] += copies * rows[output, i]
                    masses[j, i, 1 - negative, place] += copies * rows[output, j]
                    squares[place] += copies * (rows[output, i] + rows[output, j]) * size * size
    return masses, squares, math.log(widest)


@compiled()
def scatter(
    labels: Array, rows: Array, orders: Array, cap: int, period: int, tilt: float, chart: Array
) -> Array:
    """Add to the flattened chart of orders[·, 0], sharing each row equally among the orders of its entries.

    Gives the law of each axis on −cap … cap, which has not been wrapped around.
    """
    count, q = rows.shape
    marginals, most = np.zeros((q - 1, 2 * cap + 1)), (q - 1) * cap if tilt else 0
    tilts = np.exp(tilt * np.arange(-most, most + 1))
    for output in range(count):
        for order in range(len(orders)):
            known = orders[order, 0]
            if labels[output, known] <= cap:
                mass, cell, steps = rows[output, known] / len(orders), 0, 0
                for axis in range(q - 1):
                    label = labels[output, orders[order, axis + 1]]
                    step = period if label > cap else label - labels[output, known]
                    cell = cell * (period + 1) + (step + period if step < 0 else step)
                    if label <= cap:
                        marginals[axis, step + cap] += mass
                        steps += step
                chart[cell] += mass * tilts[most + steps] if tilt else mass
    return marginals


@compiled()
def gather(
    charts: Array, levels: Array, period: int, tilt: float, symmetric: bool, split: bool, noise: Array
) -> Array:
    """The row of every label that stands clear of noise[k], the error of an entry with k likelihoods of 0.

    charts[x] is the flattened law, given the input x, of label − label[x] modulo `period` on the other q − 1
    axes; the index `period` is the level 0. A symmetric channel has only charts[0]. With `split`, a label's
    row is a multiple of its levels; otherwise each likelihood is read from its own chart. The noise is taken
    off the first kind, whose own roundings are left to the caller, and the second is flattened (Lemma 3).
    """
    q, side = len(noise), len(levels)
    room = q * side ** (q - 1)
    if symmetric:
        room = 1
        for i in range(1, q):
            room = room * (side + i - 1) // i
    rows, label, others = np.empty((room, q)), np.zeros(q, np.int64), np.zeros(q - 1, np.int64)
    used = 0
    for first in range(len(charts)):
        for i in range(q - 1):  # a label is listed under the first of its largest entries
            others[i] = i < first
        while True:
            orbit, run = 1.0, 1  # an orbit's summed likelihoods are those of one label times its size
            zeros = 0
            for i in range(q):
                label[i] = 0 if i == first else others[i - (i > first)]
                zeros += label[i] == side - 1
                if symmetric and i:
                    run = run + 1 if label[i] == label[i - 1] else 1
                    orbit *= (i + 1) / run
            top, floor = 0.0, noise[zeros]
            for x in range(q):
                rows[used, x] = 0
                if x == first or not (split or label[x] == side - 1):
                    cell = 0
                    for i in range(q):
                        if i != x:
                            step = period if label[i] == side - 1 else label[i] - label[x]
                            cell = cell * (period + 1) + (step + period if step < 0 else step)
                    mass = charts[0 if symmetric else x, cell]
                    rows[used, x] = orbit * (max(mass, 0) + floor)
                    top = max(top, mass)
            if split:
                steps = 0
                for x in range(q):
                    steps += label[x] if label[x] < side - 1 else 0
                scale = orbit * (top - floor) * (math.exp(-tilt * steps) if tilt else 1)
                for x in range(q):
                    rows[used, x] = scale * levels[label[x]]
            if top > (floor if split else _CLEAR_OF_NOISE * floor):
                if symmetric and not split:
                    _flatten(rows, used, 2.0 * q + 2, 2 * q * orbit * floor)
                used += 1

            axis = q - 2
            while axis >= 0 and others[axis] == side - 1:
                axis -= 1
            if axis < 0:
                break
            others[axis] += 1
            for i in range(axis + 1, q - 1):
                others[i] = others[axis] if symmetric else int(i < first)
    return rows[:used]


@compiled()
def polynomial(points: Array, powers: Array, coefficients: Array) -> None:
    """Replace each point by the polynomial's value there, by Horner's rule. The powers rise."""
    for place in range(len(points)):
        value = 0j
        for term in range(len(powers) - 1, -1, -1):
            value += coefficients[term]
            square, gap = points[place], powers[term] - (powers[term - 1] if term else 0)
            while gap:
                if gap & 1:
                    value *= square
                gap >>= 1
                if gap:
                    square *= square
        points[place] = value


@compiled()
def rings(points: Array, width: float, count: int) -> Array:
    """How many of the complex points lie in each ring around 0. The last ring takes all that are further."""
    found = np.zeros(count)
    for point in points:
        ring = math.sqrt(point.real**2 + point.imag**2) / width
        found[int(ring) if ring < count else count - 1] += 1
    return found
