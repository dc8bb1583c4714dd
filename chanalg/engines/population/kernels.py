"""The population engine's inner loops. They release the GIL, and start no threads of their own."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.core import cgutils
from numba.extending import intrinsic

from chanalg.common.compiled import compiled
from chanalg.mathematics.distributions import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # the increment of SplitMix64
_MULTIPLIER = np.uint64(6364136223846793005)  # of a congruential generator, whose top bits are used
_LABEL_BITS = 10  # a label is below MAX_Q = 2^10
_LABEL_MASK = (1 << _LABEL_BITS) - 1
# These follow from the range of a float. They are compiled in, so they must live in this file.
_RESCALE_BELOW = 1e-100  # a product is normalised on the way, long before it could underflow
_UNDERFLOW = 1e-305
_NEAR_ONE = 0.9  # above this, 1 − π has lost a digit
_LOOKAHEAD, _CACHE_LINE = 8, 64  # budget: looks whose rows are on their way from memory; and bytes


def _kernel(signature: str, exact: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Compile now. Unless `exact`, sums may be reordered, which lets them be vectorised."""
    return compiled(signature, fastmath=set() if exact else {"reassoc", "contract"}, no_cfunc_wrapper=True)


_helper = compiled(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)  # which compiles sooner


def _prefetching(typing_context: Any, address: Any) -> Any:
    """Ask for the memory at an address, and go on without waiting. numba has no function for this."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # to read, into every cache, data
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(prefetch, [builder.inttoptr(arguments[0], cgutils.voidptr_t), *flags])

    return types.void(address), generate


_prefetch: Any = intrinsic(_prefetching)


@_helper
def _below(state: Any, bound: Any) -> Any:
    """A uniform integer below bound < 2^32, by the output function of SplitMix64."""
    state = (state ^ state >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> uint64(27)) * uint64(0x94D049BB133111EB)
    return (state >> uint64(32)) * bound >> uint64(32)


@_helper
def _uniform(state: Any) -> Any:
    return (np.int64(_below(state, uint64(1 << 31))) + 0.5) / (1 << 31)


@_kernel("void(f8[::1], i8[::1], f8)", exact=True)
def choose(mass: Array, chosen: Array, offset: float) -> None:
    """Fill `chosen` with a systematic sample of indices in proportion to `mass`, in increasing order."""
    total, last = 0.0, 0
    for a in range(len(mass)):
        total += mass[a]
        last = a if mass[a] > 0 else last
    a, end = 0, mass[0]
    for n in range(len(chosen)):
        while a < last and end <= (n + offset) * (total / len(chosen)):
            a += 1
            end += mass[a]
        chosen[n] = a


@_helper
def _search(cumulative: Array, count: Any, point: float) -> Any:
    """The first of `count` places whose entry reaches the point, or the last. Bisection without branches."""
    place = uint64(0)
    while count > uint64(1):
        half = count >> uint64(1)
        place += half & -uint64(cumulative[place + half - uint64(1)] < point)
        count -= half
    return place


@_kernel("void(f8[:, ::1], f8[::1], i8, i8[::1], f8[:, ::1], u8)", exact=True)
def draw(rows: Array, mass: Array, planted: int, picks: Array, sums: Array, state: Any) -> None:
    """Fill `picks`, but for its last place, with a systematic sample of rows by `mass`, in random order.

    If one input is `planted`, a pick also holds a label i, drawn with chance π_i. If two are, it holds
    labels i and j, with chance ∝ √(π_i π_j). `picks` must hold zeros, and `sums` is scratch.
    """
    count, q = rows.shape
    total, last = 0.0, 0
    for a in range(count):
        total += mass[a]
        last = a if mass[a] > 0 else last
    wanted, offset = len(picks) - 1, _uniform(state)
    labels, roots = sums[0], sums[1]
    done, end = 0, 0.0
    for a in range(last + 1):
        end += mass[a]
        stop = wanted if a == last else min(wanted, int(end * (wanted / total) + offset))
        if stop <= done:
            continue
        reached = before = 0.0
        for label in range(q if planted == 2 else 0):
            root = np.sqrt(rows[a, label])
            labels[label] = root * before
            reached += root * before
            roots[label] = before = before + root
        # Each row has its own offset: one for all would resonate with rows of equal weight.
        state += _GOLDEN
        point, density = done + _uniform(state), (stop - done) / (reached if planted == 2 else 1.0)
        picks[done] = 0
        for label in range(q if planted else 0):  # mark where each label's picks begin, with no branch
            picks[uint64(min(int(point), stop))] = label
            point += density * (labels[label] if planted == 2 else rows[a, label])
        label = 0
        for pick in range(done, stop):
            label = max(label, picks[uint64(pick)])
            first, second = uint64(label), uint64(0)
            if planted == 2:
                state += _GOLDEN
                first, bits = max(first, uint64(1)), _below(state, uint64(1 << 31))
                point = (np.int64(bits) + 0.5) / (1 << 31) * roots[first - uint64(1)]
                second = _search(roots, uint64(q), point)
                swap = (first ^ second) & -(bits & uint64(1))
                first, second = first ^ swap, second ^ swap
            state += _GOLDEN
            place = _below(state, uint64(pick + 1))
            picks[uint64(pick)] = picks[place]
            picks[place] = (a << _LABEL_BITS | np.int64(second)) << _LABEL_BITS | np.int64(first)
        done = stop


@_helper
def _normalise(products: Array, n: Any) -> None:
    norm = 0.0
    for place in range(products.shape[1]):
        norm += products[n, place]
    if norm < _UNDERFLOW:  # every entry has underflowed, which only an output that reveals the input can do
        products[n, 0] = 1.0
        norm = 1.0
    norm = 1 / norm
    for place in range(products.shape[1]):
        products[n, place] *= norm


@_kernel("void(f8[:, ::1], f8[::1], i8[::1], f8[:, ::1], f8[::1], i8[::1], i8, u2[:, ::1], u8)", exact=True)
def multiply(
    products: Array,
    totals: Array,
    counts: Array,
    rows: Array,
    scores: Array,
    picks: Array,
    planted: int,
    orders: Array,
    state: Any,
) -> None:
    """Multiply products[n] by the next counts[n] picks and normalise it; add their scores to totals[n].

    A pick's `planted` labels go to the first places, and the others follow in a random order: a row of
    `orders`, which is scratch, turned by a random amount. The picks of one product take different rows, so
    they are independent. If none is planted, labels stay in place.
    """
    q, fixed = uint64(rows.shape[1]), uint64(planted)
    free = q - fixed
    for k in range(len(orders) if planted else 0):
        for place in range(free):
            state += _GOLDEN
            other = _below(state, place + uint64(1))
            orders[k, place] = orders[k, other]
            orders[k, other] = place
        for place in range(free):
            orders[k, free + place] = orders[k, place]
    done, last, spin = uint64(0), uint64(len(picks) - 1), state
    first_row, row_bytes = uint64(rows.ctypes.data), uint64(rows.strides[0])
    for n in range(len(counts)):
        if counts[n] == 0:
            continue
        state += _GOLDEN
        turn = _below(state, uint64(len(orders)))
        score = 0.0
        for left in range(counts[n], 0, -1):
            pick = picks[done]
            done += uint64(1)
            coming = uint64(picks[min(done + uint64(_LOOKAHEAD), last)] >> 2 * _LABEL_BITS)
            for offset in range(uint64(0), row_bytes + uint64(_CACHE_LINE - 1), uint64(_CACHE_LINE)):
                _prefetch(first_row + coming * row_bytes + offset)
            a, i = uint64(pick >> 2 * _LABEL_BITS), uint64(pick & _LABEL_MASK)
            score += scores[a]
            turn = turn + uint64(1) if turn + uint64(1) < uint64(len(orders)) else uint64(0)
            spin = spin * _MULTIPLIER + _GOLDEN
            shift = ((spin >> uint64(32)) * free >> uint64(32)) - fixed
            if planted == 1:
                products[n, 0] *= rows[a, i]
                for place in range(fixed, q):
                    label = uint64(orders[turn, place + shift])
                    products[n, place] *= rows[a, label + uint64(label >= i)]
            elif planted == 2:
                j = uint64(pick >> _LABEL_BITS & _LABEL_MASK)
                products[n, 0] *= rows[a, i]
                products[n, 1] *= rows[a, j]
                for place in range(fixed, q):
                    label = uint64(orders[turn, place + shift])
                    label += uint64(label >= min(i, j))
                    products[n, place] *= rows[a, label + uint64(label >= max(i, j))]
            else:
                for place in range(q):
                    products[n, place] *= rows[a, place]
            if left == 1 or products[n, 0] < _RESCALE_BELOW:
                _normalise(products, n)
        totals[n] += score


@_kernel("void(f8[:, ::1], f8, f8, f8[:, ::1])", exact=True)
def potts(rows: Array, on: float, off: float, out: Array) -> None:
    """π ↦ on·π + off·(1 − π). Beside an entry near 1, 1 − π is summed from the others, to keep digits."""
    count, q = rows.shape
    for a in range(count):
        small = 0.0
        for i in range(q):
            small += rows[a, i] if rows[a, i] < _NEAR_ONE else 0.0
        for i in range(q):
            out[a, i] = on * rows[a, i] + off * (1 - rows[a, i] if rows[a, i] < _NEAR_ONE else small)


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
