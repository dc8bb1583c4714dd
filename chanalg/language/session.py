"""Names, the q in force and cached results: the one front end of the CLI, the REPL and `evaluate`."""

from __future__ import annotations

import copy
import warnings
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

from attrs import evolve

from chanalg.common.errors import InputError, Span, located
from chanalg.common.memo import Memo
from chanalg.common.settings import Settings
from chanalg.evaluation.evaluator import Evaluator
from chanalg.graph import build
from chanalg.graph.node import Node
from chanalg.language.checker import Checker
from chanalg.language.expressions import Expression, tree_of
from chanalg.language.names import subscripted
from chanalg.language.parser import parse, parse_expression, tokenize
from chanalg.language.printer import place, show
from chanalg.language.statements import alphabet, bindings, printed, prior
from chanalg.language.terms import FREE_M, InForce, Term
from chanalg.language.tree import Tree, bound_names, too_deep
from chanalg.mathematics.priors import Prior
from chanalg.results import Result


class Statement:
    """One statement, checked. It binds `name` or, if that is None, prints `node`."""

    def __init__(self, tree: Tree, terms: Mapping[str, Term]) -> None:
        self.name: str | None = ", ".join(bound_names(tree)) or None
        self.node: Node | None = None
        self._tree, self._term = tree, FREE_M
        kinds = {name: terms[name].kind for name in _reads(tree) if name in terms} if terms else {}
        self._kinds = {name: None if kind == "function" else kind for name, kind in kinds.items()}

    @property
    def text(self) -> str:
        return place(self._tree).text

    @property
    def echo(self) -> str:
        """How the statement was read: fully bracketed, in Unicode."""
        return show(self._tree, self._kinds)

    @property
    def latex(self) -> str:
        return show(self._tree, self._kinds, latex=True)

    def result(self, evaluator: Evaluator) -> Result:
        """The value that it prints. An error with no place of its own points to the whole statement."""
        assert self.node
        with located(self._tree.span):
            return evaluator.evaluate(self.node)

    def __repr__(self) -> str:
        return self.echo


def printing(statements: Iterable[Statement]) -> list[Statement]:
    """Those that print. There must be one."""
    if not (found := [statement for statement in statements if statement.node]):
        raise InputError("there is nothing to evaluate", hint="end with an expression that is not bound")
    return found


class Session:
    """Evaluates texts in turn. A channel or map that is bound takes the q in force wherever it is used."""

    def __init__(self, settings: Settings | None = None, q: int | None = None) -> None:
        self.bindings: dict[str, Expression] = {}
        self._terms: dict[str, Term] = {}
        self._memo, self._in_force = Memo(), InForce()
        self.q, self.settings = q, settings or Settings()

    @property
    def settings(self) -> Settings:
        """A prior among them is put in force, as by prior = …, and then belongs to the session."""
        return self._settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        if settings.prior is not None:
            self.bind("prior", settings.prior)
            settings = evolve(settings, prior=None)
        self._settings = settings

    @property
    def prior(self) -> Prior:
        """The prior in force, unless it is uniform."""
        return self._in_force.prior

    @property
    def q(self) -> int | None:
        """The stated alphabet size, if there is one."""
        return self._in_force.q

    @q.setter
    def q(self, q: Any) -> None:
        if q is not None:
            if isinstance(q, str | bool) or not hasattr(q, "__mod__") or q % 1 != 0:
                raise InputError(f"q must be a whole number, not {q!r}")
            build.check_q(int(q))
        self._in_force = self._in_force.at(q and int(q))

    @property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.settings, self._memo)

    def copy(self) -> Session:
        """A session with its own names, which shares this one's results."""
        other = copy.copy(self)
        other.bindings, other._terms = dict(self.bindings), dict(self._terms)
        return other

    def bind(self, name: str, value: Any) -> None:
        """Bind a name to source text, a number, an expression, a result, an array or a function."""
        tree = parse_expression(value) if isinstance(value, str) else tree_of(value)
        before = self._in_force
        self._compile([Tree("binding", (tree,), plain_name(name), tree.span)])
        if name == "prior" and before.q not in (None, self.q):
            size, self._in_force = self.q, before
            raise InputError(
                f"this prior has {size} entries, but q = {before.q}", hint="a prior fixes q itself"
            )

    def uses(self, source: str | Expression | Result) -> set[str]:
        """The names that a text takes from outside: those that it reads before binding them."""
        used: set[str] = set()
        bound: set[str] = set()
        for tree in _trees(source):
            used |= _reads(tree) - bound
            bound.update(bound_names(tree))
        return used

    def unread(self, source: str | Expression | Result) -> set[str]:
        """The bound names that neither a text nor another binding reads. M and a prior act unread."""
        idle = {name for name, term in self._terms.items() if name != "M" and term.op != "prior"}
        reads = (_reads(bound.tree) for bound in self.bindings.values())
        return idle and idle.difference(self.uses(source), *reads)

    def compile(self, source: str | Expression | Result) -> list[Statement]:
        """Check a whole text and make its bindings, computing nothing. An error changes nothing."""
        return self._compile(_trees(source))

    def run(self, source: str | Expression) -> Iterator[tuple[Statement, Result]]:
        """Compile a text now, and evaluate the statements that print as they are asked for."""
        evaluator, last = self.evaluator, self._terms.get("_")
        statements = self.compile(source)
        if any(statement.node for statement in statements):
            self._terms.pop("_")
            self._terms.update({"_": last} if last else {})

        def results() -> Iterator[tuple[Statement, Result]]:
            for statement in statements:
                if statement.node:
                    result = statement.result(evaluator)
                    self._terms["_"] = statement._term
                    yield statement, result

        return results()

    def _compile(self, trees: Sequence[Tree]) -> list[Statement]:
        draft = _Draft(self._terms, self._in_force, trees[-1].span.end if trees and trees[-1].span else 0)
        try:
            statements = list(map(draft.add, trees))
        except RecursionError:  # lists can be nested through names, which the parser does not see
            raise too_deep() from None
        self._terms.update(draft.terms.maps[0])
        self.bindings.update(draft.written)
        self._in_force = draft.in_force
        return statements


class _Draft:
    """What the statements of a text of this length change in a session, until they have all been checked."""

    def __init__(self, terms: dict[str, Term], in_force: InForce, length: int) -> None:
        self.terms, self.in_force, self._checker = ChainMap({}, terms), in_force, Checker(length)
        self.written: dict[str, Expression] = {}

    def add(self, tree: Tree) -> Statement:
        statement, context = Statement(tree, self.terms), (self._checker, self.terms, self.in_force)
        if statement.name == "q":
            self.in_force = alphabet(tree.args[0], *context)
        elif statement.name:
            for position, (name, term) in enumerate(bindings(tree, *context).items()):
                if name == "prior" and term.kind == "list":
                    self.in_force = prior(term, tree.args[0], self.in_force)
                    term = Term("prior", "list", tree)
                self.terms[name] = term
                self.written[name] = Expression(_bound_tree(tree, position), statement._kinds)
        else:
            statement.node, statement._term = printed(tree, *context)
            self.terms["_"] = statement._term
        return statement


def _bound_tree(statement: Tree, position: int) -> Tree:
    """What the name in this position on the left of = is bound to."""
    (value,) = statement.args
    return (
        value if statement.op == "binding" else Tree("index", (value, Tree("number", (), Fraction(position))))
    )


def plain_name(name: str) -> str:
    """A name as the language reads it: λ for \\lambda or 𝜆."""
    if name.isascii() and name.isidentifier():
        return name
    tokens = tokenize(name)
    if [token.kind for token in tokens] != ["name"]:
        hint = "start with a letter, and use letters, digits and _"
        raise InputError("this is not a name", Span(name, 0, len(name)), hint)
    return tokens[0].text


def _trees(source: Any) -> Sequence[Tree]:
    return parse(source) if isinstance(source, str) else [tree_of(source)]


def _reads(tree: Tree) -> set[str]:
    """The free names, with the λ of P_λ."""
    uses = tree.names()
    calls = (subscripted(use) for name, use in uses.items() if "_" in name)
    return set(uses).union(*(call.names() for call in calls if call))


def evaluate(
    source: str | Expression | Result,
    /,
    *,
    q: int | None = None,
    tol: float | None = None,
    engine: str | None = None,
    solver: str = Settings().solver,
    seed: int = 0,
    bounds: bool = False,
    bits: bool = False,
    memory: float = 4,
    **bindings: Any,
) -> Any:
    """The last value that a text prints, or the value of an expression.

    `tol` is an absolute error, and `memory` a cap in GiB. Each further keyword binds a name to a number,
    source text, an expression, a result, an array or a function; `M=` applies a map once, and `prior=` sets
    the prior.

    >>> evaluate("chi2(Potts(lam))", lam=0.5).exact
    Fraction(1, 2)
    """
    session = Session(Settings(tol, engine, solver, seed, bounds, bits, memory), q)
    for name, value in bindings.items():
        if name != "prior" or value is not None:  # None is uniform, as in Settings
            session.bind(name, value)
    unread = session.unread(source)
    last = printing(session.compile(source))[-1]
    for name in unread:
        fault = "a list" if name == "prior" else "an option of evaluate"
        warnings.warn(f"{name} is not {fault}, and the expression does not use it", stacklevel=2)
    return last.result(session.evaluator)
