"""Prove P ≤ Q from the shape of the two graphs: every operation keeps the order, and so does a limit."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from fractions import Fraction

from chanalg.api import Count, Law, Node, Real, build

_MAX_GOALS = 3000
_MAX_DEPTH = 60
_MAX_UNFOLDINGS = 2
_MAX_FACTORS = 8
_RECURSIONS = ("fix", "iterate")

Proof = list[str]  # the rules used, outermost first
Goal = tuple[Node, Node]


def fewer(first: Law, second: Law) -> bool:
    """Whether the first count is stochastically at most the second."""
    family = repr(first).partition("(")[0]
    if family in ("Pois", "Geom") and repr(second).startswith(family + "("):
        return first.mean <= second.mean
    if isinstance(first, Count) and isinstance(second, Count):
        return first.count <= second.count
    if repr(first) == repr(second):
        return True
    if (
        first.maximum is None
        or first.maximum > 1000
        or second.maximum is None
        or second.maximum < first.maximum
    ):
        return False
    gaps = itertools.accumulate(first.probability(b) - second.probability(b) for b in range(first.maximum))
    return all(gap >= (0 if isinstance(gap, Fraction) else 1e-9) for gap in gaps)


def _factors(node: Node) -> list[Node]:
    if node.op == "star":
        return [factor for child in node.children for factor in _factors(child)]
    if node.op == "power" and isinstance(node.args[1], Count) and node.args[1].count <= _MAX_FACTORS:
        return [node.args[0]] * node.args[1].count
    return [node]


def _noise(node: Node) -> tuple[Node, Node, Real | None] | None:
    """A channel as A ∘ kernel, with λ if the kernel is Potts(λ)."""
    if node.op == "compose":
        return node.args[0], node.data, node.args[1].strength
    strength = build.kernel_of(node).strength if build.is_kernel(node) else None
    return None if strength is None else (build.identity(node.q), node, strength)


def _unfolded(node: Node) -> Node:
    """A recursion with its last step written out."""
    f, start = node.args[:2]
    return build.apply(f, node if node.op == "fix" else build.iterate(f, start, node.args[2] - 1))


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
        if low.op in _RECURSIONS and used <= _MAX_UNFOLDINGS:
            yield rule, [(_unfolded(low), high)], used
        if high.op in _RECURSIONS and used <= _MAX_UNFOLDINGS:
            yield rule, [(low, _unfolded(high))], used

    def _rules(self, low: Node, high: Node, unfoldings: int, depth: int) -> Iterator[tuple[str, list[Goal]]]:
        """Each rule that fits, with the goals that it leaves."""
        for below, above in list(self.assumed):
            if low == below and low.op == "variable":
                yield "", [(above, high)]
            if high == above and high.op == "variable":
                yield "", [(low, below)]
        yield from self._noise_rules(low, high)
        if low.op == high.op == "power" and fewer(low.args[1], high.args[1]):
            yield "a ★-power grows with its channel and its count", [(low.args[0], high.args[0])]
        if high.op == "power" and fewer(Count(1), high.args[1]):
            yield "A ≤ A ★ B", [(low, high.args[0])]
        if high.op == "star":
            yield from (("A ≤ A ★ B", [(low, factor)]) for factor in high.children)
        splits = [(list(low.children), list(high.children))] if low.op == high.op == "star" else []
        for lows, highs in [*splits, (_factors(low), _factors(high))]:
            if 1 < len(lows) <= len(highs) <= 2 * _MAX_FACTORS:
                fits = [[self.prove(a, b, unfoldings, depth + 1) is not None for b in highs] for a in lows]
                if chosen := _matching(fits):
                    yield "★ keeps the order, and A ≤ A ★ B", [(lows[a], highs[b]) for b, a in chosen.items()]
        if low.op == high.op and low.op in ("mix", "operate"):
            plain = [[arg for arg in node.args if not isinstance(arg, Node)] for node in (low, high)]
            alike = plain[0] == plain[1] and low.data is high.data and low.children[0].q == high.children[0].q
            if alike and (low.op == "mix" or low.data.monotone):
                name = "mixing" if low.op == "mix" else low.data.name
                yield f"{name} keeps the order", list(zip(low.children, high.children, strict=True))
        if low.op == "mix":
            yield "mixing keeps the order", [(branch, high) for branch in low.children]
        if high.op == "mix":
            yield "mixing keeps the order", [(low, branch) for branch in high.children]
        yield from self._inductions(low, high)

    def _noise_rules(self, low: Node, high: Node) -> Iterator[tuple[str, list[Goal]]]:
        """A ∘ Potts(μ) ≤ A for every μ if A is symmetric, and for μ ≥ 0 always."""
        least = Fraction(-1, low.q - 1) if self.symmetric else 0
        if not (left := _noise(low)):
            return
        inner, kernel, strength = left
        if (right := _noise(high)) and right[0].q == inner.q:
            other = right[2]
            if kernel == right[1] or (
                strength is not None and other and least <= Fraction(strength) / Fraction(other) <= 1
            ):
                yield "∘ keeps the order, and more noise degrades", [(inner, right[0])]
        if low.op == "compose" and strength is not None and strength >= least:
            yield "A ∘ Potts(λ) ≤ A", [(inner, high)]

    def _inductions(self, low: Node, high: Node) -> Iterator[tuple[str, list[Goal]]]:
        rule = "by induction on the steps: the starts are in order, and each step keeps it"

        def fresh() -> Node:
            return build.variable(low.q, f"induction {next(self.goals)}")

        if low.op in _RECURSIONS and high.op in _RECURSIONS:
            (f, first, *m), (g, second, *n) = low.args, high.args
            if m and n:
                shared = min(m + n)
                first, second = (
                    build.iterate(f, first, m[0] - shared),
                    build.iterate(g, second, n[0] - shared),
                )
            if low.op == high.op:
                self.assumed.append((x := fresh(), y := fresh()))
                yield rule, [(first, second), (build.apply(f, x), build.apply(g, y))]
        if low.op in _RECURSIONS:
            self.assumed.append((x := fresh(), high))
            yield rule, [(low.args[1], high), (build.apply(low.args[0], x), high)]
        if high.op in _RECURSIONS:
            self.assumed.append((low, y := fresh()))
            yield rule, [(low, high.args[1]), (low, build.apply(high.args[0], y))]


def _matching(fits: list[list[bool]]) -> dict[int, int] | None:
    """A column of its own for each row, by augmenting paths: the row of each column used."""
    owners: dict[int, int] = {}

    def place(row: int, seen: set[int]) -> bool:
        for column, fit in enumerate(fits[row]):
            if fit and column not in seen:
                seen.add(column)
                if column not in owners or place(owners[column], seen):
                    owners[column] = row
                    return True
        return False

    return owners if all(place(row, set()) for row in range(len(fits))) else None
