"""Density evolution for LDPC codes under belief propagation."""

import numpy as np

from chanalg.api import ArgumentError, Array, Law, Macro, Measure, Node, Operator, build


def _binary(q: int) -> int:
    if q != 2:
        raise ArgumentError(f"a parity check joins binary channels, but here q = {q}", hint="set q = 2")
    return 2


@Operator.define("check(A: channel, B: channel)", alphabet=_binary, monotone=True)
def check(first: Array, second: Array) -> tuple[Array, Array]:
    """The check-node convolution: the channel from x ⊕ x′ to A's output on x and B's on x′."""
    even = (first * second).sum(axis=1)
    odd = (first * second[:, ::-1]).sum(axis=1)  # not 1 − even, which would lose a tiny value
    posteriors = np.stack([even, odd], axis=1)[:, None]
    return np.ones_like(posteriors[..., 0]), posteriors


def _parity(channel: Node, count: int) -> Node:
    """The parity of `count` bits, each seen through the channel. Equal halves are computed once."""
    if count == 1:
        return channel
    half = _parity(channel, count // 2)
    whole = build.operate(check, half, half)
    return build.operate(check, whole, channel) if count % 2 else whole


@Macro.define("LDPC(variable_degree: law, check_degree: integer, noise: channel, M: channel = M) -> map")
def ldpc(q: int, variable_degree: Law, check_degree: int, noise: Node, message: Node) -> Node:
    """One round of decoding, from bits to checks and back. It succeeds if the limit from Trivial is Id."""
    if variable_degree.mean == 0:
        raise ArgumentError("the bits of a code must lie in some check")
    if check_degree < 2:
        raise ArgumentError(f"a check joins at least 2 bits, not {check_degree}", 1)
    return build.star(noise, build.power(_parity(message, check_degree - 1), variable_degree.excess()))


@Measure.define("equivocation(A: channel)", direction=-1, unit="nats")
def equivocation(posteriors: Array) -> Array:
    """The entropy of a uniform input given the output, which an EXIT chart plots."""
    return -(posteriors * np.log(np.where(posteriors > 0, posteriors, 1))).sum(axis=1)
