"""Python's numbers, arrays and results as parts of an expression."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from chanalg.common.errors import InputError
from chanalg.language.terms import Term
from chanalg.language.tree import Tree
from chanalg.language.values import known
from chanalg.results import Channel, Limits, Number, Verdict

_SHORT = 400  # a float array with more entries is not read as rationals


def table_of(value: Any) -> Any:
    """A list of items to read one by one or, for a matrix of floats or very many, an array of its own."""
    is_list = isinstance(value, list | tuple)
    if is_list and not all(isinstance(item, numbers.Real | list | tuple | np.ndarray) for item in value):
        return value
    try:
        array = np.array(value)
    except (ValueError, TypeError):
        return value
    if array.dtype.kind == "f" and (array.size > _SHORT or (array.ndim > 1 and not is_list)):
        if not np.isfinite(array).all():
            raise InputError("the entries of an array must be finite")
        return array
    return value if is_list else list(array.astype(int) if array.dtype == bool else array)


class Embedded:
    """A result or an array inside a syntax tree."""

    def __init__(self, value: Number | Verdict | Channel | Limits | np.ndarray[Any, Any]) -> None:
        self.value = value
        if isinstance(value, np.ndarray):
            self.kind, self.label = "list", f"{'×'.join(map(str, value.shape))} array"
        elif isinstance(value, Number):
            self.kind, self.label = "number", f"{value.value:.10g} ± {value.error:.2g}"
        elif isinstance(value, Verdict):
            self.kind, self.label = "verdict", str(value.value)
        else:
            self.kind, self.label = "channel", f"{value.node.kind} at q={value.q}"

    def term(self, tree: Tree, m: Term) -> Term:
        value = self.value
        if isinstance(value, np.ndarray):
            return Term("constant", "list", tree, (), value)
        if isinstance(value, Number) and value.exact is not None and not value.unit:
            return Term("constant", "number", tree, (), value.exact)
        if isinstance(value, Number | Verdict):
            return Term("node", self.kind, tree, (), known(value))
        if isinstance(value, Limits):
            return Term("node", "channel", tree, (m,), value.variants or value.node, (tree,))
        return value.origin or Term("node", "channel", tree, (), value.variants or value.node)
