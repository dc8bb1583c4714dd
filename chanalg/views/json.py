"""Results as JSON values. A number keeps every digit of its float, as in Python; infinity is "inf"."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from chanalg.mathematics.distributions import Atoms, Kernel
from chanalg.mathematics.priors import atoms_under
from chanalg.results import Channel, Limits, Number, Result, Table, Verdict

_MAX_BITS = 1000  # a longer fraction is given as a float alone


def render(result: Result) -> dict[str, Any]:
    kind, fields = _fields(result)
    return encode({"kind": kind, "q": result.q or None, **fields})


def _fields(result: Result) -> tuple[str, dict[str, Any]]:
    match result:
        case Number():
            optional = {
                "proved": None if result.lower is None else result.proved,
                "lower": result.lower,
                "upper": result.upper,
                "exact": _fraction(result.exact),
                "details": result.details or None,
            }
            stated = {name: value for name, value in optional.items() if value is not None}
            return "number", _pick(result, "value", "error", "method", "unit") | stated
        case Verdict():
            fields = _pick(result, "value", "margin", "reason", "witness")
            exact = {name: spelled for name, part in result.witness.items() if (spelled := _spelled(part))}
            return "verdict", fields | ({"exact": exact} if exact else {})
        case Channel():
            atoms = result.atoms and atoms_under(result.atoms, result.prior)
            return "channel", {"measures": result.measures, "atoms": atoms} | _prior(result)
        case Limits():
            return "map", _pick(result, "from_id", "from_weak", "weak_start", "agree") | _prior(result)
        case Table():
            return "table", _pick(result, "title", "columns", "rows", "notes") | {"rows": list(result.rows)}
    raise TypeError(f"there is no view of {type(result).__name__}")


def _pick(result: Result, *names: str) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names}


def _prior(result: Channel | Limits) -> dict[str, Any]:
    return {name: value for name, value in _pick(result, "prior", "notes").items() if value}


def _fraction(value: Fraction | None) -> str | None:
    fits = value is not None and max(value.numerator.bit_length(), value.denominator.bit_length()) < _MAX_BITS
    return str(value) if fits else None


def _spelled(value: Any) -> Any:
    """Fractions, alone or in lists, as text, so that a certificate can be checked exactly. Else None."""
    value = value.tolist() if isinstance(value, np.ndarray) and value.dtype == object else value
    if isinstance(value, list | tuple):
        parts = [item if type(item) is int else _spelled(item) for item in value]
        return parts if None not in parts and parts != list(value) else None
    return _fraction(value) if isinstance(value, Fraction) else None


def encode(value: Any) -> Any:
    """Any finding, in the types that strict JSON has."""
    match value:
        case float():
            return float(value) if math.isfinite(value) else None if math.isnan(value) else str(float(value))
        case str() | int() | None:
            return value
        case Result():
            return render(value)
        case Fraction():
            return float(value)
        case Mapping():
            return {str(key): encode(item) for key, item in value.items()}
        case list() | tuple():
            return [encode(item) for item in value]
        case np.ndarray() | np.generic():
            return encode(value.tolist())
        case Kernel():
            return encode(value.matrix)
        case Atoms():
            fields = {"symmetric": value.symmetric, "weights": value.weights, "posteriors": value.posteriors}
            if value.exact:
                spell = np.frompyfunc(_fraction, 1, 1)
                fields["exact"] = {"weights": spell(value.weights), "posteriors": spell(value.posteriors)}
            return encode(fields)
    return str(value)
