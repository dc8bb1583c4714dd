"""The named factors, and the user's own."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from chanalg.api import ArgumentError, ChannelFamily, Kernel, LimitError, Real, build
from chanalg.api.toolkit import MAX_ENTRIES, Agreement, Factor, Parity

_MOST_TUPLE_BITS = 900  # so that a float holds the probability of one tuple, with room to spare
_EXAMPLE = "nest one list for each variable: Factor([[[0, 1], [1, 1]], [[1, 1], [1, 0]]]) is NAE(3)"


def _check_arity(q: int, arity: int) -> None:
    if arity < 2:
        raise ArgumentError(f"a factor joins at least 2 variables, not {arity}")
    if arity > (most := int(_MOST_TUPLE_BITS / math.log2(q))):
        raise LimitError(f"at q = {q}, the number of a factor's variables is over the limit of {most}")


def _least_strength(q: int, arity: int) -> Fraction:
    _check_arity(q, arity)
    return Fraction(-1, q ** (arity - 1) - 1)


@ChannelFamily.define("HyperPotts(k: integer, λ: number)")
def hyper_potts(q: int, arity: int, strength: Real) -> Kernel:
    """Given the first of k variables, the others all copy it with probability λ, or else are uniform."""
    lowest = _least_strength(q, arity)
    if strength < lowest or strength > 1:
        raise ArgumentError(
            f"at q = {q} and k = {arity}, λ must lie between {build.spell(lowest)} and 1, "
            f"not {build.spell(strength)}",
            1,
            f"the least λ gives NAE({arity})" if strength < 0 else None,
        )
    on_tuples = Kernel(q ** (arity - 1), strength)
    return on_tuples if arity == 2 else Agreement(q, arity - 1, *on_tuples.entries)


@ChannelFamily.define("NAE(k: integer)")
def not_all_equal(q: int, arity: int) -> Kernel:
    """Given the first of k variables, the others are uniform, but not all equal to it."""
    return hyper_potts.function(q, arity, _least_strength(q, arity))


@ChannelFamily.define("XOR(k: integer)")
def xor(q: int, arity: int) -> Kernel:
    """Given the first of k variables, the others are uniform, with all k summing to 0 modulo q."""
    _check_arity(q, arity)
    parity = Parity(q, arity - 1, -1)
    return Kernel.from_matrix(parity.matrix) if arity == 2 else parity


@ChannelFamily.define("Factor(table: data)", fixes_q=True)
def factor(_: None, table: Any) -> Kernel:
    """Given the first variable, the others are drawn in proportion to a table with a dimension for each."""
    from chanalg_plugins.channels.matrices import kernel_from

    entries = table if isinstance(table, np.ndarray) else np.array(table, object)
    if entries.size > MAX_ENTRIES:
        raise LimitError(f"a factor's table has {entries.size:,} entries, and the limit is {MAX_ENTRIES:,}")
    is_ragged = entries.dtype == object and any(isinstance(entry, tuple | list) for entry in entries.flat)
    if entries.ndim < 2 or is_ragged:
        raise ArgumentError(
            "a factor's table must be rectangular, with two dimensions or more", hint=_EXAMPLE
        )
    if min(entries.shape) < 2:
        raise ArgumentError("each variable of a factor must have at least two values", hint=_EXAMPLE)
    rows = entries.reshape(len(entries), -1)
    if entries.dtype.kind in "iufO":
        for place in np.argwhere(entries < 0)[:1]:
            entry = "table" + "".join(f"[{index}]" for index in place)
            raise ArgumentError(
                f"{entry} is {build.spell(entries[tuple(place)])}, but no weight may be negative"
            )
    names = [f"table[{value}]" for value in range(len(rows))]
    kernel = kernel_from(rows, counts=True, names=names)
    return kernel if entries.ndim == 2 else Factor.from_kernel(kernel, entries.shape[1:])
