"""Prove P ≤ Q from the shape of the two graphs: every operation keeps the order, and so does a limit."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

from chanalg.api import Count, Law, Node, Real, build
from chanalg.api.engines import (
    Arrivals,
    Compose,
    Contract,
    Fix,
    Group,
    Iterate,
    Mix,
    Operate,
    Power,
    Primitive,
    Recursion,
    Star,
    Variable,
)
from chanalg.api.toolkit import surely_at_most
from chanalg_plugins.channels.precision import precision_of
from chanalg_plugins.factors import check

# Budgets of the search. Past one, a proof may be missed, but no false one is found.
_MAX_GOALS = 3000
_MAX_DEPTH = 60
_MAX_UNFOLDINGS = 2
_MAX_FACTORS = 8
_MAX_COUNTS = 1000  # the terms of two laws that are compared one by one
_FLOAT_MARGIN = 1e-9  # derived: well above the rounding of a sum of that many probabilities

Proof = list[str]  # the rules used, outermost first
Goal = tuple[Node, Node]


def fewer(first: Law, second: Law) -> bool:
    """Whether the first count is stochastically at most the second."""
    geometric = all(law.call and law.call[0] == "Geom" for law in (first, second))
    if geometric or (first.poisson and second.poisson):
        return surely_at_most(first.mean, second.mean)
    if isinstance(first, Count) and isinstance(second, Count):
        return first.count <= second.count
    if repr(first) == repr(second):
        return True
    if (
        first.maximum is None
        or first.maximum > _MAX_COUNTS
        or second.maximum is None
        or second.maximum < first.maximum
    ):
        return False
    gaps = itertools.accumulate(first.probability(b) - second.probability(b) for b in range(first.maximum))
    return all(gap >= (0 if isinstance(gap, Fraction) else _FLOAT_MARGIN) for gap in gaps)


def _factors(node: Node) -> list[Node]:
    """Of nested ★ and short powers. It stops splitting them once there are too many to match."""
    factors, pending = list[Node](), [node]
    while pending and len(factors + pending) <= 2 * _MAX_FACTORS:
        match pending.pop(0):
            case Star(channels=channels):
                pending[:0] = channels
            case Power(channel=channel, law=Count(count=count)) if count <= _MAX_FACTORS:
                factors += [channel] * count
            case other:
                factors.append(other)
    return factors + pending


def _noise(node: Node) -> tuple[Node, Node, Real | None] | None:
    """A channel as A ∘ kernel, with λ if the kernel is Potts(λ)."""
    if isinstance(node, Compose):
        return node.channel, node.right, node.kernel.strength
    if isinstance(node, Primitive) and node.kernel and node.kernel.strength is not None:
        return build.identity(node.q), node, node.kernel.strength
    return None


def _after(node: Recursion, steps: int | None) -> tuple[Node, ...]:
    """All members of the same recursion, stopped after this many steps, or at its limit."""
    if steps is None:
        return tuple(map(node.sibling, range(len(node.starts))))
    return build.iterate_each(node.map, node.starts, steps)


def _unfolded(node: Recursion) -> Node:
    """A recursion with its last step written out."""
    before = _after(node, node.count - 1 if isinstance(node, Iterate) else None)
    return build.apply_each(node.map, before)[node.member]


def _surely_equal(first: object, second: object) -> bool:
    """Two irrational numbers may differ, and still round to one float."""
    if isinstance(first, tuple | list) and isinstance(second, tuple | list):
        return len(first) == len(second) and all(map(_surely_equal, first, second))
    if isinstance(first, Fraction | float) and isinstance(second, Fraction | float):
        return surely_at_most(first, second) and surely_at_most(second, first)
    return first == second


def _noisier(strength: Real, other: Real, reversal: int | None) -> bool:
    """Whether Potts(strength) = Potts(other) ∘ Potts(μ) for some μ from −1/reversal, or else from 0, to 1."""
    size, other_size = (-value if value < 0 else value for value in (strength, other))
    if strength == 0 or (strength < 0) == (other < 0):
        return surely_at_most(size, other_size)
    return reversal is not None and surely_at_most(size * reversal, other_size)


def _same_monotone_operation(low: Node, high: Node) -> str | None:
    """The name of the operation that makes both, if it keeps the order of each of its channels."""
    if isinstance(low, Mix) and isinstance(high, Mix) and _surely_equal(low.weights, high.weights):
        return "mixing"
    if isinstance(low, Contract) and isinstance(high, Contract):
        return "⊗" if low.factor.fingerprint() == high.factor.fingerprint() else None
    if isinstance(low, Arrivals) and isinstance(high, Arrivals):
        return "a count of looks" if _surely_equal(low.rates, high.rates) else None
    if isinstance(low, Operate) and isinstance(high, Operate) and low.operator is high.operator:
        alike = _surely_equal(low.arguments, high.arguments) and low.channels[0].q == high.channels[0].q
        return low.operator.name if alike and low.operator.monotone else None
    return None


class Prover:
    """`compare` settles a goal between two channels with no variable in them, by other means."""

    def __init__(self, symmetric: bool, compare: Callable[[Node, Node], bool]) -> None:
        self.symmetric, self.compare = symmetric, compare
        self.assumed: list[Goal] = []  # the hypotheses of inductions, each about fresh variables
        self.known: dict[tuple[Node, Node, int], Proof | None] = {}
        self.goals = itertools.count()

    def prove(self, low: Node, high: Node, unfoldings: int = 0, depth: int = 0) -> Proof | None:
        if low == high or (low, high) in self.assumed:
            return []
        if low == build.trivial(low.q) or high == build.identity(high.q):
            return ["Trivial ≤ A ≤ Id"]
        key = (low, high, unfoldings)
        if key not in self.known and depth < _MAX_DEPTH and next(self.goals) < _MAX_GOALS:
            self.known[key] = None
            self.known[key] = self._search(low, high, unfoldings, depth)
        return self.known.get(key)

    def _search(self, low: Node, high: Node, unfoldings: int, depth: int) -> Proof | None:
        ways = ((rule, goals, unfoldings) for rule, goals in self._rules(low, high, unfoldings, depth))
        for rule, goals, used in itertools.chain(ways, self._unfoldings(low, high, unfoldings + 1)):
            proof = [rule] if rule else []
            for goal in goals:
                if (steps := self.prove(*goal, used, depth + 1)) is None:
                    break
                proof += steps
            else:
                return list(dict.fromkeys(proof))
        if depth and not low.free | high.free and self.compare(low, high):
            return ["two of the parts have a coupling, checked in rationals"]
        return None

    def _unfoldings(self, low: Node, high: Node, used: int) -> Iterator[tuple[str, list[Goal], int]]:
        rule = "a limit is a fixed point, and an iterate is the image of the one before"
        if isinstance(low, Recursion) and used <= _MAX_UNFOLDINGS:
            yield rule, [(_unfolded(low), high)], used
        if isinstance(high, Recursion) and used <= _MAX_UNFOLDINGS:
            yield rule, [(low, _unfolded(high))], used

    def _rules(self, low: Node, high: Node, unfoldings: int, depth: int) -> Iterator[tuple[str, list[Goal]]]:
        """Each rule that fits, with the goals that it leaves."""
        for below, above in list(self.assumed):
            if low == below and isinstance(low, Variable):
                yield "", [(above, high)]
            if high == above and isinstance(high, Variable):
                yield "", [(low, below)]
        yield from self._noise_rules(low, high)
        if (faint := precision_of(low)) and (sharp := precision_of(high)) and surely_at_most(faint, sharp):
            yield "more Gaussian noise degrades", []
        if isinstance(high, Power):
            if isinstance(low, Power) and fewer(low.law, high.law):
                yield "a ★-power grows with its channel and its count", [(low.channel, high.channel)]
            if fewer(Count(1), high.law):
                yield "A ≤ A ★ B", [(low, high.channel)]
        splits = []
        if isinstance(high, Star):
            yield from (("A ≤ A ★ B", [(low, factor)]) for factor in high.channels)
            if isinstance(low, Star):
                splits.append((list(low.channels), list(high.channels)))
        for lows, highs in [*splits, (_factors(low), _factors(high))]:
            if 1 < len(lows) <= len(highs) <= 2 * _MAX_FACTORS:
                fits = [[self.prove(a, b, unfoldings, depth + 1) is not None for b in highs] for a in lows]
                if chosen := _matching(fits):
                    yield "★ keeps the order, and A ≤ A ★ B", [(lows[a], highs[b]) for b, a in chosen.items()]
        if name := _same_monotone_operation(low, high):
            yield f"{name} keeps the order", list(zip(low.children, high.children, strict=True))
        if isinstance(low, Operate) and low.operator is check:
            if name:
                yield "⊞ is commutative", list(zip(low.channels[::-1], high.children, strict=True))
            for part in low.channels:
                if self.symmetric or (Group.SHIFTS in part.group and not part.free):
                    yield "A ⊞ B ≤ A, if shifting A's input only relabels its outputs", [(part, high)]
        if isinstance(low, Mix):
            yield "mixing keeps the order", [(branch, high) for branch in low.channels]
        if isinstance(high, Mix):
            yield "mixing keeps the order", [(low, branch) for branch in high.channels]
        yield from self._inductions(low, high)

    def _noise_rules(self, low: Node, high: Node) -> Iterator[tuple[str, list[Goal]]]:
        """A ∘ Potts(μ) ≤ A for every μ if A is symmetric, and for μ ≥ 0 always."""
        reversal = low.q - 1 if self.symmetric else None
        if not (left := _noise(low)):
            return
        inner, kernel, strength = left
        if (right := _noise(high)) and right[0].q == inner.q:
            other_inner, other_kernel, other = right
            if kernel == other_kernel or (
                strength is not None and other and _noisier(strength, other, reversal)
            ):
                yield "∘ keeps the order, and more noise degrades", [(inner, other_inner)]
        degrades = strength is not None and (self.symmetric or surely_at_most(Fraction(0), strength))
        if isinstance(low, Compose) and degrades:
            yield "A ∘ Potts(λ) ≤ A", [(inner, high)]

    def _inductions(self, low: Node, high: Node) -> Iterator[tuple[str, list[Goal]]]:
        rule = "by induction on the steps: the starts are in order, and each step keeps it"

        def fresh(like: Node) -> Node:
            return build.variable(like.q, f"induction {next(self.goals)}")

        def in_step(left: Recursion, right: Recursion, *starts: Sequence[Node]) -> list[Goal]:
            xs, ys = ([fresh(start) for start in side] for side in starts)
            self.assumed += zip(xs, ys, strict=True)
            images = build.apply_each(left.map, xs), build.apply_each(right.map, ys)
            return [*zip(*starts, strict=True), *zip(*images, strict=True)]

        if isinstance(low, Fix) and isinstance(high, Fix) and _same_shape(low, high):
            yield rule, in_step(low, high, low.starts, high.starts)
        if isinstance(low, Iterate) and isinstance(high, Iterate) and _same_shape(low, high):
            shared = min(low.count, high.count)
            yield rule, in_step(low, high, _after(low, low.count - shared), _after(high, high.count - shared))
        if isinstance(low, Recursion) and len(low.starts) == 1:
            self.assumed.append((x := fresh(low), high))
            yield rule, [(low.start, high), (build.apply(low.map, x), high)]
        if isinstance(high, Recursion) and len(high.starts) == 1:
            self.assumed.append((low, y := fresh(high)))
            yield rule, [(low, high.start), (low, build.apply(high.map, y))]


def _same_shape(first: Recursion, second: Recursion) -> bool:
    alphabets = [[start.q for start in node.starts] for node in (first, second)]
    return first.member == second.member and alphabets[0] == alphabets[1]


def _matching(fits: list[list[bool]]) -> dict[int, int] | None:
    """A column of its own for each row: the row of each column used."""
    from scipy.sparse import csgraph, csr_array

    columns = csgraph.maximum_bipartite_matching(csr_array(fits), perm_type="column").tolist()
    return None if -1 in columns else {column: row for row, column in enumerate(columns)}
