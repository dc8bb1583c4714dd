"""The loops over outputs. A row holds one output's likelihoods W(y|x).

A label is a vector of indices into decreasing `levels`, which run from 1 to 0: it stands for the row whose
ratios to its largest entry are those levels.
"""

import math

import numpy as np

from chanalg.common.compiled import compiled
from chanalg.mathematics.distributions import Array

# Budgets of the histogram from which a lattice is chosen; any choice gives true bounds.
_BINS = 400
_SAMPLE = 10_000
_LARGEST_LOG_RATIO = 50.0
_HEAVY_ROW = 16  # times 1/_SAMPLE: a heavier row is always counted
_CLEAR_OF_NOISE = 16  # a budget too: a degradation merges rows that are under this multiple of the noise


@compiled()
def deposit(rows: Array, levels: Array, symmetric: bool, split: bool) -> tuple[Array, Array]:
    """The labels that the rows reach, and the summed row of each.

    A row lies in a simplex of q labels: round every ratio up, then move the entries down a level one at a
    time, the nearest first. With `split` it is shared among them so that the parts sum to it, which upgrades.
    Otherwise it goes whole to the nearest, which degrades.
    """
    count, q = rows.shape
    side = len(levels)
    cells = side ** (q - 1) * (1 if symmetric else q)
    slots = np.zeros(cells, np.int32)  # one more than the label's place in the output
    labels = np.empty((min(cells, count * q), q), np.int32)
    sums = np.empty(labels.shape)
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
                used += 1
                slots[cell] = used
            for i in range(q):
                sums[slots[cell] - 1, i] += top * share * levels[label[i]] if split else row[i]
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
    marginals = np.zeros((q - 1, 2 * cap + 1))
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
                chart[cell] += mass * math.exp(tilt * steps) if tilt else mass
    return marginals


@compiled()
def gather(
    charts: Array, q: int, levels: Array, period: int, tilt: float, symmetric: bool, split: bool, floor: float
) -> Array:
    """The row of every label that carries more than `floor`, the rounding noise of a chart's entry.

    charts[x] is the flattened law, given the input x, of label − label[x] modulo `period` on the other q − 1
    axes; the index `period` is the level 0. A symmetric channel has only charts[0]. With `split`, a label's
    row is a multiple of its levels; otherwise each likelihood is read from its own chart.
    """
    side = len(levels)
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
            for i in range(q):
                label[i] = 0 if i == first else others[i - (i > first)]
                if symmetric and i:
                    run = run + 1 if label[i] == label[i - 1] else 1
                    orbit *= (i + 1) / run
            top = 0.0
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
