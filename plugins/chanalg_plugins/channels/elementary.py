"""Channels given by a few numbers."""

import math
from fractions import Fraction

from chanalg.api import ArgumentError, Atoms, ChannelFamily, InputError, Kernel, Node, Real, build


def check_probability(name: str, value: Real, position: int = 0, hint: str | None = None) -> None:
    if not 0 <= value <= 1:
        hint = hint or "write a probability as a decimal or a fraction, such as 0.25 or 1/4"
        raise ArgumentError(f"{name} must lie between 0 and 1, not {build.spell(value)}", position, hint)


def check_total(name: str, values: tuple[Real, ...]) -> None:
    total = sum(values)
    if not (total == 1 or (isinstance(total, float) and math.isclose(total, 1, rel_tol=1e-14))):
        raise InputError(
            f"{name} must sum to 1, but these sum to {build.spell(total)}",
            hint="divide each by their sum; fractions such as 1/3 are exact",
        )


@ChannelFamily.define("Id")
def identity(q: int) -> Kernel:
    """The channel that reveals its input."""
    return Kernel(q, Fraction(1))


@ChannelFamily.define("Trivial")
def trivial(q: int) -> Kernel:
    """The channel that reveals nothing; also written 0."""
    return Kernel(q, Fraction(0))


@ChannelFamily.define("Potts(λ: number)")
def potts(q: int, strength: Real) -> Kernel:
    """Keeps its input with probability λ + (1 − λ)/q, or else changes it uniformly. −1/(q−1) ≤ λ ≤ 1."""
    lowest = Fraction(-1, q - 1)
    if strength < lowest or strength > 1:
        nearest = f"Potts({lowest}), the colouring channel" if strength < 0 else "Potts(1), which is Id"
        raise ArgumentError(
            f"at q = {q}, λ must lie between {lowest} and 1, not {build.spell(strength)}",
            hint=f"the nearest allowed is {nearest}",
        )
    return Kernel(q, strength)


@ChannelFamily.define("Coloring")
def coloring(q: int) -> Kernel:
    """Gives a uniform colour other than its input: Potts(−1/(q−1))."""
    return Kernel(q, Fraction(-1, q - 1))


@ChannelFamily.define("BSC(δ: number)", fixes_q=True)
def bsc(_: None, flip: Real) -> Kernel:
    """The binary symmetric channel, which flips its input with probability δ."""
    check_probability("δ", flip, hint="δ is the chance of a flip: write BSC(0.1) for 10%")
    return Kernel(2, 1 - 2 * flip)


@ChannelFamily.define("EC(ε: number)")
def erasure(q: int, erased: Real) -> Atoms | Node:
    """The erasure channel: it erases with probability ε, and otherwise reveals its input."""
    check_probability("ε", erased, hint="ε is the chance of erasure: write EC(0.1) for 10%")
    if erased == 1:
        return build.trivial(q)
    return Atoms([1 - erased, erased], [[1] + [0] * (q - 1), [Fraction(1, q)] * q])


@ChannelFamily.define("FSC(*π: number)", fixes_q=True)
def fsc(_: None, *posterior: Real) -> Atoms:
    """The fully symmetric channel whose every output has the posterior π, in some order."""
    for position, entry in enumerate(posterior):
        check_probability("each entry", entry, position, "give a posterior, such as FSC(1/2, 1/3, 1/6)")
    check_total("the entries of FSC", posterior)
    atoms = Atoms([1], [posterior])
    if not atoms.exact and len(set(map(float, posterior))) == 1 and any(p != posterior[0] for p in posterior):
        raise ArgumentError(
            "these entries differ by less than the floats that hold irrational ones can show",
            hint="write them as decimals or fractions, which are exact",
        )
    return atoms
