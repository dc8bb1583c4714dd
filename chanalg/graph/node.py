"""The nodes of the operator graph, one frozen class for each kind, and walks that do not recurse.

Make nodes with `build`, which checks their arguments and applies the exact rewrites.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from hashlib import blake2b
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from attrs import field, fields, frozen

from chanalg.common.errors import Span, Unsupported
from chanalg.extension.definitions import Measure, Operator, Query, namesake
from chanalg.graph.groups import Group, group_of
from chanalg.mathematics.distributions import Continuous, Kernel, LabelledAtoms, Real, Source
from chanalg.mathematics.factors import Factor
from chanalg.mathematics.laws import Count, Law
from chanalg.mathematics.priors import Prior

T = TypeVar("T")
_CLOSED: frozenset[Any] = frozenset()
_assign = object.__setattr__


def _digest(text: str) -> bytes:
    return blake2b(text.encode(errors="replace"), digest_size=16).digest()


@frozen(eq=False, repr=False)
class Node:
    """Nodes are equal when their structure is, so any dict keyed by nodes shares sub-expressions.

    `kind` is the type in the language, such as "channel" or "map", and `q` is 0 where there is no alphabet.
    `free` holds the variables that no map below binds. The node keeps every relabelling in `group`, provided
    that the values of those variables do. `key` is the same in every process, and sweeps record it.
    """

    tag: ClassVar[str]  # the name of the class in keys and in files
    span: Span | None = field(default=None, kw_only=True)
    kind: str = field(init=False)
    q: int = field(init=False)
    children: tuple[Node, ...] = field(init=False)
    group: Group = field(init=False)
    symmetric: bool = field(init=False)  # it keeps every permutation, which is each engine's fast case
    free: frozenset[Variable] = field(init=False)
    key: bytes = field(init=False)

    def _derive(
        self, kind: str, q: int, parts: tuple[Any, ...], definition: str = "", group: Group = Group.FULL
    ) -> None:
        """Fill in the fields above, from all that tells this node from others of its class."""
        children, free = tuple([part for part in parts if isinstance(part, Node)]), _CLOSED
        for child in children:
            free |= child.free
            if child.group is not Group.FULL:
                group &= child.group
        _assign(self, "kind", kind)
        _assign(self, "q", q)
        _assign(self, "children", children)
        _assign(self, "group", group)
        _assign(self, "symmetric", group is Group.FULL or Group.PERMUTATIONS in group)
        _assign(self, "free", free)
        _assign(self, "key", _digest(self._text(parts, definition)))

    def _text(self, parts: tuple[Any, ...], definition: str) -> str:
        return f"{self.tag} {self.q} {definition} {list(map(identity_of, parts))}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"<{self.tag} {self.kind} at q={self.q}: {self.key.hex()}>"

    def __reduce__(self) -> tuple[Any, ...]:
        given = {part.name: getattr(self, part.name) for part in fields(type(self)) if part.init}
        return functools.partial(type(self), **given), ()


@frozen(eq=False, repr=False)
class Primitive(Node):
    """A channel given by its atoms, its matrix or its continuous law. The label is only for people."""

    tag = "source"
    data: Source
    label: str

    def __attrs_post_init__(self) -> None:
        group = Group.FULL if self.data.symmetric else group_of(self.kernel) if self.kernel else Group.TRIVIAL
        self._derive("channel", self.data.q, (), group=group)

    def _text(self, parts: tuple[Any, ...], definition: str) -> str:
        text = self.data.fingerprint()
        return text + _class_mark(self.data, self.label) if isinstance(self.data, Continuous) else text

    @property
    def kernel(self) -> Kernel | None:
        """Its matrix, if its outputs are labelled, so that it may stand on the right of ∘."""
        if isinstance(self.data, LabelledAtoms):
            return self.data.kernel
        return self.data if isinstance(self.data, Kernel) else None


@frozen(eq=False, repr=False)
class Variable(Node):
    """The channel that a map is applied to."""

    tag = "variable"
    q: int
    name: str

    def __attrs_post_init__(self) -> None:
        self._derive("channel", self.q, (self.name,))
        _assign(self, "free", frozenset([self]))


@frozen(eq=False, repr=False)
class Compose(Node):
    """channel ∘ right. The right side acts first, and `kernel` is its matrix."""

    tag = "compose"
    channel: Node
    right: Primitive
    kernel: Kernel = field(init=False)

    def __attrs_post_init__(self) -> None:
        _assign(self, "kernel", self.right.kernel)
        self._derive("channel", self.kernel.q, (self.channel, self.kernel), group=group_of(self.kernel))


@frozen(eq=False, repr=False)
class Contract(Node):
    """(A ⊗ B ⊗ …) ∘ factor: the factor draws a tuple from the input, and each channel looks at one entry."""

    tag = "contract"
    channels: tuple[Node, ...]
    factor: Factor
    label: str = "factor"  # only for people

    def __attrs_post_init__(self) -> None:
        shifts = Group.SHIFTS if self.factor.keeps_shifts else Group.TRIVIAL
        group = shifts | Group.PERMUTATIONS if self.factor.keeps_permutations else shifts
        self._derive("channel", self.factor.q, (*self.channels, self.factor), group=group)


@frozen(eq=False, repr=False)
class Star(Node):
    """One independent look through each channel."""

    tag = "star"
    channels: tuple[Node, ...]

    def __attrs_post_init__(self) -> None:
        self._derive("channel", self.channels[0].q, self.channels)


@frozen(eq=False, repr=False)
class Power(Node):
    """channel^★law: a random number of independent looks."""

    tag = "power"
    channel: Node
    law: Law

    def __attrs_post_init__(self) -> None:
        self._derive("channel", self.channel.q, (self.channel, self.law))


@frozen(eq=False, repr=False)
class Arrivals(Node):
    """Pois(rates[x]) independent looks when the input is x. The rates differ, so the count is evidence."""

    tag = "arrivals"
    channel: Node
    rates: tuple[Real, ...]

    def __attrs_post_init__(self) -> None:
        self._derive("channel", self.channel.q, (self.channel, self.rates), group=Group.TRIVIAL)


@frozen(eq=False, repr=False)
class Mix(Node):
    """The mixture whose branch is revealed."""

    tag = "mix"
    weights: tuple[Real, ...]
    channels: tuple[Node, ...]

    def __attrs_post_init__(self) -> None:
        self._derive("channel", self.channels[0].q, (self.weights, *self.channels))


@frozen(eq=False, repr=False)
class Operate(Node):
    """operator(*channels, *arguments). `keeps` holds the symmetries that the operator passes on."""

    tag = "operate"
    operator: Operator
    channels: tuple[Node, ...]
    arguments: tuple[Any, ...]
    q: int
    keeps: Group

    def __attrs_post_init__(self) -> None:
        self._derive("channel", self.q, (*self.channels, *self.arguments), repr(self.operator), self.keeps)


@frozen(eq=False, repr=False)
class Map(Node):
    """variables ↦ bodies, with a body for each. Only a map of one channel has a `variable` and a `body`."""

    tag = "map"
    variables: tuple[Variable, ...]
    bodies: tuple[Node, ...]

    def __attrs_post_init__(self) -> None:
        self._derive("map", self.bodies[0].q, (*self.variables, *self.bodies))
        _assign(self, "free", self.free.difference(self.variables))

    @property
    def variable(self) -> Variable:
        return _only(self.variables)

    @property
    def body(self) -> Node:
        return _only(self.bodies)


def _only(members: tuple[T, ...]) -> T:
    if len(members) > 1:
        raise Unsupported("this needs a map of one channel, and not a system")
    return members[0]


@frozen(eq=False, repr=False)
class Recursion(Node):
    """One `member` of the tuple that a map makes of `starts`, when it is applied again and again.

    `system` is a key that all the members share.
    """

    map: Map
    starts: tuple[Node, ...]
    member: int = field(default=0, kw_only=True)
    system: bytes = field(init=False)

    @property
    def start(self) -> Node:
        """The start of a recursion on one channel."""
        return _only(self.starts)

    def sibling(self, member: int) -> Self:
        """Another member, in a time that does not grow with their number."""
        other = object.__new__(type(self))
        for part in fields(type(self)):
            _assign(other, part.name, getattr(self, part.name))
        other._become(member)
        return other

    def _derive_member(self, *parts: Any) -> None:
        self._derive("channel", self.starts[0].q, (self.map, *self.starts, *parts))
        _assign(self, "system", self.key)
        self._become(self.member)

    def _become(self, member: int) -> None:
        _assign(self, "member", member)
        _assign(self, "q", self.starts[member].q)
        _assign(self, "key", _digest(f"{self.system.hex()} {member}") if member else self.system)


@frozen(eq=False, repr=False)
class Fix(Recursion):
    """The limit of plain iteration."""

    tag = "fix"

    def __attrs_post_init__(self) -> None:
        self._derive_member()


@frozen(eq=False, repr=False)
class Iterate(Recursion):
    """The result of `count` steps."""

    tag = "iterate"
    count: int

    def __attrs_post_init__(self) -> None:
        self._derive_member(self.count)


@frozen(eq=False, repr=False)
class Members(Node):
    """A tuple, such as a system takes and gives. No engine sees this node."""

    tag = "members"
    items: tuple[Node, ...]

    def __attrs_post_init__(self) -> None:
        self._derive("tuple", max(item.q for item in self.items), self.items)


@frozen(eq=False, repr=False)
class Constant(Node):
    """A number or an offspring law."""

    tag = "constant"
    value: Any

    def __attrs_post_init__(self) -> None:
        self._derive("law" if isinstance(self.value, Law) else "number", 0, (self.value,))


@frozen(eq=False, repr=False)
class Arithmetic(Node):
    """An operator such as + or ^, or a function such as log or max, on numbers."""

    tag = "arithmetic"
    symbol: str
    operands: tuple[Node, ...]

    def __attrs_post_init__(self) -> None:
        self._derive("number", max(operand.q for operand in self.operands), (self.symbol, *self.operands))


@frozen(eq=False, repr=False)
class Compare(Node):
    """One of ≤ ≥ ≡ ≈ < >, on numbers."""

    tag = "compare"
    symbol: str
    left: Node
    right: Node

    def __attrs_post_init__(self) -> None:
        self._derive("verdict", max(self.left.q, self.right.q), (self.symbol, self.left, self.right))


@frozen(eq=False, repr=False)
class Measured(Node):
    """The average of a measure over a channel's posteriors."""

    tag = "measure"
    measure: Measure  # already given its arguments
    channel: Node
    arguments: tuple[Any, ...] = ()
    prior: Prior = None

    def __attrs_post_init__(self) -> None:
        parts = (self.channel, *self.arguments, *_stated(self.prior))
        self._derive("number", self.channel.q, parts, repr(self.measure))


@frozen(eq=False, repr=False)
class Question(Node):
    """query(*arguments), which a plugin answers. An argument that is not a node is identified by its repr."""

    tag = "query"
    query: Query
    arguments: tuple[Any, ...]
    kind: str
    q: int
    prior: Prior = None

    def __attrs_post_init__(self) -> None:
        self._derive(self.kind, self.q, (*self.arguments, *_stated(self.prior)), repr(self.query))


def _stated(prior: Prior) -> tuple[Any, ...]:
    return ("prior", prior) if prior else ()


@frozen(eq=False, repr=False)
class Under(Node):
    """A channel, a map or a tuple that is to be reported under a prior. No engine sees this node."""

    tag = "under"
    inner: Node
    prior: Prior

    def __attrs_post_init__(self) -> None:
        self._derive(self.inner.kind, self.inner.q, (self.inner, self.prior))


@frozen(eq=False, repr=False)
class Known(Node):
    """A number or a verdict that has already been computed. Equal results have equal tokens."""

    tag = "result"
    result: Any
    kind: str
    token: tuple[Any, ...]

    def __attrs_post_init__(self) -> None:
        self._derive(self.kind, self.result.q, self.token)


Family = Callable[[Real], Node]  # what a parameter of type `function` receives


class _Verbatim(str):
    __repr__ = str.__str__


def identity_of(value: Any) -> Any:
    """Something whose repr is equal only for equal values."""
    if isinstance(value, Node):
        return value.key
    if isinstance(value, tuple):
        return [identity_of(item) for item in value]
    if isinstance(value, Fraction):  # hex, because Python refuses to print a very long decimal integer
        return f"{value.numerator:x}/{value.denominator:x}"
    if isinstance(value, Kernel):
        return value.fingerprint()
    if isinstance(value, Law) and not isinstance(value, Count):
        call = repr(value)
        return _Verbatim(call + _class_mark(value, call))
    return value.tolist() if isinstance(value, np.ndarray) else value


def _class_mark(value: Law | Continuous, call: str) -> str:
    """Two plugins may spell different laws or channels alike, but their classes differ."""
    return namesake(f"the class of {call.partition('(')[0]}", type(value))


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
