"""Expressions in which a measured number is a parameter, such as Potts(C(A)/2).

The expression is evaluated again with each such measure moved by its error, each way, and the changes are
added to the errors of the result.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Mapping

from attrs import evolve

from chanalg.common.errors import ComputeError, InputError
from chanalg.evaluation.evaluator import Evaluator
from chanalg.extension.definitions import Query
from chanalg.graph.node import Arithmetic, Constant, Node, Question, walk
from chanalg.graph.variants import Variants
from chanalg.language.lowering import Lowering
from chanalg.language.printer import quote
from chanalg.language.terms import InForce, Term
from chanalg.mathematics.balls import Ball
from chanalg.mathematics.distributions import Real
from chanalg.results import Channel, Number, Result
from chanalg.results.arithmetic import calculate, constant, least_certain
from chanalg.results.spread import Spread

# Budgets for asking again: aim at this share of the tolerance, and at most this much more tightly.
_SAFETY, _MOST_TIGHTENING = 0.3, 1e-4
_HALVINGS = 52  # bring a parameter to the end of its range, within a rounding of its error
Moves = Mapping[Hashable, float]
_serials = itertools.count()


def _as_parameter(number: Number) -> Real:
    """A Ball, where it is not exact, so that a tiny measure survives in 1 − x."""
    if number.exact is not None:
        return number.exact
    return Ball.of(number.value) if math.isfinite(number.value) else number.value


class _Parameters:
    """Measures parameters, in nats. Each measure in `moves` is shifted by that multiple of its error."""

    def __init__(self, evaluator: Evaluator, moves: Moves) -> None:
        self.evaluator, self.moves = evaluator.using(bits=False), moves
        self.uncertain: dict[Hashable, str] = {}
        self._serial = next(_serials)

    def __call__(self, term: Term, root: Node) -> Real:
        found: dict[Node, Real] = {}
        for index, node in enumerate(walk(root, lambda node: isinstance(node, Arithmetic))):
            if isinstance(node, Arithmetic):
                found[node] = calculate(node.symbol, *(found[child] for child in node.children))
                continue
            if isinstance(node, Constant):
                found[node] = node.value
                continue
            number = self.evaluator.evaluate(node)
            assert isinstance(number, Number)
            found[node] = _as_parameter(number)
            if number.error:
                # Under a function, the node varies with its argument.
                key = (term, index) if term.free else node
                self.uncertain[key] = number.method
                if move := self.moves.get(key):
                    found[node] = calculate("+", found[node], Ball.of(move * number.error))
        if not math.isfinite(float(constant(found[root]))):
            raise InputError("a parameter must be finite, but this is infinite")
        return found[root]

    def choose(self, variants: Variants) -> Node:
        chosen = variants.centre
        for index, ends in enumerate(variants.ends):
            self.uncertain[variants, index] = variants.method
            if move := self.moves.get((variants, index)):
                chosen = ends[0 if move < 0 else -1]
        return chosen

    def __repr__(self) -> str:
        return f"parameters {self._serial}"


class _Question:
    def __init__(self, term: Term, in_force: InForce) -> None:
        self.term, self.in_force, self.identity = term, in_force, Lowering(in_force).digest(term)

    def __str__(self) -> str:
        return quote(self.term.tree)

    def __repr__(self) -> str:
        return f"<expression {self.identity}>"


def _answer(evaluator: Evaluator, _: int, question: _Question) -> Result:
    """An expression whose parameters are measured first, and whose errors include theirs."""
    result, wanted = _widened(evaluator, question), evaluator.settings.tol
    errors = [part.error for part in result.parts() if isinstance(part, Number) and part.method != "exact"]
    if wanted and max(errors, default=0) > wanted:
        return _widened(
            evaluator.using(tol=wanted * max(_SAFETY * wanted / max(errors), _MOST_TIGHTENING)), question
        )
    return result


class _Graphs:
    """The graphs of a question as its parameters move. The truth is in range, so no move need leave it."""

    def __init__(self, evaluator: Evaluator, question: _Question) -> None:
        self._evaluator, self._question = evaluator, question
        self.uncertain: dict[Hashable, str] = {}  # each parameter that has an error, with its method
        self._centre: Moves = {}
        try:
            self.centre = self._at({})
        except InputError:
            moves = ({key: sign} for key in list(self.uncertain) for sign in (-1, 1))
            if not (inside := next(filter(self._in_range, moves), None)):
                raise
            (key,) = inside
            self._centre = self._nearest(inside, key, 0)
            self.centre = self._at(self._centre)

    def ends(self, key: Hashable) -> list[Node]:
        moves = [self._nearest(self._centre, key, sign) for sign in (-1, 1)]
        if not any(abs(move[key]) == 1 for move in moves):  # as a count is, on both sides
            try:
                self._at({**self._centre, key: 1})
            except InputError as error:
                message = f"this parameter is not known exactly, and within its error {error.message}"
                raise ComputeError(message, error.span) from None
        return [self._at(move) for move in moves]

    def _at(self, moves: Moves) -> Node:
        parameters = _Parameters(self._evaluator, moves)
        try:
            return Lowering(self._question.in_force, parameters).node(self._question.term)
        finally:
            self.uncertain.update(parameters.uncertain)

    def _in_range(self, moves: Moves) -> bool:
        try:
            self._at(moves)
        except InputError:
            return False
        return True

    def _nearest(self, start: Moves, key: Hashable, goal: float) -> Moves:
        """From moves that are in range, with one parameter as near to `goal` as the range lets it go."""
        if self._in_range({**start, key: goal}):
            return {**start, key: goal}
        inside, outside = start.get(key, 0), goal
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            inside, outside = (
                (middle, outside) if self._in_range({**start, key: middle}) else (inside, middle)
            )
        return {**start, key: inside}


def _widened(evaluator: Evaluator, question: _Question) -> Result:
    graphs = _Graphs(evaluator, question)
    result, groups = evaluator.evaluate(graphs.centre), []
    for key in list(graphs.uncertain):
        groups.append([evaluator.evaluate(end) for end in graphs.ends(key)])
    if groups:
        method = least_certain(graphs.uncertain.values())
        result = Spread(result, groups, method).widened()
        if isinstance(result, Channel):
            # Binding the result measures its parameters afresh, to the tolerance that is then asked.
            origin = Term("pinned", "channel", question.term.tree, (question.term,), question.in_force)
            result = evolve(result, origin=origin)
    return result


_COMPUTED = Query("computed(expression: text) -> table", _answer)


def deferred(term: Term, in_force: InForce, q: int) -> Node:
    """A node that measures the term's parameters when it is evaluated."""
    kind = term.kind if term.kind in ("number", "verdict", "table") else "computed"
    return Question(_COMPUTED, (_Question(term, in_force),), kind, q, in_force.prior, span=term.tree.span)
