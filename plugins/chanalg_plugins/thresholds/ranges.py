"""A family's parameter, its range, and the places that a search finds there."""

from collections.abc import Sequence
from fractions import Fraction

from chanalg.api import ArgumentError, Evaluator, Family, InputError, Number, Real, Unsupported
from chanalg.api.engines import Estimate

_NOT_WHOLE = Fraction(1, 1009)  # no usual multiple of this is a whole number


def parameter_of(family: Family) -> str:
    return getattr(family, "parameter", "x")


def checked_kind(
    evaluator: Evaluator, family: Family, low: Real, high: Real, kinds: tuple[str, ...] = ("map",)
) -> str:
    """The kind of the family's values, once both ends of the range are known to be allowed."""
    if not low < high:
        raise ArgumentError("the low end of the range must be below the high end", 1)
    kind = family(low).kind
    if kind not in kinds:
        raise ArgumentError(f"this function must give a {' or a '.join(kinds)}, not a {kind}")
    family(high)
    if evaluator.settings.bounds:
        raise Unsupported("no engine can bound a threshold, a branch or a condensation point")
    return kind


def takes_whole_numbers_only(family: Family, low: Real, high: Real) -> bool:
    if low % 1 or high % 1:
        return False
    try:
        family(low + _NOT_WHOLE)
    except InputError:
        return True
    return False


def need_continuous(family: Family, low: Real, high: Real, name: str) -> None:
    if takes_whole_numbers_only(family, low, high):
        hint = "use Pois(d), vary another parameter, or sweep"
        raise InputError(f"{name} needs a parameter that can vary continuously", hint=hint)


def are_apart(first: Number | Estimate, second: Number | Estimate) -> bool:
    return abs(first.value - second.value) > first.error + second.error


def distinct(found: Sequence[Number]) -> list[Number]:
    """In rising order. Of those that agree within their errors, the most precise stands for all."""
    kept: list[Number] = []
    for number in sorted(found, key=lambda number: number.error):
        if all(are_apart(number, other) for other in kept):
            kept.append(number)
    return sorted(kept, key=float)


def only_one(found: Sequence[Number], name: str, what: str) -> Number:
    if len(found) > 1:
        *others, last = (f"at {name} = {number.text}" for number in found)
        raise InputError(
            f"there are {len(found)} {what} in this range: {', '.join(others)} and {last}",
            hint="give a range that holds only one of them",
        )
    return found[0]
