"""Typed terms: names are resolved and functions applied, but q is still open.

op          kind              args                        data
constant    number, text…                                 a Fraction, a str, an array or None
zero        number                                        the literal 0, which may stand for Trivial
q, prior    number, list                                  what is in force
variable    channel, number                               its name
each        number            (list,)                     its name: a variable that runs over the list
spread      list, number      (number, *eaches)           None for its values, or the symbol that joins them
chances     number                                        the prior, entry by entry beside a posterior
node        any               (M,) for a map              a Node
list        list              items
tuple       tuple             items
member      channel           (a call on a system,)       its place in the result
arithmetic  number            operands                    the symbol
compare     verdict           (left, right)               the symbol
real        number            (number,)                   a number used as a parameter
count       law               (real,)
pinned      any               (term,)                     what was in force at its line
under       any               (call, prior)
call        any               arguments                   a Call
trivial, compose, star, power                             as in the graph
weighted    weighted          (*weights, *channels)       terms of a mixture that may have more to come
mix         channel           (*weights, *channels)       whether to scale the weights to sum to 1
map         map               (variable, body)            both are tuples in a system
formula     formula           (variable, body)            a function of a posterior
family      family            (variable, body)            a function of a number, as a solver's argument
closure     function          the parameters that it sees their names, and the top-level names that it uses
native      function…         (real,) for a number        a Python function that needs a real number
definition  function                                      a Definition, or the name of a function such as log
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from chanalg.common.errors import InputError
from chanalg.common.settings import DEFAULT_Q
from chanalg.extension.definitions import Definition
from chanalg.graph.node import postorder
from chanalg.language.printer import place
from chanalg.language.tree import Tree
from chanalg.mathematics.priors import Prior

_serial = itertools.count()
_NOTHING: frozenset[Term] = frozenset()


class Call(NamedTuple):
    """`types` has the parameter type of each argument. A call in a default ignores the stated q."""

    definition: Definition
    types: tuple[str, ...]
    in_default: bool = False


class InForce(NamedTuple):
    """What `q = …` and `prior = …` have stated. A prior of None is uniform.

    The keyword prior of one call states no q. It only offers its length, so it is kept even if uniform.
    """

    q: int | None = None
    prior: Prior = None

    @property
    def default(self) -> int:
        """The q of a name whose surroundings do not fix it."""
        return self.q or len(self.prior or ()) or DEFAULT_Q

    def at(self, q: int | None) -> InForce:
        """After q = …, when a prior of another size lapses."""
        return InForce(q, self.prior if q == self.q else None)


class Term:
    """`places` has the tree in which each argument was written.

    `memo` has what it lowered to, so that a script takes linear time.
    A number is `measured` if numerics must find it. A term `waits` if such a number is a parameter in it.
    """

    __slots__ = ("args", "data", "free", "kind", "measured", "memo", "op", "places", "tree", "waits")

    def __init__(
        self,
        op: str,
        kind: str,
        tree: Tree,
        args: tuple[Term, ...] = (),
        data: Any = None,
        places: tuple[Tree, ...] | None = None,
    ) -> None:
        self.op, self.kind, self.tree, self.args, self.data = op, kind, tree, args, data
        self.places = tree.args if places is None else places
        self.memo: dict[Any, Any] = {}
        free, measured, waits = _NOTHING, False, False
        for arg in args:
            if arg.free and arg.free is not free:
                free = free | arg.free if free else arg.free
            measured, waits = measured or arg.measured, waits or arg.waits
        if op in ("variable", "each"):
            free = free | {self}
        elif op in ("map", "family", "formula"):
            free = free - args[0].free
        elif op == "spread":
            free = free.difference(args[1:])
        self.free: frozenset[Term] = free
        self.waits: bool = waits or (op == "real" and measured)
        self.measured: bool = kind == "number" and op != "real" and (measured or op in ("call", "node"))

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        return None, {name: getattr(self, name) for name in self.__slots__} | {"memo": {}}

    def on(self, args: tuple[Term, ...]) -> Term:
        return Term(self.op, self.kind, self.tree, args, self.data, self.places)


def variable(kind: str, tree: Tree) -> Term:
    return Term("variable", kind, tree, (), f"%{next(_serial)}")


def each(entries: Term, tree: Tree, name: str) -> Term:
    name = tree.bare.value if tree.bare.op == "name" else name
    return Term("each", "number", tree, (entries,), f"{name}%{next(_serial)}", (tree,))


def spread(number: Term, tree: Tree, symbol: str | None = None) -> Term:
    """The values of a number that runs over lists, as [1, 9]/10 does: listed, or joined by a symbol."""
    lists = [variable for variable in number.free if variable.op == "each"]
    outermost = [one for one in lists if not any(one in other.args[0].free for other in lists)]
    outermost.sort(key=lambda one: int(one.data.partition("%")[2]))
    return Term("spread", "number" if symbol else "list", tree, (number, *outermost), symbol, ())


def runs_over_lists(term: Term) -> bool:
    return any(variable.op == "each" for variable in term.free)


def together(items: Iterable[Term], tree: Tree) -> Term:
    items = tuple(items)
    places = tree.args if tree.op in ("tuple", "list") else (tree,) * len(items)
    return Term("tuple", "tuple", tree, items, None, places)


def unpinned(term: Term) -> Term:
    while term.op == "pinned":
        (term,) = term.args
    return term


def is_system(term: Term) -> bool:
    return term.op == "map" and term.args[0].op == "tuple"


def binder(kind: str, parameter: Term, body: Term, tree: Tree, name: str | None = None) -> Term:
    return Term(kind, kind, tree, (parameter, body), name, (tree, tree))


FREE_M = Term("variable", "channel", Tree("name", value="M"), (), "M")


def walk(root: Term, enter: Callable[[Term], bool] = lambda term: True) -> Iterator[Term]:
    """Each distinct term that passes `enter`, arguments first."""
    return postorder(root, lambda term: [*filter(enter, term.args)]) if enter(root) else iter(())


def fail(message: str, tree: Tree, hint: str | None = None) -> InputError:
    return InputError(message, place(tree), hint)
