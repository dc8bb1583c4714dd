"""One polarisation step on binary symmetric channels with few outputs, compiled.

A channel is an array of *outputs* (wrong, right): the chances that an output occurs and its best guess is
wrong, or right. Their ratio r lies in [0, 1]. A *cell* is a run of outputs with r between `low` and `high`.
To merge a cell into one output degrades the channel. To split it between two ratios around it upgrades it.

Each result is the exact one for masses that are off by a counted number of roundings, since nothing is
subtracted but in a split, which keeps both of its sums.
"""

import math

import numpy as np

from chanalg.api import Array
from chanalg.api.engines import compiled

WRONG, RIGHT, LOW, HIGH, COUNT = range(5)  # the columns of an array of cells
LEAST_MASS = 1e-300  # a smaller one is dropped, so that no relative error comes from underflow
ROUNDINGS = 16  # of a product, a ratio, a split and a measure, beside those of the sums

# Outputs are first gathered in bins, whose width is even up to −log₂ r = 2 and then doubles as that does. The
# bits of a float are a piecewise linear logarithm, so they give the bin at no cost.
_ONE = int(np.float64(1).view(np.int64))
_EVEN_DEPTH = 2 * 2.0**52
_EVEN_DEPTH_BITS = int(np.float64(_EVEN_DEPTH).view(np.int64))
_DOUBLINGS = 10  # from there to r = 0
_LEAST_LOSS = 1e-15  # of Z: what rounding makes of a loss of 0


@compiled()
def _products(channel: Array, star: bool, wrong: Array, right: Array) -> int:
    """Write the outputs of channel ★ channel, or else of channel ⊞ channel, and give their number."""
    wrongs, rights, made = channel[:, WRONG].copy(), channel[:, RIGHT].copy(), 0
    for i in range(len(channel)):
        ones, others = wrong[made:], right[made:]
        for j in range(i + 1):
            orders = 1.0 if i == j else 2.0
            a, b = orders * wrongs[i], orders * rights[i]
            if star:
                ones[j], others[j] = a * wrongs[j], b * rights[j]
                ones[i + 1 + j], others[i + 1 + j] = a * rights[j], b * wrongs[j]
            else:
                ones[j], others[j] = a * rights[j] + b * wrongs[j], a * wrongs[j] + b * rights[j]
        made += (i + 1) * (2 if star else 1)
    for k in range(made):
        less, right[k] = min(wrong[k], right[k]), max(wrong[k], right[k])
        wrong[k] = less if less >= LEAST_MASS else 0.0
    return made


@compiled()
def _gathered(wrong: Array, right: Array, fineness: int, room: Array, cells: Array) -> Array:
    """The bins that hold outputs, by rising ratio. A doubling of the depth has `fineness` of them."""
    ratios, depths = room[0, : len(wrong)], room[1, : len(wrong)]
    ratio_bits, depth_bits = ratios.view(np.int64), depths.view(np.int64)
    for k in range(len(wrong)):
        ratios[k] = wrong[k] / max(right[k], LEAST_MASS)
    for k in range(len(wrong)):
        depths[k] = _EVEN_DEPTH + (_ONE - ratio_bits[k])
    for place in range(len(cells)):
        cells[place, WRONG] = cells[place, RIGHT] = cells[place, HIGH] = cells[place, COUNT] = 0.0
        cells[place, LOW] = 1.0
    for k in range(len(wrong)):
        cell = cells[
            np.uint64(len(cells) - 1 - (((depth_bits[k] - _EVEN_DEPTH_BITS) >> 20) * fineness >> 32))
        ]
        cell[WRONG] += wrong[k]
        cell[RIGHT] += right[k]
        cell[LOW] = min(cell[LOW], ratios[k])
        cell[HIGH] = max(cell[HIGH], ratios[k])
        cell[COUNT] += 1
    used = 0
    for place in range(len(cells)):
        if cells[place, RIGHT] > 0:
            for column in range(cells.shape[1]):
                cells[used, column] = cells[place, column]
            used += 1
    return cells[:used]


@compiled()
def _put(outputs: Array, place: int, wrong: float, right: float) -> int:
    outputs[place, WRONG], outputs[place, RIGHT] = wrong if wrong >= LEAST_MASS else 0.0, right
    return place + (right > 0)


@compiled()
def _merged(cells: Array, shares: Array, allowed: float, outputs: Array) -> int:
    """Merge each longest run of cells that adds no more than `allowed` to Z."""
    made, wrong, right, share = 0, cells[0, WRONG], cells[0, RIGHT], shares[0]
    for k in range(1, len(cells)):
        if 2 * math.sqrt(wrong + cells[k, WRONG]) * math.sqrt(right + cells[k, RIGHT]) > (
            share + shares[k] + allowed
        ):
            made = _put(outputs, made, wrong, right)
            wrong = right = share = 0.0
        wrong, right, share = wrong + cells[k, WRONG], right + cells[k, RIGHT], share + shares[k]
    return _put(outputs, made, wrong, right)


@compiled()
def _split(cells: Array, shares: Array, allowed: float, outputs: Array) -> int:
    """Split each longest run of cells that takes no more than `allowed` from Z.

    A run is split between its own least ratio and the next run's, so that they share an output. A cell for
    which that loses too much is split between its own ends.
    """
    made, first, carried = 0, 0, 0.0
    while first < len(cells):
        low, root = cells[first, LOW], math.sqrt(cells[first, LOW])
        end, high, is_shared = first + 1, cells[first, HIGH], False
        wrong, right = cells[first, WRONG], cells[first, RIGHT]
        more_wrong = more_right = share = 0.0
        for k in range(first, len(cells)):
            more_wrong, more_right = more_wrong + cells[k, WRONG], more_right + cells[k, RIGHT]
            share += shares[k]
            ratio = cells[k + 1, LOW] if k + 1 < len(cells) else cells[k, HIGH]
            far_root = math.sqrt(ratio)
            if 2 * (more_wrong / (root + far_root) + more_right * root * (far_root / (root + far_root))) < (
                share - allowed
            ):
                break
            end, high, is_shared, wrong, right = k + 1, ratio, k + 1 < len(cells), more_wrong, more_right
        moved = min(max((wrong - low * right) / (high - low), 0.0), right) if high > low else 0.0
        stays = carried + (right - moved)
        made = _put(outputs, made, low * stays, stays)
        if not is_shared:
            made = _put(outputs, made, high * moved, moved)
        first, carried = end, moved if is_shared else 0.0
    return made


@compiled()
def coarsen(cells: Array, size: int, upgrade: bool, outputs: Array) -> int:
    """Write about `size` outputs for these cells, and at most twice as many as the cells. Give their number.

    Each output loses the same, which is the best way to spend them. The loss goes as −Z·log Z, so that a tiny
    Z keeps its relative accuracy, and so does a tiny 1 − Z.
    """
    shares, z = np.empty(len(cells)), 0.0
    for k in range(len(cells)):
        shares[k] = 2 * math.sqrt(cells[k, WRONG]) * math.sqrt(cells[k, RIGHT])
        z += shares[k]
    allowed = z * (abs(math.log(max(z, LEAST_MASS))) / size**3 + _LEAST_LOSS)
    return _split(cells, shares, allowed, outputs) if upgrade else _merged(cells, shares, allowed, outputs)


@compiled()
def _step(
    parents: Array, ends: Array, size: int, upgrade: bool, room: Array, bins: Array, made: Array
) -> tuple[Array, Array]:
    bounds, roundings = np.zeros(2 * len(ends) - 1, np.int64), np.zeros(2 * len(ends) - 2)
    for child in range(len(roundings)):
        count = _products(parents[ends[child // 2] : ends[child // 2 + 1]], child % 2 == 1, room[0], room[1])
        cells = _gathered(room[0, :count], room[1, :count], size, room[2:], bins)
        bounds[child + 1] = bounds[child] + coarsen(cells, size, upgrade, made[bounds[child] :])
        for k in range(len(cells)):
            roundings[child] = max(roundings[child], cells[k, COUNT] + 3 * len(cells) + ROUNDINGS)
    return bounds, roundings


def polarise(parents: Array, ends: Array, size: int, upgrade: bool) -> tuple[Array, Array, Array]:
    """W ⊞ W and then W ★ W, for each channel W = parents[ends[i] : ends[i + 1]], in the same form.

    The last array counts the roundings in each.
    """
    widest = int(np.diff(ends).max())
    room, bins = np.empty((4, widest * (widest + 1))), np.empty((_DOUBLINGS * size, COUNT + 1))
    made = np.empty((4 * len(bins) * len(ends), 2))
    bounds, roundings = _step(parents, ends, size, upgrade, room, bins, made)
    return made[: bounds[-1]].copy(), bounds, roundings
