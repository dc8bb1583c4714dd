"""A sweep, checked before any work: its columns, and its rows read back as results."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from chanalg.common.errors import ChanalgError, InputError
from chanalg.common.settings import Settings
from chanalg.language.expressions import Expression
from chanalg.language.parser import parse
from chanalg.language.session import Session, Statement, plain_name, printing
from chanalg.language.tree import Tree
from chanalg.results import Number, Table, Verdict
from chanalg.sweeps.grid import Grid, Point
from chanalg.sweeps.identity import Identity
from chanalg.sweeps.store import COMPUTED_BY, Store
from chanalg.sweeps.task import Quantity, Task, quantities, title

_PROBES = 1000  # a budget: a source that is refused at so many points of the grid is taken to be wrong
_Q_PROBES = 5  # a budget: q is taken to be unused if it changes the graph at none of so many points


class _Sample(NamedTuple):
    """A source, compiled at one point."""

    point: Point
    session: Session
    printed: list[Statement]


class Plan:
    def __init__(
        self,
        sources: Sequence[str | Expression] | Mapping[str, str | Expression],
        over: Mapping[str, Any],
        bindings: Sequence[tuple[str, Any]],
        settings: Settings,
        q: int | None,
    ) -> None:
        self.grid = Grid(over)
        given = [str(name) for name in sources] if isinstance(sources, Mapping) else []
        sources = list(sources.values() if isinstance(sources, Mapping) else sources)
        self.task = Task(sources, list(over), bindings, settings, q)
        self._check_parameters(q)
        if not given:
            self._name_columns()
        samples = self._samples()
        statements = printing(chain(*(sample.printed for sample in samples)))
        self._check_q_matters()
        if given and any(len(sample.printed) != 1 for sample in samples):
            raise InputError("each source that is given a name must print one value")
        self.titles = given or list(map(title, statements))
        is_named = given or any(self.task.names) or len(statements) > 1
        names = iter(self.titles if is_named else [None])
        self.task.quantities = [
            [quantities(statement, session, next(names)) for statement in printed]
            for _, session, printed in samples
        ]
        self.columns = self._columns(settings.bounds)
        self.identity = Identity(self.task, self.grid, q, given, _keys(statements))

    def _samples(self) -> list[_Sample]:
        return [next(self._compiled(position)) for position in range(len(self.task.sources))]

    def _name_columns(self) -> None:
        """`NAME = EXPR`, as a whole source, is a column unless it only serves a later one.

        Where no source prints anything, each named number is a column, and so is what a script leaves unread.
        """
        sources, samples = self.task.sources, self._samples()
        is_silent = not any(sample.printed for sample in samples)
        for position, (source, sample) in enumerate(zip(sources, samples, strict=True)):
            trees = parse(source) if isinstance(source, str) else ()
            is_whole = len(trees) == 1
            for name, is_read in _bindings(trees, sources[position + 1 :]) if is_silent or is_whole else ():
                kind = _kind(sample.session, name)
                if kind and (not is_read or (is_silent and is_whole and kind == "number")):
                    self.task.names[position].append(name)

    def table(self, store: Store) -> Table:
        """If another release computed some rows, its notes say so, and a last column says which."""
        axes, shown, notes = self.grid.axes, self.task.row_quantities, store.inherited()
        last = ["status", COMPUTED_BY] if notes else ["status"]
        rows = tuple(
            (
                *self.grid.point(index),
                *(self._result(one, row, store) for one in shown),
                *(row[name] for name in last),
            )
            for index, row in enumerate(store.rows())
        )
        columns = (*axes, *(quantity.name for quantity in shown), *last)
        return Table("; ".join(self.titles), columns, rows, self.q(store), notes, parameters=tuple(axes))

    def blank(self) -> Table:
        """The table's columns, with no rows."""
        return Table("", (*self.grid.axes, *(quantity.name for quantity in self.task.row_quantities)), ())

    def q(self, store: Store) -> int:
        """The q of every value, or 0 if they have none in common."""
        found = {facts["q"] for facts in store.record.facts.values()} - {0}
        return found.pop() if len(found) == 1 and "q" not in self.grid.axes else 0

    def _result(self, quantity: Quantity, row: Mapping[str, Any], store: Store) -> Any:
        value = row[quantity.name]
        if value in (None, "") or quantity.kind == "table":
            return value or None
        facts = store.record.facts[quantity.name]
        q = int(row.get("q", facts["q"]))
        if quantity.kind == "verdict":
            return Verdict(value in (True, "true"), "as found by the sweep", q)
        cells = (row.get(quantity.column(part)) for part in ("error", "lower", "upper"))
        error, lower, upper = (None if cell in (None, "") else float(cell) for cell in cells)
        return Number(value, error or 0, row["method"], q, facts["unit"], lower=lower, upper=upper)

    def _columns(self, bounds: bool) -> list[str]:
        columns = list(self.grid.axes)
        extra: list[str] = []
        for quantity in self.task.row_quantities:
            columns.append(quantity.name)
            if quantity.kind == "number" or quantity.name == "value":
                columns.append(quantity.column("error"))
            if quantity.kind == "number" and bounds:
                extra += quantity.column("lower"), quantity.column("upper")
        columns += "method", "status", *extra
        if twice := [name for name in columns if columns.count(name) > 1]:
            raise InputError(f"two columns would be named {twice[0]}", hint="rename or remove one")
        return columns

    def _check_parameters(self, q: int | None) -> None:
        uses, bindings = Session().uses, [(plain_name(name), value) for name, value in self.task.bindings]
        needed = {"q"}.union(*map(uses, self.task.sources))
        for name, value in reversed(bindings):
            if name in (*needed, "M", "prior") and isinstance(value, str | Expression):
                needed |= uses(value)
        fixed = {name for name, _ in bindings} | ({"q"} if q or self.task.settings.prior else set())
        for name in self.task.parameters:
            if plain_name(name) in fixed:
                raise InputError(f"{name} is both swept and given one value", hint="remove one of the two")
            if plain_name(name) not in needed:
                hint = "use it in the expression, and do not bind it there"
                raise InputError(f"the parameter {name} is never used", hint=hint)

    def _check_q_matters(self) -> None:
        if len(alphabets := self.grid.axes.get("q", [])) < 2:
            return
        where = self.task.parameters.index("q")
        for position in range(len(self.task.sources)):
            for point, _, printed in islice(self._compiled(position), _Q_PROBES):
                other = (*point[:where], alphabets[point[where] == alphabets[0]], *point[where + 1 :])
                try:
                    if _keys(printed) != _keys(self._compile(other, position).printed):
                        return
                except ChanalgError:
                    return
        raise InputError("the parameter q is never used: the expression fixes its own q")

    def _compile(self, point: Point, position: int) -> _Sample:
        session = self.task.session(point)
        for source in self.task.sources[:position]:
            with suppress(ChanalgError):
                session.compile(source)
        return _Sample(point, session, self.task.printed(session, position))

    def _compiled(self, position: int) -> Iterator[_Sample]:
        """One source at points of the grid where it is in range. If there are none, its error is raised."""
        errors, probes = [], random.Random(0).sample(range(self.grid.size), min(self.grid.size, _PROBES))
        for point in map(self.grid.point, probes):
            try:
                yield self._compile(point, position)
            except ChanalgError as error:
                errors.append(error)
        if len(errors) == len(probes):
            raise errors[0]


def _bindings(trees: Sequence[Tree], later: Sequence[str | Expression]) -> list[tuple[str, bool]]:
    """The names that a script binds, each with whether it is read afterwards, there or in a later source."""
    read, found = set().union(*map(Session().uses, later)), []
    for tree in reversed(trees):
        if tree.op == "binding" and tree.value not in ("q", "prior", "M"):
            found.append((tree.value, tree.value in read))
        read.update(tree.names())
    return found[::-1]


def _kind(session: Session, name: str) -> str | None:
    """That of a name's value. A function has none."""
    try:
        node = session.copy().compile(name)[0].node
    except ChanalgError:
        return None
    return node.kind if node else None


def _keys(statements: Sequence[Statement]) -> list[str]:
    return [statement.node.key.hex() for statement in statements if statement.node]
