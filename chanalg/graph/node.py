"""Nodes of the operator graph, and walks over it that do not recurse.

op          kind      args                            data
source      channel   (label,)                        Atoms, Kernel or Continuous
variable    channel   (name,)
compose     channel   (channel, Kernel)               the kernel's source node
star        channel   channels
power       channel   (channel, Law)
mix         channel   (weights, *channels)
operate     channel   (*channels, *arguments)         Operator
fix         channel   (map, start)
iterate     channel   (map, start, count)
map         map       (variable, body)
constant    number    (Real,)
arithmetic  number    (symbol, *numbers)              symbols: + - * / ^ neg log exp sqrt
measure     number    (channel,)                      Measure
compare     verdict   (symbol, number, number)        symbols: ≤ ≥ ≡ ≈ < >
query       any       arguments                       Query
law         law       (Law,)
result      any       (token,)                        a result that is already known
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from hashlib import blake2b
from typing import Any, TypeVar

import numpy as np
from attrs import field, frozen

from chanalg.distributions import Kernel, Real
from chanalg.errors import Span

T = TypeVar("T")
_NONE: frozenset[Any] = frozenset()


@frozen(eq=False, repr=False)
class Node:
    """Nodes are equal when their structure is, so any dict keyed by nodes shares sub-expressions.

    `q` is 0 where there is no alphabet. `symmetric` says that nothing below breaks the permutation symmetry
    of the inputs. An argument that is not a node is identified by its repr.
    """

    op: str
    kind: str
    q: int
    args: tuple[Any, ...]
    data: Any = None
    span: Span | None = None
    children: tuple[Node, ...] = field(init=False)
    symmetric: bool = field(init=False)
    free: frozenset[Node] = field(init=False)
    key: bytes = field(init=False)

    def __attrs_post_init__(self) -> None:
        children = tuple([arg for arg in self.args if isinstance(arg, Node)])
        symmetric, free = self.op != "compose" or self.args[1].symmetric, _NONE
        for child in children:
            symmetric, free = symmetric and child.symmetric, free | child.free
        if self.op == "source":
            symmetric, content = self.data.symmetric, self.data.fingerprint()
        else:
            name = getattr(self.data, "name", "")
            content = f"{self.op} {self.q} {name} {list(map(_identity, self.args))}"
        assign = object.__setattr__
        assign(self, "key", blake2b(content.encode(errors="replace"), digest_size=16).digest())
        assign(self, "children", children)
        assign(self, "symmetric", symmetric)
        if self.op in ("variable", "map"):
            free = frozenset([self]) if self.op == "variable" else free - {self.args[0]}
        assign(self, "free", free)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"<{self.op} {self.kind} at q={self.q}: {self.key.hex()}>"


Family = Callable[[Real], Node]  # what a parameter of type `function` receives


def _identity(arg: Any) -> Any:
    if isinstance(arg, Node):
        return arg.key
    if isinstance(arg, Fraction):  # hex, because Python refuses to print a very long decimal integer
        return f"{arg.numerator:x}/{arg.denominator:x}"
    if isinstance(arg, Kernel):
        return arg.fingerprint()
    if isinstance(arg, tuple):
        return [_identity(item) for item in arg]
    return arg.tolist() if isinstance(arg, np.ndarray) else arg


def postorder(root: T, below: Callable[[T], Sequence[T]]) -> Iterator[T]:
    """Each distinct item once, after those below it."""
    seen, stack = {root}, [(root, iter(below(root)))]
    while stack:
        for child in stack[-1][1]:
            if child not in seen:
                seen.add(child)
                stack.append((child, iter(below(child))))
                break
        else:
            yield stack.pop()[0]


def walk(root: Node, enter: Callable[[Node], bool] = lambda node: True) -> Iterator[Node]:
    """Each distinct node once, children first. A node that fails `enter` is given without its children."""
    return postorder(root, lambda node: node.children if enter(node) else ())
