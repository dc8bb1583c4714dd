"""The points of a sweep: every combination of its parameters' values, the last varying fastest."""

import math
import sys
from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import islice
from numbers import Real
from typing import Any

from chanalg.common.errors import InputError, LimitError
from chanalg.graph.build import check_q
from chanalg.language.session import Session
from chanalg.results import Number

MAX_POINTS = 10**7  # a budget: the store keeps 8 bytes for each point
_TOO_LARGE: Any = sys.float_info.max  # `math.isfinite` would overflow on a huge integer
_FORM = "write LOW:HIGH:COUNT, such as 0:1:11, or a list, such as 3,4,5"

Point = tuple[float, ...]


class Grid:
    def __init__(self, over: Mapping[str, str | Iterable[Any]]) -> None:
        if not (isinstance(over, Mapping) and over and all(isinstance(name, str) for name in over)):
            raise InputError("a sweep needs a parameter to vary", hint='name it, as in {"d": [3, 4]}')
        given = {name: _given(name, values) for name, values in over.items()}
        self.size = math.prod(count for count, _ in given.values())
        if self.size > MAX_POINTS:
            raise LimitError("this sweep is over the limit of 1e7 points")
        self.axes = {name: _axis(name, values) for name, (_, values) in given.items()}
        self._positions = [{value: i for i, value in enumerate(axis)} for axis in self.axes.values()]

    def point(self, index: int) -> Point:
        values = []
        for axis in reversed(self.axes.values()):
            index, position = divmod(index, len(axis))
            values.append(axis[position])
        return tuple(reversed(values))

    def index(self, row: Mapping[str, Any]) -> int:
        """That of a row's point. Raises KeyError for one that is not on the grid."""
        index = 0
        for name, positions in zip(self.axes, self._positions, strict=True):
            index = index * len(positions) + positions[float(row[name])]
        return index


def _given(name: str, values: str | Iterable[Any]) -> tuple[int, Iterable[Any]]:
    """How many values there are, before a range is written out, and those values."""
    if isinstance(values, str):
        return _parse(name, values)
    if not isinstance(values, Iterable):
        raise InputError(f"the values of {name} must be a list, or text such as 0:1:11, not {values!r}")
    listed = list(islice(values, MAX_POINTS + 1))
    if not listed:
        raise InputError(f"{name} has no values", hint=_FORM)
    return len(listed), listed


def _axis(name: str, given: Iterable[Any]) -> list[float]:
    values: list[float] = []
    for value in given:
        if not (isinstance(value, float | Real) and abs(value) < _TOO_LARGE):
            raise InputError(f"the values of {name} must be finite numbers, not {value!r}")
        number = float(value)
        values.append(int(number) if number.is_integer() and abs(number) < 2**53 else number)
    if len(set(values)) < len(values):
        raise InputError(f"{name} takes one of its values twice")
    if name == "q":
        for q in values:
            if not isinstance(q, int):
                raise InputError(
                    f"q must be a whole number, not {q:g}", hint="list its values, as in q=3,4,5"
                )
            check_q(q)
    return values


def _parse(name: str, text: str) -> tuple[int, Iterable[Any]]:
    if ":" not in text:
        return text.count(",") + 1, map(_constant, text.strip("[] ").split(","))
    if text.count(":") != 2:
        raise InputError(f"cannot read the range {name}={text}", hint=_FORM)
    low, high, count = map(_constant, text.split(":"))
    if count % 1 or count < (1 if low == high else 2):
        raise InputError(f"the count in {name}={text} must be a whole number, 2 or more", hint=_FORM)
    step = (high - low) / max(int(count) - 1, 1)
    scale = low.denominator * step.denominator
    first, stride = int(low * scale), int(step * scale)
    return int(count), ((first + stride * position) / scale for position in range(int(count)))


def _constant(text: str) -> Fraction:
    match [result for _, result in Session().run(text)]:
        case [Number() as number] if math.isfinite(number.value):
            return number.exact or Fraction(number.value)
    raise InputError(f"{text.strip()!r} is not a finite number", hint=_FORM)
