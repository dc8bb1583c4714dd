"""Constructors of channels. They check alphabets and ranges, and apply the exact rewrites."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, cast

import numpy as np

from chanalg.common.errors import ArgumentError, InputError, LimitError
from chanalg.common.memo import Memo
from chanalg.common.settings import MAX_ARITY, MAX_MEAN_OFFSPRING, MAX_Q
from chanalg.extension.definitions import Definition, Operator
from chanalg.graph.groups import Group
from chanalg.graph.node import (
    Arrivals,
    Compose,
    Contract,
    Mix,
    Node,
    Operate,
    Power,
    Primitive,
    Star,
    Variable,
    identity_of,
)
from chanalg.graph.symmetry import recognise
from chanalg.mathematics.balls import Ball
from chanalg.mathematics.distributions import Atoms, Kernel, Real, Source
from chanalg.mathematics.factors import Factor, Parity
from chanalg.mathematics.laws import Count, Law

MAX_EXACT_BITS = 4000  # a parameter with a longer denominator becomes a float
_LARGEST_KRONECKER = 2**16  # a budget: the entries of a product of kernels that is written out
uses = Memo()  # one variant of a definition for each use of it, since results are cached by identity


class AlphabetError(ArgumentError):
    """Channels that must share an alphabet, and do not."""


def spell(value: Any) -> str:
    """A constant as the language writes it."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(spell, value))}]"
    if isinstance(value, Fraction):
        top, bottom = value.as_integer_ratio()
        if 10**10 % bottom == 0 and abs(top) < 100 * bottom:  # the usual case, without parsing it back
            return f"{top / bottom:.12g}"
        if max(abs(top), bottom) > 10**30:
            return str(Ball.of(value)) if abs(value) < 10**300 else "a huge number"
        decimal = f"{float(value):.12g}"
        return decimal if Fraction(decimal) == value else str(value)
    return f'"{value}"' if isinstance(value, str) else str(value)


def check_q(q: int) -> None:
    if q > MAX_Q:
        raise LimitError(f"q = {q} is over the limit of {MAX_Q}")
    if q < 2:
        raise InputError(f"q must be at least 2, not {q}")


def check_mean(offspring: Real) -> None:
    if offspring > MAX_MEAN_OFFSPRING:
        raise LimitError("the mean offspring is over the limit of 1e9", hint="lower it, and keep d·λ² fixed")


def source(data: Source, label: str = "channel") -> Primitive:
    check_q(data.q)
    if isinstance(data, Kernel) and not (data.symmetric or isinstance(data, Factor)):
        data = recognise(data)
    return Primitive(data, label)


def potts(q: int, strength: Real) -> Primitive:
    label = "Id" if strength == 1 else "Trivial" if strength == 0 else f"Potts({spell(strength)})"
    return source(Kernel(q, strength), label)


@functools.cache
def identity(q: int) -> Primitive:
    return potts(q, Fraction(1))


@functools.cache
def trivial(q: int) -> Primitive:
    return potts(q, Fraction(0))


def is_kernel(node: Node) -> bool:
    return isinstance(node, Primitive) and node.kernel is not None


def kernel_of(node: Node) -> Kernel:
    assert isinstance(node, Primitive) and node.kernel
    return node.kernel


def variable(q: int, name: str = "M") -> Variable:
    return Variable(q, name)


def common_q(channels: Sequence[Node]) -> int:
    for position, channel in enumerate(channels):
        if channel.q != channels[0].q:
            raise AlphabetError(
                f"cannot combine channels with q = {channels[0].q} and q = {channel.q}", position
            )
    return channels[0].q


def _labelled(kernel: Node) -> tuple[Primitive, Kernel]:
    if not (isinstance(kernel, Primitive) and kernel.kernel):
        raise ArgumentError(
            "the right side of ∘ acts first, so it must be a kernel, with labelled outputs", 1
        )
    return kernel, kernel.kernel


def compose(channel: Node, kernel: Node) -> Node:
    """channel ∘ kernel: the kernel acts first."""
    kernel, first = _labelled(kernel)
    if first.outputs != channel.q:
        if isinstance(first, Factor):
            raise _misfit(first, (channel.q,))
        message = f"this kernel has {first.outputs} outputs, but the left side has q = {channel.q}"
        raise AlphabetError(message, 1)
    if first.strength == 1:
        return channel
    if first.strength == 0 or channel == trivial(channel.q):
        return trivial(first.q)
    if isinstance(channel, Primitive) and channel.kernel:
        product = _shortened(channel.kernel.after(first))
        label = f"({channel.label} ∘ {kernel.label})"
        return source(product, label[-200:]) if product.strength is None else potts(first.q, product.strength)
    if isinstance(channel, Compose):
        return compose(channel.channel, compose(channel.right, kernel))
    return Compose(channel, kernel)


def _shortened(kernel: Kernel) -> Kernel:
    """Each composition can double the digits of a rational, so very long ones become floats."""
    if kernel.exact:
        entries: Any = kernel.matrix.flat if kernel.strength is None else [kernel.strength]
        if max(entry.denominator for entry in entries).bit_length() > MAX_EXACT_BITS:
            if kernel.strength is None:
                return Kernel.from_matrix(kernel.matrix.astype(float)).made_from(kernel.fingerprint())
            return Kernel(kernel.q, Ball.of(kernel.strength))
    return kernel


def sending(targets: Sequence[int], channel: Node, label: str) -> Node:
    """The channel whose input x is the input targets[x] of this one."""
    rows = np.eye(channel.q, dtype=int)[list(targets)].tolist()
    return compose(channel, source(Kernel.from_matrix(rows), label))


def copies(count: Real, each: int = 1) -> int:
    """The k of A^⊗k, where A is a product of `each` channels."""
    if count % 1 or count < 1:
        raise ArgumentError(f"a ⊗-power must be a whole number, 1 or more, not {spell(count)}", 1)
    if count * each > MAX_ARITY:
        raise LimitError(f"this product has more channels than the limit of {MAX_ARITY}")
    return int(count)


def tensor(*channels: Node) -> Node:
    """A ⊗ B ⊗ …, written out. Its input is a tuple, whose first entry runs slowest."""
    sizes = [channel.q for channel in channels]
    if (q := math.prod(sizes)) > MAX_Q:
        hint = "compose it with a factor, as in (A ⊗ B) ∘ F, and it is never written out"
        raise LimitError(f"this product has more inputs than the limit of {MAX_Q}", hint=hint)
    if len(channels) == 1:
        return channels[0]
    if all(map(is_kernel, channels)):
        nodes, kernels = zip(*map(_labelled, channels), strict=True)
        if q * math.prod(kernel.outputs for kernel in kernels) <= _LARGEST_KRONECKER:
            product = Kernel.from_matrix(functools.reduce(np.kron, [kernel.matrix for kernel in kernels]))
            if not product.exact:
                product = product.made_from("".join(kernel.fingerprint() for kernel in kernels))
                product.rounding = sum(kernel.rounding + math.ulp(1) for kernel in kernels)
            return source(product, f"({' ⊗ '.join(node.label for node in nodes)})"[-200:])
    entries = np.unravel_index(range(q), sizes)
    looks = (sending(entries[i].tolist(), channel, f"entry {i}") for i, channel in enumerate(channels))
    return star(*looks)


def contract(channels: Sequence[Node], kernel: Node) -> Node:
    """(A ⊗ B ⊗ …) ∘ kernel, without writing out the product."""
    if len(channels) == 1:
        return compose(channels[0], kernel)
    kernel, first = _labelled(kernel)
    sizes = tuple(channel.q for channel in channels)
    if isinstance(first, Factor) and first.sizes != sizes:
        raise _misfit(first, sizes)
    if first.outputs != math.prod(sizes):
        raise AlphabetError(
            f"this kernel has {first.outputs} outputs, but the left side takes {_alphabets(sizes)}", 1
        )
    factor = first if isinstance(first, Factor) else Factor.from_kernel(first, sizes)
    return contracted(Contract(tuple(channels), factor, kernel.label))


def _misfit(factor: Factor, sizes: Sequence[int]) -> ArgumentError:
    message = f"this factor gives {_alphabets(factor.sizes)}, but the left side takes {_alphabets(sizes)}"
    if len(sizes) == len(factor.sizes):
        return AlphabetError(message, 1)
    return ArgumentError(message, 1, f"write M^⊗{len(factor.sizes)} for one channel on each of them")


def _alphabets(sizes: Sequence[int]) -> str:
    variables = "1 variable" if len(sizes) == 1 else f"{len(sizes)} variables"
    return f"{variables} with q = {sizes[0] if len(set(sizes)) == 1 else spell(sizes)}"


def contracted(node: Contract) -> Node:
    if isinstance(node.factor, Parity) and set(node.channels) == {identity(node.q)}:
        return identity(node.q)
    return trivial(node.q) if all(channel == trivial(channel.q) for channel in node.channels) else node


def star(*channels: Node) -> Node:
    q = common_q(channels)
    informative = tuple(channel for channel in channels if channel != trivial(q))
    if identity(q) in informative:
        return identity(q)
    if len(informative) < 2:
        return informative[0] if informative else trivial(q)
    return Star(informative)


def unfolded(channel: Node) -> Node:
    """The same channel, which no engine will take to be symmetric."""
    blank = Atoms([1], [[Fraction(1, channel.q)] * channel.q], symmetric=False)
    return Star((channel, Primitive(blank, "Trivial"))) if channel.symmetric else channel


def power(channel: Node, law: Law) -> Node:
    check_mean(law.mean)
    if law.mean == 0 or channel == trivial(channel.q):
        return trivial(channel.q)
    if isinstance(law, Count) and law.count == 1:
        return channel
    if channel == identity(channel.q) and isinstance(none := law.probability(0), Fraction) and not none:
        return channel  # a float's 0 may have underflowed
    return Power(channel, law)


def arrivals(channel: Node, rates: Sequence[Real]) -> Node:
    """Pois(rates[x]) looks when the input is x. If the rates are equal, use `power`."""
    if len(rates) != channel.q or min(rates) < 0:
        raise ArgumentError(f"each of the {channel.q} inputs needs a mean count of 0 or more", 1)
    check_mean(max(rates))
    return Arrivals(channel, tuple(rates))


def mix(weights: Sequence[Real], channels: Sequence[Node]) -> Node:
    """The mixture whose branch is revealed."""
    common_q(channels)
    for position, weight in enumerate(weights):
        if not 0 <= weight <= 1:
            raise ArgumentError(f"a weight must lie between 0 and 1, not {spell(weight)}", position)
    total = sum(weights)
    if not (total == 1 or (isinstance(total, float) and math.isclose(total, 1, rel_tol=1e-14))):
        raise InputError(f"the weights of a mixture must sum to 1, but these sum to {spell(total)}")
    merged: dict[Node, Real] = {}
    for weight, channel in zip(weights, channels, strict=True):
        if weight:
            merged[channel] = merged.get(channel, 0) + weight
    if len(merged) == 1:
        return next(iter(merged))
    return Mix(tuple(merged.values()), tuple(merged))


def operate(operator: Operator, *args: Any) -> Node:
    """operator(*channels, *arguments), with its symmetry and its traits checked."""
    channels = tuple(arg for arg in args if isinstance(arg, Node))
    arguments, q = args[len(channels) :], common_q(channels)
    result_q = operator.alphabet(q, *arguments) if operator.alphabet else q
    check_q(result_q)

    def check() -> tuple[Operator, Group, bool]:
        from chanalg.graph.claims import checked

        return checked(cast(Operator, operator.original), arguments, len(channels), q, result_q)

    use = operator.original, len(channels), q, repr(identity_of(arguments))
    operator, keeps, keeps_identity = uses.recall(use, check)
    if keeps_identity and set(channels) == {identity(q)}:
        return identity(result_q)
    if operator.symmetric_only and not all(channel.symmetric for channel in channels):
        raise asymmetry_error(operator)
    return Operate(operator, channels, arguments, result_q, keeps)


def asymmetry_error(definition: Definition, position: int = 0) -> ArgumentError:
    return ArgumentError(f"{definition.name} has no single meaning for an asymmetric channel", position)
