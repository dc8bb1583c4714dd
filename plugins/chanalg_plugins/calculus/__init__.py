"""Calculus on numbers that carry errors. The working modules load when first needed."""

from chanalg.api import ArgumentError, Evaluator, Family, Number, Query, Real


def _check_range(low: Real, high: Real) -> None:
    if not float(low) < float(high):
        raise ArgumentError("the low end of the range must be below the high end", 1)


@Query.define("derivative(function: function, at: number) -> number")
def derivative(evaluator: Evaluator, q: int, family: Family, at: Real) -> Number:
    """The slope of x ↦ number at a point. At a jump or a kink there is none, and that is an error."""
    from chanalg_plugins.calculus.curves import insistently
    from chanalg_plugins.calculus.slopes import slope

    return insistently(slope, evaluator, family, at)


@Query.define("solve(function: function, low: number, high: number) -> number")
def solve(evaluator: Evaluator, q: int, family: Family, low: Real, high: Real) -> Number:
    """Where x ↦ number passes through 0. A jump across 0 is no solution."""
    from chanalg_plugins.calculus.curves import Curve
    from chanalg_plugins.calculus.zeros import zero

    _check_range(low, high)
    return zero(Curve(evaluator, family, low, high), low, high)


@Query.define("maximize(function: function, low: number, high: number) -> number")
def maximize(evaluator: Evaluator, q: int, family: Family, low: Real, high: Real) -> Number:
    """The largest value of x ↦ number, and where it is reached, or approached beside a jump."""
    from chanalg_plugins.calculus.curves import insistently
    from chanalg_plugins.calculus.peaks import maximum

    _check_range(low, high)
    return insistently(maximum, evaluator, family, low, high)


@Query.define("integral(function: function, low: number, high: number) -> number")
def integral(evaluator: Evaluator, q: int, family: Family, low: Real, high: Real) -> Number:
    """The integral of x ↦ number, which may have jumps and kinks, and may be infinite at the ends."""
    from chanalg_plugins.calculus.areas import area
    from chanalg_plugins.calculus.curves import insistently

    return insistently(area, evaluator, family, low, high)
