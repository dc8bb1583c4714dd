"""Where a verdict flips, by bisection on simple fractions, so that an exact flip is met exactly."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from attrs import evolve

from chanalg.api import (
    Evaluator,
    Family,
    InputError,
    Node,
    NotConverged,
    Number,
    Real,
    Verdict,
    build,
    least_certain,
    simplest_between,
    walk,
)
from chanalg.api.engines import Fix
from chanalg.api.toolkit import Compare
from chanalg_plugins.thresholds.ranges import only_one, parameter_of, takes_whole_numbers_only

# Budgets.
_PARTS = 8  # of a range, whose ends are tried before any bisection
_LEEWAY = Fraction(1, 10)  # of a gap: how far from its middle a simpler fraction is taken
_SMALL = 10  # a parameter under its inverse, or a range under its inverse square, is given more digits
_LENIENCY = 10  # on the default tolerance, once a limit has proved too near its transition to be judged
_ROUGHEST = 1e-4  # a default tolerance above this is not loosened
_OFF_CENTRE = Fraction(1, 13)  # of that leeway, where simple fractions are avoided
_WORDS = {True: "true", False: "false", None: "undecided"}


class Flip(NamedTuple):
    """The verdict is decided, and differs, at `before` and `after`. It is undecided wherever tried inside."""

    before: Fraction
    after: Fraction
    is_whole: bool
    is_sharp: bool

    def number(self, method: str, q: int) -> Number:
        if self.is_whole and self.is_sharp:
            return Number(self.after, 0, method, q, exact=self.after)
        first = self.before + self.is_whole
        value = simplest_between(first, self.after) if self.is_sharp else (first + self.after) / 2
        return Number(value, max(value - first, self.after - value) + math.ulp(value), method, q)


class Flips:
    """`tolerance` gives how narrow a gap must get near a number of some size. None means whole numbers.

    A verdict on a limit `is_slow` at a critical point. Those are often simple, so then the points are not.
    """

    def __init__(
        self,
        verdict: Callable[[Fraction], bool | None],
        low: Fraction,
        high: Fraction,
        tolerance: Callable[[Fraction], float] | None,
        is_slow: bool = False,
        leniency: float = 1,
    ) -> None:
        self.leniency = leniency  # the factor on the tolerance beside an undecided point
        self.is_slow = is_slow
        self.verdict, self.low, self.high, self.tolerance = functools.cache(verdict), low, high, tolerance

    def find(self) -> list[Flip]:
        points = [self.low, self.high]
        while len(points) <= _PARTS and (
            gaps := [g for g in itertools.pairwise(points) if self._is_open(*g)]
        ):
            points = sorted([*points, *itertools.starmap(self._middle, gaps)])
        return self._between(points)

    def _is_open(self, first: Fraction, last: Fraction, leniency: float = 1) -> bool:
        if self.tolerance is None:
            return last - first > 1
        # A slow verdict's answer is the middle of the gap, which saves the slowest step.
        allowed = leniency * self.tolerance(max(abs(first), abs(last)))
        return last - first > (2 if self.is_slow else 1) * allowed

    def _middle(self, first: Fraction, last: Fraction) -> Fraction:
        if self.tolerance is None:
            return Fraction((first + last) // 2)
        middle, leeway = (first + last) / 2, (last - first) * _LEEWAY
        if self.is_slow:
            middle, leeway = middle + leeway * _OFF_CENTRE, leeway * _OFF_CENTRE**2
        return simplest_between(middle - leeway, middle + leeway)

    def _between(self, points: list[Fraction]) -> list[Flip]:
        decided = [place for place, x in enumerate(points) if self.verdict(x) is not None]
        return [
            flip
            for first, last in itertools.pairwise(decided)
            if self.verdict(points[first]) != self.verdict(points[last])
            for flip in self._narrowed(points[first : last + 1])
        ]

    def _narrowed(self, points: list[Fraction]) -> list[Flip]:
        """From two decided points with undecided ones between. The flip may lie anywhere among those."""
        undecided = points[-2] - points[1] if len(points) > 2 else 0
        first, last = max((points[0], points[1]), (points[-2], points[-1]), key=lambda gap: gap[1] - gap[0])
        # Undecided points are slow to judge, and placing their edge more closely would gain little.
        leniency = self.leniency if len(points) > 2 else 1
        if self._is_open(first, last, leniency) and last - first > undecided / 2:
            return self._between(sorted([*points, self._middle(first, last)]))
        is_whole = self.tolerance is None
        is_sharp = len(points) == 2 if is_whole else len(points) <= 3 and not self.is_slow
        return [Flip(points[0], points[-1], is_whole, is_sharp)]


def flip_of_verdict(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number:
    @functools.cache
    def verdict(x: Fraction) -> Verdict:
        try:
            found = evaluator.evaluate(family(x))
        except NotConverged as failure:
            return Verdict(None, failure.message)
        assert isinstance(found, Verdict)
        return found

    name, ends = parameter_of(family), (Fraction(low), Fraction(high))
    q = next((found.q for found in map(verdict, ends) if found.q), family(low).q)

    is_slow = any(isinstance(part, Fix) for end in ends for part in walk(family(end)))

    def tolerance(size: Fraction) -> float:
        """By default it shrinks with a small parameter or range; a slow verdict's is relative."""
        usual, width = evaluator.settings.tolerance(q), float(high - low)
        scale = min(_SMALL * width, max(float(size), usual * min(width, 1)))
        return evaluator.settings.tol or usual * max(min(1, _SMALL * scale), scale * is_slow)

    is_whole = takes_whole_numbers_only(family, low, high)
    may_loosen = is_slow and not evaluator.settings.tol and evaluator.settings.tolerance(q) < _ROUGHEST
    leniency = _LENIENCY if may_loosen else 1
    flips = Flips(
        lambda x: verdict(x).value, *ends, None if is_whole else tolerance, is_slow, leniency
    ).find()
    if not flips:
        findings = (
            f"at {name} = {build.spell(x)} it is {_WORDS[verdict(x).value]} ({verdict(x).reason})"
            for x in ends
        )
        raise InputError(f"the verdict does not flip in this range: {'; '.join(findings)}")
    numbers = []
    for flip in flips:
        sides = {"below": flip.before, "above": flip.after}
        method = least_certain(_method(evaluator, family(x), verdict(x)) for x in sides.values())
        details = {side: _WORDS[verdict(x).value] for side, x in sides.items()}
        numbers.append(evolve(flip.number(method, q), details=details))
    return only_one(numbers, name, "flips of the verdict")


def _method(evaluator: Evaluator, node: Node, verdict: Verdict) -> str:
    """The least certain method behind a verdict: that of its numbers, or else of a limit in it."""
    sides = node.children if isinstance(node, Compare) else ()
    evidence = [*map(evaluator.evaluate, sides), *verdict.witness.get("gaps", {}).values()]
    numbers = [number for number in evidence if isinstance(number, Number)]
    methods = [number.method for number in numbers]
    methods += [verdict.witness["method"]] if "method" in verdict.witness else []
    limits = [part for part in walk(node) if isinstance(part, Fix) and not part.free]
    if limits and not methods:
        methods = [evaluator.using(prior=None).measure("C", limits[0]).method]
    return least_certain(methods)
