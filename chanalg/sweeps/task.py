"""What a worker does at each point: bind the parameters, evaluate, and flatten the results into a row."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextvars import Context
from functools import cache, cached_property
from importlib.metadata import version
from itertools import chain
from typing import Any, NamedTuple

from attrs import evolve

from chanalg.common.errors import ComputeError
from chanalg.common.settings import Settings
from chanalg.extension.registry import registry
from chanalg.graph.node import Map, Under
from chanalg.language.expressions import Expression
from chanalg.language.session import Session, Statement
from chanalg.results import Channel, Limits, Number, Result, Verdict, column_name
from chanalg.sweeps.failures import failed
from chanalg.sweeps.grid import Point
from chanalg.views.layout import methods
from chanalg.views.status import OK, UNDECIDED, status

SAME_INSTALLATION = "install the same chanalg and plugins on every worker"
_BATCH_SECONDS = 0.25  # a budget: a worker then returns what it has, so rows reach the file as they finish

Rows = tuple[list[dict[str, Any]], dict[str, Any]]


class Quantity(NamedTuple):
    """One number, verdict or table in each row. `path` leads to it inside the result of a statement."""

    name: str
    kind: str
    path: tuple[str, ...] = ()

    def column(self, part: str) -> str:
        return column_name(self.name, part)

    def pick(self, result: Result) -> Any:
        """None for a measure that the report had to leave out."""
        found: Any = result
        for step in self.path:
            found = found.measures.get(step) if isinstance(found, Channel) else getattr(found, step)
        return found


class Task:
    """For each source, `names` lists the bindings that are columns, and `quantities` those of each column."""

    def __init__(
        self,
        sources: Sequence[str | Expression],
        parameters: Sequence[str],
        bindings: Sequence[tuple[str, Any]],
        settings: Settings,
        q: int | None,
    ) -> None:
        self.sources, self.parameters, self.bindings = sources, parameters, bindings
        self.settings, self._blank = settings, Session(settings, q)
        self.names: list[list[str]] = [[] for _ in sources]
        self.quantities: list[list[list[Quantity]]] = []
        self.release = _release()
        texts = [*sources, *(value for _, value in bindings if isinstance(value, str | Expression))]
        self._definitions = set().union(*map(self._blank.uses, texts)) & registry().definitions.keys()

    def __reduce__(self) -> tuple[Any, ...]:
        from chanalg.sweeps.shipping import unpack

        return unpack, (Task, self._packed)

    @cached_property
    def _packed(self) -> bytes:
        from chanalg.sweeps.shipping import pack

        return pack(vars(self))

    @property
    def row_quantities(self) -> list[Quantity]:
        return list(chain(*chain(*self.quantities)))

    def session(self, point: Point) -> Session:
        """The parameters are bound first, so that the other bindings may use them."""
        session = self._blank.copy()
        for name, value in sorted(zip(self.parameters, point, strict=True), key=lambda pair: pair[0] != "q"):
            if name == "q":
                session.q = value
            else:
                session.bind(name, value)
        for name, value in self.bindings:
            session.bind(name, value)
        return session

    def printed(self, session: Session, position: int) -> list[Statement]:
        """Compile a source, and give what it prints or names."""
        statements = session.compile(self.sources[position])
        statements += [session.compile(name)[0] for name in self.names[position]]
        return [statement for statement in statements if statement.node]

    def limit_memory(self, room: float) -> None:
        """Plan for no more than this many GiB, whatever the settings allow."""
        self._blank.settings = evolve(self.settings, memory=min(self.settings.memory, room))

    def rows(self, points: Sequence[Point]) -> Rows:
        """The rows of the first points, at least one, and each quantity's q and unit."""
        self._check_installation()
        rows, deadline = [], time.monotonic() + _BATCH_SECONDS
        facts: dict[str, Any] = {}
        for point in points:
            rows.append(Context().run(self._row, point, facts))  # the engines' progress is not the sweep's
            if time.monotonic() > deadline:
                break
        return rows, facts

    def _check_installation(self) -> None:
        """A worker unlike the caller would write rows that pass for the caller's."""
        if self.release != _release():
            message = f"a worker has chanalg {_release()}, and this sweep is of {self.release}"
            raise ComputeError(message, hint=SAME_INSTALLATION)
        if missing := self._definitions - registry().definitions.keys():
            raise ComputeError(f"a worker has no plugin that defines {min(missing)}", hint=SAME_INSTALLATION)

    def _row(self, point: Point, facts: dict[str, Any]) -> dict[str, Any]:
        row: dict[str, Any] = dict(zip(self.parameters, point, strict=True))
        problems, results = [], []
        for quantities, outcome in self._outcomes(point):
            if isinstance(outcome, Exception):
                problems.append(failed(outcome))
                continue
            results.append(outcome)
            problems.append(status(outcome, self.settings.tol))
            for quantity in quantities:
                if (found := quantity.pick(outcome)) is None:
                    problems.append(UNDECIDED)
                    continue
                row |= _cells(quantity, found)
                facts[quantity.name] = {"q": found.q, "unit": getattr(found, "unit", None)}
        faults = dict.fromkeys(problem for problem in problems if problem != OK)
        return row | {"method": methods(results) or None, "status": "; ".join(faults) or OK}

    def _outcomes(self, point: Point) -> Iterator[tuple[list[Quantity], Result | Exception]]:
        """Whatever goes wrong at one point, a plugin's bug included, costs only that value."""
        session = None
        for position, printed in enumerate(self.quantities):
            try:
                session = session or self.session(point)
                statements = self.printed(session, position)
            except Exception as error:
                yield [], error
                continue
            for statement, quantities in zip(statements, printed, strict=True):
                assert statement.node
                try:
                    yield quantities, session.evaluator.evaluate(statement.node)
                except Exception as error:
                    yield [], error


@cache
def _release() -> str:
    return version("chanalg")


def _cells(quantity: Quantity, found: Result) -> Mapping[str, Any]:
    if isinstance(found, Number):
        parts = {quantity.column(part): getattr(found, part) for part in ("error", "lower", "upper")}
        return {quantity.name: found.value, **parts}
    return {quantity.name: found.value if isinstance(found, Verdict) else json.dumps(found.to_json())}


def title(statement: Statement) -> str:
    return " ".join(statement.text.split())


def quantities(statement: Statement, session: Session, name: str | None) -> list[Quantity]:
    """A channel gives its measures; a map, those of both its limits and whether they agree."""
    node, prefix = statement.node, f"{name}: " if name else ""
    node = node.inner if isinstance(node, Under) else node
    assert node
    if node.kind in ("number", "verdict"):
        return [Quantity(name or "value", node.kind)]
    if node.kind in ("table", "tuple") or (isinstance(node, Map) and len(node.variables) > 1):
        return [Quantity(name or "value", "table")]
    if node.kind not in ("channel", "map"):  # a parameter is itself measured, so only the result tells
        result = session.evaluator.evaluate(node)
        assert isinstance(result, Channel | Limits)
        node = result.node
    names = [measure.name for measure in session.evaluator.request(node).measures]
    if node.kind == "channel":
        return [Quantity(prefix + name, "number", (name,)) for name in names]
    starts = ("from_id", "from_weak")
    limits = [
        Quantity(f"{prefix}{name}_{start}", "number", (start, name)) for name in names for start in starts
    ]
    return [*limits, Quantity(f"{prefix}agree", "verdict", ("agree",))]
