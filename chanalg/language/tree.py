"""The syntax tree that text and Python's operators both build.

op        args                     value
number                             a Fraction
text                               a str
name                               the name
object                             a Python value: a result, an array or a callable
group     (inner,)
list      items
tuple     items
index     (whole, position)
call      (callee, *arguments)
binding   (expression,)            the name: a statement, or a keyword argument
unpacking (expression,)            the names that its members are bound to
function  (body,)                  the parameters
negate    (operand,)
restrict  (operand,)
+ - * · / ★ ⊗ ⊞ ∘ ^ ^★ ^⊗ ^⊞ ** ≤ ≥ ≡ ≈ < >    (left, right)
"""

from __future__ import annotations

from collections.abc import Container, Generator, Iterable
from types import GeneratorType
from typing import Any, TypeAlias, TypeVar

from chanalg.common.errors import LimitError, Span
from chanalg.common.settings import MAX_NESTING

T = TypeVar("T")
Steps: TypeAlias = Generator[Any, Any, T]

SUMS, PRODUCTS, PAIRINGS = ("+", "-"), ("*", "·", "/", "★"), ("⊗", "⊞")
POWERS = ("^", "^★", "^⊗", "^⊞", "**")
COMPARISONS = ("≤", "≥", "≡", "≈", "<", ">")
FOLDS = {"min": "min", "max": "max", "sum": "+"}  # these take several numbers, and join them two at a time
FUNCTIONS = ("log", "exp", "sqrt", "abs", "tanh", *FOLDS)


class Tree:
    """`span` is None for a tree that was built in Python."""

    __slots__ = ("_names", "args", "op", "span", "value")

    def __init__(self, op: str, args: tuple[Tree, ...] = (), value: Any = None, span: Span | None = None):
        self.op, self.args, self.value, self.span = op, args, value, span
        self._names: dict[str, Tree] | None = None

    @property
    def bare(self) -> Tree:
        """This tree without the brackets around it."""
        tree = self
        while tree.op == "group":
            tree = tree.args[0]
        return tree

    def chain(self, operators: Container[str]) -> list[tuple[Tree | None, Tree]]:
        """The operands of a run such as a + b − c, each after the tree of the operator that joins it."""
        links: list[tuple[Tree | None, Tree]] = []
        tree = self
        while tree.op in operators:
            links.append((tree, tree.args[1]))
            tree = tree.args[0]
        return [(None, tree), *reversed(links)]

    def names(self) -> dict[str, Tree]:
        """The free names, each with its first use."""
        return drive(self._find_names())

    def _find_names(self) -> Steps[dict[str, Tree]]:
        if self._names is None:
            found: dict[str, Tree] = {}
            stack, seen = [self], set()
            while stack:
                tree = stack.pop()
                if tree.op == "name":
                    found.setdefault(tree.value, tree)
                elif tree.op == "function":
                    for name, use in (yield tree.args[0]._find_names()).items():
                        if name not in tree.value:
                            found.setdefault(name, use)
                elif tree not in seen:
                    seen.add(tree)
                    stack += reversed(tree.args)
            self._names = found
        return self._names


def bound_names(statement: Tree) -> tuple[str, ...]:
    """The names on the left of a statement's =."""
    return {"binding": (statement.value,), "unpacking": statement.value}.get(statement.op, ())


def too_deep(span: Span | None = None) -> LimitError:
    hint = "bind the inner parts to names" if span else None
    return LimitError(f"nesting is over the limit of {MAX_NESTING}", span, hint)


def drive(steps: Any) -> Any:
    """Run a recursion of any depth. A generator makes a call by yielding it, and is sent the result."""
    stack: list[Any] = []
    value: Any = steps
    while True:
        if type(value) is GeneratorType:
            stack.append(value)
            value = None
        elif not stack:
            return value
        try:
            value = stack[-1].send(value)
        except StopIteration as finished:
            stack.pop()
            value = finished.value


def gather(calls: Iterable[Any]) -> Steps[list[Any]]:
    """The results of several calls, in order. Python allows no `yield` in a comprehension."""
    results = []
    for call in calls:
        results.append((yield call))
    return results
