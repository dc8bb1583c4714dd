"""Nats and bits in one formula.

In bits, a measure of information is its number of bits, and a plain number is itself. Where `log` or `exp`
meets an amount of information it has base 2, so that an identity which holds in nats holds in bits:
log(q) − C(Id) = 0, and exp(C(Id)) = q. Anywhere else they are natural.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from attrs import evolve

from chanalg.common.errors import ChanalgError, InputError
from chanalg.mathematics.distributions import Real
from chanalg.results import Number, arithmetic

Value: TypeAlias = Real | Number
INFORMATION = ("nats", "bits")


class Quantity(NamedTuple):
    """A part of a formula, whose unit is that of information to the power `degree`.

    It is `informative` if a measure of information gave it that unit. Otherwise any degree comes from
    logarithms, `value` has them natural, and `binary` has them to base 2, if it is needed and has a value.
    """

    value: Value
    degree: float = 0
    informative: bool = False
    binary: Value | None = None


@functools.cache
def _log_two() -> Real:
    return arithmetic.calculate("log", Fraction(2))


def _apply(symbol: str, *values: Value) -> Value:
    """Constants stay as they are for as long as they can, since they have more digits than a Number."""
    constants = [value for value in values if not isinstance(value, Number)]
    if len(constants) == len(values):
        return arithmetic.calculate(symbol, *constants)
    return arithmetic.combine(symbol, [_as_number(value) for value in values])


def _as_number(value: Value) -> Number:
    return value if isinstance(value, Number) else arithmetic.constant(value)


class Units(NamedTuple):
    """Arithmetic in bits, or else in nats."""

    bits: bool

    @property
    def name(self) -> str:
        return "bits" if self.bits else "nats"

    def convert(self, number: Number) -> Number:
        """An amount of information in these units. Any other number is left as it is."""
        if number.unit not in INFORMATION or number.unit == self.name:
            return number
        converted = _as_number(_apply("/" if self.bits else "*", number, _log_two()))
        details = {k: self.convert(v) if isinstance(v, Number) else v for k, v in number.details.items()}
        return evolve(converted, unit=self.name, details=details)

    def quantity(self, value: Value) -> Quantity:
        if isinstance(value, Number) and value.unit in INFORMATION:
            return Quantity(self.convert(value), 1, True)
        return Quantity(value, binary=value)

    def number(self, quantity: Quantity) -> Number:
        number = _as_number(quantity.value)
        if quantity.informative and quantity.degree == 1:
            return evolve(number, unit=self.name)
        return evolve(number, unit=None) if number.unit in INFORMATION else number

    def calculate(self, symbol: str, operands: Sequence[Quantity]) -> Quantity:
        first = operands[0]
        if symbol in (*arithmetic.ALIKE, "*", "/"):
            operands = self.aligned(operands, summed=symbol in arithmetic.ALIKE)
        if symbol == "exp" and first.informative and self.bits:
            value = _apply("exp", _apply("*", first.value, _log_two()))
        else:
            value = _apply(symbol, *(operand.value for operand in operands))
        degree = _degree(symbol, operands)
        informative = first.informative or (symbol != "^" and operands[-1].informative)
        if informative and degree and symbol != "log":
            return Quantity(value, degree, True)
        if not self.bits or not degree:
            return Quantity(value, degree, binary=value)
        return Quantity(value, degree, binary=_binary(symbol, operands, value))

    def aligned(self, operands: Sequence[Quantity], summed: bool) -> Sequence[Quantity]:
        """The operands of a sum, a comparison, a product or a ratio, in one unit."""
        degrees = [operand.degree for operand in operands if operand.informative]
        if not (self.bits and degrees):
            return operands
        aligned = []
        for operand in operands:
            if operand.degree and not operand.informative:
                if operand.binary is None or (summed and operand.degree not in degrees):
                    raise InputError(
                        "it is not clear which of these logarithms are amounts of information, to be in bits",
                        hint="work in nats, and divide the result by log(2)",
                    )
                operand = operand._replace(value=operand.binary)
            aligned.append(operand)
        return aligned


def _degree(symbol: str, operands: Sequence[Quantity]) -> float:
    first, last = operands[0], operands[-1]
    match symbol:
        case "+" | "-" | "min" | "max":  # a plain number takes the unit of the other term
            return max(operands, key=lambda operand: (operand.informative, abs(operand.degree))).degree
        case "*":
            return first.degree + last.degree
        case "/":
            return first.degree - last.degree
        case "^":
            return first.degree and first.degree * float(last.value)
        case "sqrt":
            return first.degree / 2
        case "log":
            return 1
        case "exp" | "tanh":
            return 0
    return first.degree


def _binary(symbol: str, operands: Sequence[Quantity], natural: Value) -> Value | None:
    """The result with its logarithms to base 2. An exponent is a plain number, so it stays as it is."""
    if symbol == "log":
        return _apply("/", natural, _log_two())
    values = [operands[0].binary, operands[1].value] if symbol == "^" else [o.binary for o in operands]
    known = [value for value in values if value is not None]
    with contextlib.suppress(ChanalgError):  # 1/(1 − log(2)) is a fine number, unless it is read in bits
        return _apply(symbol, *known) if len(known) == len(values) else None
    return None
