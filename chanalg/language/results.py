"""Python's operators on Numbers that have been computed. They mean what the language's do."""

import math
import numbers
from decimal import Decimal
from typing import Any

from chanalg.language.tree import COMPARISONS
from chanalg.mathematics.rationals import simplest_rational
from chanalg.results import Number, arithmetic
from chanalg.results.units import Units


def operate(symbol: str, *operands: Any) -> Any:
    """A Number, or a bool for a comparison. It is in bits if an operand is."""
    if not all(isinstance(operand, Number | numbers.Real | Decimal) for operand in operands):
        return NotImplemented
    units = Units(any(isinstance(operand, Number) and operand.unit == "bits" for operand in operands))
    quantities = [units.quantity(_read(operand)) for operand in operands]
    if symbol not in COMPARISONS:
        return units.number(units.calculate(symbol, quantities))
    if operands[0] is operands[1]:
        return symbol not in "<>"
    left, right = map(units.number, quantities)
    return bool(arithmetic.compare(symbol, left, right, tolerance=0))


def _read(operand: Any) -> Any:
    if isinstance(operand, Number) or (isinstance(operand, float) and math.isinf(operand)):
        return operand
    return simplest_rational(operand)
