"""Where a verdict flips, by bisection on simple fractions, so that an exact flip is met exactly."""

from __future__ import annotations

import functools
from collections.abc import Callable
from fractions import Fraction

from chanalg.api import (
    ComputeError,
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


def takes_whole_numbers_only(family: Family, low: Real, high: Real) -> bool:
    if low % 1 or high % 1:
        return False
    try:
        family(low + Fraction(1, 2))
    except InputError:
        return True
    return False


def first_whole(is_past: Callable[[Fraction], bool], low: Real, high: Real) -> Fraction:
    """The first whole number past the flip."""
    before, after = Fraction(low), Fraction(high)
    while after - before > 1:
        middle = Fraction((before + after) // 2)
        before, after = (before, middle) if is_past(middle) else (middle, after)
    return after


def flip_of_verdict(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number:
    @functools.cache
    def verdict(x: Fraction) -> Verdict:
        try:
            found = evaluator.evaluate(family(x))
        except NotConverged as failure:
            return Verdict(None, failure.message)
        assert isinstance(found, Verdict)
        return found

    name, ends = getattr(family, "parameter", "x"), (Fraction(low), Fraction(high))
    first, last = map(verdict, ends)
    if first.value is None or last.value is None or first.value == last.value:
        words = {True: "true", False: "false", None: "undecided"}
        found = (
            f"at {name} = {build.spell(x)} it is {words[verdict(x).value]} ({verdict(x).reason})"
            for x in ends
        )
        raise InputError(f"the verdict does not flip in this range: {'; '.join(found)}")
    q, details = (
        first.q,
        {"below": "true" if first.value else "false", "above": "true" if last.value else "false"},
    )
    if takes_whole_numbers_only(family, low, high):
        whole = first_whole(lambda x: bool(verdict(x)) == last.value, low, high)
        return Number(whole, 0, _method(evaluator, family(low)), q, exact=whole, details=details)

    tolerance = evaluator.settings.tolerance(q)

    def narrow(is_past: Callable[[bool | None], bool]) -> tuple[Fraction, Fraction]:
        before, after = ends
        while after - before > tolerance:
            margin = (after - before) * 2 / 5
            middle = simplest_between(before + margin, after - margin)
            before, after = (before, middle) if is_past(verdict(middle).value) else (middle, after)
        return before, after

    # Undecided points belong to neither side, so the flip may lie anywhere among them.
    before, after = (
        narrow(lambda value: value != first.value)[0],
        narrow(lambda value: value == last.value)[1],
    )
    if before > after:
        raise ComputeError("the verdict flips more than once in this range", hint="narrow the range")
    value = simplest_between(before, after) if after - before <= tolerance else (before + after) / 2
    return Number(
        value, max(value - before, after - value), _method(evaluator, family(low)), q, details=details
    )


def _method(evaluator: Evaluator, node: Node) -> str:
    """The least certain method behind a verdict."""
    parts = node.children if node.op == "compare" else ()
    found = evaluator.evaluate(node)
    numbers = [*map(evaluator.evaluate, parts), *getattr(found, "witness", {}).get("gaps", {}).values()]
    methods = {number.method for number in numbers if isinstance(number, Number)}
    if not methods and any(part.op == "fix" for part in walk(node)):
        return "lattice"
    return least_certain(methods)
