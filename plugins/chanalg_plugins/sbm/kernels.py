"""The inner loops of BP and of the spectral start, on rows of labels held in vector registers.

numba does not vectorise a short loop over q labels, so a row is an LLVM vector of float32. Its width is
a compile-time constant, carried by the length of the tuple `lanes`; columns past q hold zeros.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from chanalg.api.engines import compiled

Lanes = tuple[int, ...]
_AHEAD = 24  # edges between a prefetch and its use
_SMALLEST_PRODUCT = 1e-24  # below it, float32 may have lost a label that matters
_NEGLIGIBLE = 1e-11  # in a message, beside a coupling of at least 1e-6
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_intrinsic: Any = intrinsic  # its callers omit the first argument, which mypy cannot know
_kernel = compiled()
_inline = njit(error_model="numpy", forceinline=True)


def padded_width(columns: int) -> int:
    """A power of two, so that few versions of each kernel are ever compiled."""
    return max(4, 1 << int(columns - 1).bit_length())


def lanes_of(rows: np.ndarray) -> Lanes:
    return (0,) * (rows.shape[1] // 4)


class _Row(types.Type):
    def __init__(self, width: int) -> None:
        self.width, self.vector = width, ir.VectorType(_FLOAT, width)
        super().__init__(f"Row{width}")

    def __reduce__(self) -> tuple:
        return _Row, (self.width,)


@register_model(_Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: _Row) -> None:
        super().__init__(manager, row, row.vector)


def _address(context: Any, builder: Any, signature: Any, args: Any, row: _Row) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, row.vector.as_pointer()), [index])


def _call(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args, **flags)


@_intrinsic
def _load(_: Any, rows: Any, index: Any, lanes: Any) -> Any:
    row = _Row(4 * len(lanes))
    return row(rows, index, lanes), lambda c, b, s, a: b.load(_address(c, b, s, a, row), align=4)


@_intrinsic
def _store(_: Any, rows: Any, index: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, row), align=4)

    return types.none(rows, index, row), generate


@_intrinsic
def _prefetch(_: Any, rows: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, _Row(4 * len(lanes)))
        byte = builder.bitcast(address, cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), byte, _INT(0), _INT(3), _INT(1))

    return types.none(rows, index, lanes), generate


@_intrinsic
def _fill(_: Any, value: Any, lanes: Any) -> Any:
    row = _Row(4 * len(lanes))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(row.vector(None), args[0], _INT(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT, row.width)(None))

    return row(types.float32, lanes), generate


@_intrinsic
def _sum(_: Any, row: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.v{row.width}f32"
    return types.float32(row), lambda c, b, s, a: _call(
        b, name, _FLOAT, _FLOAT(-0.0), *a, fastmath=["reassoc"]
    )


@_intrinsic
def _max(_: Any, row: Any) -> Any:
    name = f"llvm.vector.reduce.fmax.v{row.width}f32"
    return types.float32(row), lambda c, b, s, a: _call(b, name, _FLOAT, *a, fastmath=["nnan"])


def _define(operation: Callable, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda left, right: left if isinstance(left, _Row) else None)
    lower_builtin(operation, _Row, _Row)(lambda c, b, s, a: getattr(b, instruction)(*a, flags=("contract",)))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@_inline
def _ahead(indices: np.ndarray, place: Any) -> int:
    return indices[min(place + np.uint64(_AHEAD), np.uint64(len(indices) - 1))]


@_inline
def _couple(coupling: np.ndarray, rows: np.ndarray, index: int, q: int, lanes: Lanes) -> Any:
    """coupling · rows[index]. A bound that is known when compiling is unrolled."""
    row = np.uint32(index)
    total = _fill(rows[row, 0], lanes) * _load(coupling, 0, lanes)
    for s in range(1, 4 if len(lanes) == 1 else q):
        total = total + _fill(rows[row, s], lanes) * _load(coupling, s, lanes)
    return total


@_kernel
def _diagonal(coupling: np.ndarray, q: int) -> np.ndarray:
    """One row if the other entries are all equal, so that a product takes q steps, not q². Else none."""
    diagonal, alike = np.ones((1, len(coupling)), np.float32), True
    for r in range(q):
        diagonal[0, r] = coupling[r, r]
        for s in range(q):
            alike &= r == s or coupling[r, s] == coupling[0, 1]
    return diagonal[: int(alike)]


@_inline
def _decay(row: Any, lanes: Lanes) -> Any:
    """exp(−row) for row ≥ 0, as the 256th power of a Taylor polynomial."""
    one = power = _fill(1, lanes)
    for k in (4, 3, 2, 1):
        power = one + power * row * _fill(1 / (256 * k), lanes)
    for _ in range(8):
        power = power * power
    return one / power


@_inline
def _add(rows: np.ndarray, index: int, row: Any, lanes: Lanes) -> None:
    _store(rows, index, _load(rows, index, lanes) + row)


@_kernel
def multiply(
    first: int, last: int, offsets: np.ndarray, neighbours: np.ndarray, scale: np.ndarray,
    source: np.ndarray, target: np.ndarray, lanes: Lanes,
) -> None:  # fmt: skip
    """target ← scale · (A source) − target on these rows: one step of a Chebyshev recurrence."""
    for node in range(first, last):
        total = _fill(0, lanes)
        for edge in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            _prefetch(source, _ahead(neighbours, edge), lanes)
            total = total + _load(source, neighbours[edge], lanes)
        _store(target, node, _fill(scale[node], lanes) * total - _load(target, node, lanes))


@_kernel
def broadcast(
    offsets: np.ndarray, slots: np.ndarray, beliefs: np.ndarray, messages: np.ndarray, lanes: Lanes
) -> None:
    """Leave on each edge the belief of the end that a sweep visits last."""
    for node in range(len(beliefs)):
        for edge in range(offsets[node], offsets[node + 1]):
            _store(messages, slots[edge], _load(beliefs, node, lanes))


@_kernel
def _weigh_in_logs(weights: np.ndarray, likelihood: np.ndarray, factors: np.ndarray) -> float:
    """weights ← exp(weights) · likelihood · Π factors, divided by the largest, whose log is returned."""
    logs, products = np.empty(len(weights)), np.empty(len(weights))
    for r in range(len(weights)):
        logs[r], products[r] = weights[r], likelihood[r]
    top = -np.inf
    for edge in range(len(factors)):
        for r in range(len(weights)):
            products[r] *= factors[edge, r]
        if edge % 32 == 31 or edge == len(factors) - 1:
            top = -np.inf
            for r in range(len(weights)):
                logs[r] += np.log(products[r])
                products[r], top = 1, max(top, logs[r])
    for r in range(len(weights)):
        weights[r] = np.exp(logs[r] - top)
    return top


@_kernel
def update(
    first: int, last: int, offsets: np.ndarray, slots: np.ndarray, crowding: np.ndarray,
    messages: np.ndarray, beliefs: np.ndarray, likelihoods: np.ndarray, coupling: np.ndarray,
    odds: np.ndarray, rate: float, volume: np.ndarray, learn: bool, lanes: Lanes,
) -> tuple[np.ndarray, float, float]:  # fmt: skip
    """Update these nodes in turn. An edge holds one message: each end reads it and writes its reply there.

    A node of degree D weighs the labels by likelihood · Π (coupling · message) · exp(odds[0] + D · odds[1]),
    and for its non-edges by exp(−D · rate · coupling · the volume of the other nodes).
    The coupling lies in (0, 1], padding included, so that a factor can always be divided out.
    Where two nodes are joined with a chance p that is not small, the field of one already undoes a part p of
    its message to the other, so only the rest is divided out. `crowding` holds p / (1 − p), or is empty.

    Returns the tallies (rows Σ message[s] · belief / factor; then Σ belief · D^k for k = 0, 1, 2; then
    the change of volume), the summed distance that beliefs moved, and these nodes' Bethe log Z.
    """
    q, width = len(volume), 4 * len(lanes)
    diagonal, largest = _diagonal(coupling, q), 0
    for node in range(first, last):
        largest = max(largest, offsets[node + 1] - offsets[node])
    factors, scratch = np.empty((largest, width), np.float32), np.zeros((2, width), np.float32)
    recent, tallies = np.zeros((width + 4, width), np.float32), np.zeros((width + 4, width))
    moved, log_z, z_squared = 0.0, 0.0, 1.0  # a running product saves a logarithm on every edge
    node = first
    while node < last:
        for s in range(q):
            scratch[0, s] = rate * (volume[s] + tallies[width + 3, s])
        slope = _load(odds, 1, lanes) - _couple(coupling, scratch, 0, q, lanes)
        # The field is refreshed long before its lag could make the labels swing together.
        allowance = len(slots) / 16
        while node < last and allowance > 0:
            start, degree = np.uint64(offsets[node]), np.uint64(offsets[node + 1] - offsets[node])
            size, square = _fill(degree, lanes), float(degree) ** 2
            own = _fill(rate * square, lanes) * _couple(coupling, beliefs, node, q, lanes)
            logs = _load(odds, 0, lanes) + size * slope + own
            top = _max(logs)
            known = min(node, len(likelihoods) - 1)  # one row serves all when there is no side information
            product = _load(likelihoods, known, lanes) * _decay(_fill(top, lanes) - logs, lanes)
            for k in range(degree):
                _prefetch(messages, _ahead(slots, start + k), lanes)
                if width > 8 and len(diagonal):
                    message = _load(messages, slots[start + k], lanes)
                    others = _fill(_sum(message), lanes) - message
                    factor = _load(diagonal, 0, lanes) * message + _fill(coupling[0, 1], lanes) * others
                else:
                    factor = _couple(coupling, messages, slots[start + k], q, lanes)
                _store(factors, k, factor)
                product = product * factor
            if _sum(product) < _SMALLEST_PRODUCT:
                _store(scratch, 1, logs)
                top = _weigh_in_logs(scratch[1], likelihoods[known], factors[:degree])
                product = _load(scratch, 1, lanes)
            belief = product / _fill(_sum(product), lanes)
            log_z += top - _sum(own * belief) / 2
            z_squared *= np.float64(_sum(product)) ** 2
            for k in range(degree):
                slot, cavity = np.uint32(slots[start + k]), belief / _load(factors, k, lanes)
                if learn:
                    for s in range(4 if width == 4 else q):
                        if len(lanes) <= 4 or messages[slot, s] > _NEGLIGIBLE:
                            _add(recent, s, _fill(messages[slot, s], lanes) * cavity, lanes)
                norm = _sum(cavity)  # 1 / Z of the edge
                if len(crowding):
                    blur = _fill(crowding[start + k] / (rate * len(slots)), lanes)
                    cavity = belief / (_load(factors, k, lanes) + blur)
                _store(messages, slot, cavity / _fill(_sum(cavity), lanes))
                z_squared *= norm
                if not 1e-200 < z_squared < 1e200:
                    log_z, z_squared = log_z + np.log(z_squared) / 2, 1.0
            step = belief - _load(beliefs, node, lanes)
            _store(beliefs, node, belief)
            moved += np.sqrt(_sum(step * step))
            _add(recent, width, belief, lanes)
            _add(recent, width + 1, belief * size, lanes)
            _add(recent, width + 2, belief * size * size, lanes)
            _add(recent, width + 3, step * size, lanes)
            node, allowance = node + 1, allowance - square
        for row in range(width + 4):
            for r in range(q):
                tallies[row, r] += recent[row, r]
                recent[row, r] = 0
    return tallies, moved, log_z + np.log(z_squared) / 2
