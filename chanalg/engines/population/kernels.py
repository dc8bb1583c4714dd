"""The population engine's inner loops. They release the GIL, and start no threads of their own."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import uint64

from chanalg.compiled import compiled
from chanalg.distributions import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LABEL_BITS = 10  # a label is below MAX_Q = 2^10
_LABEL_MASK = (1 << _LABEL_BITS) - 1
_LEAST_FACTOR = 0.05  # calibration leaves a weight at least this share of itself


def _kernel(signature: str, exact: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Compile now. Unless `exact`, sums may be reordered, which lets them be vectorised."""
    return compiled(signature, fastmath=set() if exact else {"reassoc", "contract"})


@_kernel("u8(u8, u8)")
def _below(state: Any, bound: Any) -> Any:
    """A uniform integer below bound < 2^32, by the output function of SplitMix64."""
    state = (state ^ state >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> uint64(27)) * uint64(0x94D049BB133111EB)
    return (state >> uint64(32)) * bound >> uint64(32)


@_kernel("void(f8[:, ::1], f8[::1], i8, i8[::1], u8)")
def draw(rows: Array, mass: Array, anchors: int, picks: Array, state: Any) -> None:
    """Fill `picks` with a systematic sample of rows in proportion to `mass`, in random order.

    With one anchor, a pick also holds a label i, drawn with chance π_i. With two, it holds labels i and j,
    with chance in proportion to √(π_i π_j).
    """
    count, q = rows.shape
    total, last = 0.0, 0
    for a in range(count):
        total += mass[a]
        last = a if mass[a] > 0 else last
    spacing = total / len(picks)
    offset = (_below(state, uint64(1 << 31)) + 0.5) / (1 << 31)
    done, end = 0, 0.0
    for a in range(last + 1):
        end += mass[a]
        stop = len(picks) if a == last else min(len(picks), int(end / spacing - offset + 1))
        if stop <= done:
            continue
        row = rows[a]
        scale = 1.0
        if anchors == 2:
            scale = before = 0.0
            for label in range(q):
                scale += np.sqrt(row[label]) * before
                before += np.sqrt(row[label])
        # Each row has its own offset: one for all would resonate with rows of equal weight.
        state += _GOLDEN
        shift = (_below(state, uint64(1 << 31)) + 0.5) / (1 << 31) - done
        scale /= stop - done
        i, reached, before = -1, -1e-300, 0.0
        for pick in range(done, stop):
            point = (pick + shift) * scale
            state += _GOLDEN
            first = second = 0
            if anchors == 1:
                while reached < point and i < q - 1:
                    i += 1
                    reached += row[uint64(i)]
                first = i
            elif anchors == 2:
                while reached < point and i < q - 1:
                    before += np.sqrt(row[i]) if i >= 0 else 0.0
                    i += 1
                    reached += np.sqrt(row[i]) * before
                bits = np.int64(_below(state, uint64(1 << 31)))
                state += _GOLDEN
                left = ((bits >> 1) + 0.5) / (1 << 30) * before - np.sqrt(row[0])
                j = 0
                while left > 0 and j < i - 1:
                    j += 1
                    left -= np.sqrt(row[j])
                first, second = (i, j) if bits & 1 else (j, i)
            place = _below(state, uint64(pick + 1))
            picks[uint64(pick)] = picks[place]
            picks[place] = (a << _LABEL_BITS | second) << _LABEL_BITS | first
        done = stop


@_kernel("void(f8[:, ::1], f8[::1], i8[::1], f8[:, ::1], f8[::1], i8[::1], i8, u2[:, ::1], u8)", exact=True)
def multiply(
    products: Array,
    totals: Array,
    counts: Array,
    rows: Array,
    scores: Array,
    picks: Array,
    anchors: int,
    orders: Array,
    state: Any,
) -> None:
    """Multiply products[n] by the next counts[n] picks and normalise it; add their scores to totals[n].

    A pick's anchors go to the first places, and its other labels follow in a random order. The picks of one
    product take different rows of `orders`, so they are independent. Without anchors, labels stay in place.
    """
    q, fixed = uint64(rows.shape[1]), uint64(anchors)
    for k in range(len(orders) if anchors else 0):
        for place in range(fixed, q):
            state += _GOLDEN
            other = fixed + _below(state, place - fixed + uint64(1))
            orders[k, place] = orders[k, other]
            orders[k, other] = place - fixed
    done = uint64(0)
    for n in range(len(counts)):
        if counts[n] == 0:
            continue
        state += _GOLDEN
        turn = _below(state, uint64(len(orders)))
        score = 0.0
        for _ in range(counts[n]):
            pick = picks[done]
            done += uint64(1)
            a, i = uint64(pick >> 2 * _LABEL_BITS), uint64(pick & _LABEL_MASK)
            score += scores[a]
            turn = turn + uint64(1) if turn + uint64(1) < uint64(len(orders)) else uint64(0)
            if anchors == 1:
                products[n, 0] *= rows[a, i]
                for place in range(fixed, q):
                    label = uint64(orders[turn, place])
                    products[n, place] *= rows[a, label + uint64(label >= i)]
            elif anchors == 2:
                j = uint64(pick >> _LABEL_BITS & _LABEL_MASK)
                products[n, 0] *= rows[a, i]
                products[n, 1] *= rows[a, j]
                for place in range(fixed, q):
                    label = uint64(orders[turn, place])
                    label += uint64(label >= min(i, j))
                    products[n, place] *= rows[a, label + uint64(label >= max(i, j))]
            else:
                for place in range(q):
                    products[n, place] *= rows[a, place]
        totals[n] += score
        norm = 0.0
        for place in range(q):
            norm += products[n, place]
        if norm < 1e-305:  # every entry has underflowed, which only an output that reveals the input can do
            products[n, 0] = 1.0
            norm = 1.0
        norm = 1 / norm
        for place in range(q):
            products[n, place] *= norm


@_kernel("void(f8[:, ::1], f8, f8, f8[:, ::1])", exact=True)
def potts(rows: Array, on: float, off: float, out: Array) -> None:
    """π ↦ on·π + off·(1 − π). Beside an entry near 1, 1 − π is summed from the others, to keep digits."""
    count, q = rows.shape
    for a in range(count):
        small = 0.0
        for i in range(q):
            small += rows[a, i] if rows[a, i] < 0.9 else 0.0
        for i in range(q):
            out[a, i] = on * rows[a, i] + off * (1 - rows[a, i] if rows[a, i] < 0.9 else small)


@_kernel("void(f8[:, ::1], f8[:, ::1], f8[:, ::1])")
def hellinger(rows: Array, roots: Array, out: Array) -> None:
    """For each row, 1 − H(α) for α = (½, ½), (½, ¼, ¼), (¾, ¼) and (¼, ¼, ¼, ¼); then Z = H(½, ½).

    H(α) is the mean of q·Π π_i^α_i over distinct labels, and its average multiplies under ★. Each 1 − H is
    written in the central moments m2, m3, m4 of π^¼, so nothing cancels when π is nearly uniform.
    `roots` is scratch.
    """
    count, q = rows.shape
    entries, flat = rows.reshape(-1), roots.reshape(-1)
    two = 1 / (q - 1)
    three, four = two / max(q - 2, 1), two / max((q - 2) * (q - 3), 1)
    for start in range(0, count, len(roots)):
        block = min(len(roots), count - start)
        for k in range(block * q):
            flat[k] = np.sqrt(np.sqrt(entries[uint64(start * q + k)]))
        for b in range(block):
            mean = before = pairs = 0.0
            for i in range(q):
                mean += roots[b, i]
                pairs += roots[b, i] ** 2 * before
                before += roots[b, i] ** 2
            mean /= q
            m2 = m3 = m4 = 0.0
            for i in range(q):
                gap = roots[b, i] - mean
                m2 += gap * gap
                m3 += gap * gap * gap
                m4 += gap * gap * (gap * gap)
            a, c2, c3, squared = start + b, mean * mean * m2, mean * m3, m2 * m2
            out[0, a] = q * two * (4 * c2 + 4 * c3 + m4) - two * squared
            out[1, a] = 5 * q * two * c2 + (4 + 2 * two - 4 * three) * c3 + m4 - three * (2 * m4 - squared)
            out[2, a] = q * two * (3 * c2 + 3 * c3 + m4)
            out[3, a] = 6 * q * two * c2 + (4 - 8 * three) * c3 + m4 - four * (3 * squared - 6 * m4)
            out[4, a] = 2 * two * pairs


@_kernel("void(f8[:, ::1], f8[:, ::1], f8[:, ::1])")
def pair_sums(columns: Array, products: Array, squares: Array) -> None:
    """Σ u·v and Σ (u − v)² for each pair of columns, which are given as rows."""
    for i in range(len(columns)):
        for j in range(i + 1):
            product = square = 0.0
            for a in range(columns.shape[1]):
                product += columns[i, a] * columns[j, a]
                square += (columns[i, a] - columns[j, a]) ** 2
            products[i, j] = products[j, i] = product
            squares[i, j] = squares[j, i] = square


@_kernel("b1(f8[::1], f8[:, ::1], f8[::1], f8[:, ::1])")
def calibrate(weights: Array, features: Array, targets: Array, basis: Array) -> bool:
    """Change the weights as little as possible so that they sum to 1 and each feature averages to its target.

    This is the regression estimator for control variates, by Gram–Schmidt: each constraint in turn is met
    without disturbing those before it, as far as the weights stay positive; the result says whether all were.
    A target of 0 is ignored. `basis` is scratch, with two rows more than `features`.
    """
    count = len(weights)
    factors = basis[-1]
    for a in range(count):
        factors[a] = 1.0
    used, met = 0, True
    for k in range(-1, len(targets)):
        if k >= 0 and targets[k] == 0:
            continue
        vector = basis[used]
        mean = size = reached = 0.0
        for a in range(count):
            vector[a] = weights[a] * features[k, a] / targets[k] if k >= 0 else weights[a]
            mean += vector[a]
            size += vector[a] ** 2
            reached += factors[a] * vector[a]
        for a in range(count):
            vector[a] -= mean / count
        for earlier in range(used):
            overlap = 0.0
            for a in range(count):
                overlap += vector[a] * basis[earlier, a]
            for a in range(count):
                vector[a] -= overlap * basis[earlier, a]
        norm = 0.0
        for a in range(count):
            norm += vector[a] ** 2
        if not norm > 1e-12 * size:  # it follows from the earlier ones
            if abs(1 - reached) > 1e-4:  # yet is not met: the later ones would strain to make up for it
                break
            continue
        unit = 1 / np.sqrt(norm)
        step = (1 - reached) * unit
        for a in range(count):
            vector[a] *= unit
        for a in range(count):
            if factors[a] + step * vector[a] < _LEAST_FACTOR * factors[a]:
                step, met = (_LEAST_FACTOR - 1) * factors[a] / vector[a], False
        for a in range(count):
            factors[a] += step * vector[a]
        used += 1
    total = 0.0
    for a in range(count):
        weights[a] *= factors[a]
        total += weights[a]
    for a in range(count):
        weights[a] /= total
    return met
