"""What a report says, as lines and grids. The text and HTML views only set it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from chanalg.graph.build import spell
from chanalg.mathematics.distributions import Atoms, Kernel
from chanalg.mathematics.priors import Prior, atoms_under
from chanalg.results import Channel, Limits, Number, Result, Table, Verdict, specimens
from chanalg.results.arithmetic import combine
from chanalg.views import digits

_ROWS, _COLUMNS = 16, 12  # of an array or a list of atoms; JSON holds them all
_LONG = 10_000  # a budget: of a table with more rows, only the first and last are shown
_MOST_FRACTIONS = 10_000  # a budget: each takes some ten microseconds to reweight
_AGREEMENT = {
    True: "The two limits agree",
    False: "The two limits differ",
    None: "Their agreement is undecided",
}


class Grid(NamedTuple):
    """Rows of cells. An empty header is not shown."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


Block: TypeAlias = "str | Grid | list[Block]"  # a list is indented


def layout(result: Result) -> list[Block]:
    match result:
        case Number():
            return [f"{cell(result)}  {_context(result)}", _findings(result.details)]
        case Verdict():
            margin = {} if result.margin is None else {"margin": result.margin}
            heading = f"{cell(result)}: {result.reason}  {_context(result)}"
            return [heading.rstrip(), _findings({**margin, **result.witness})]
        case Channel():
            rows = [[name, "=", cell(n), *_origin(result, n)] for name, n in result.measures.items()]
            atoms = [] if result.atoms is None else _atoms(_shown_under(result.atoms, result.prior))
            return [
                f"channel  {_context(result)}",
                [Grid((), rows), *_details(result), *atoms, *result.notes],
            ]
        case Limits():
            return _limits(result)
        case Table():
            return _table(result)
    raise TypeError(f"there is no view of {type(result).__name__}")


def cell(value: Any, unit: bool = True, tolerance: float = 0) -> str:
    """Any value on one line."""
    match value:
        case Number():
            return _number(value, unit, tolerance)
        case Verdict():
            return "undecided" if value.value is None else cell(bool(value.value))
        case bool() | np.bool_():
            return "true" if value else "false"
        case Fraction():
            return digits.real(value)
        case float() | np.floating():
            return digits.real(float(value))
        case Channel():
            return ", ".join(f"{name} = {cell(number)}" for name, number in value.measures.items())
        case np.ndarray() if value.ndim == 0:
            return cell(value.item())
        case np.ndarray() | list() | tuple():
            rest = [f"… ({len(value)} in all)"] if len(value) > _COLUMNS else []
            return f"({', '.join([*map(cell, value[:_COLUMNS]), *rest])})"
    return "" if value is None else str(value)


def _number(number: Number, with_unit: bool, tolerance: float) -> str:
    shown = digits.estimate(number, tolerance)
    if "/" in shown:
        decimal = digits.real(number.value, 10)
        shown += f" {'=' if Fraction(decimal) == number.exact else '≈'} {decimal}"
    if with_unit and number.unit:
        shown += f" {number.unit}"
    if number.lower is not None and number.upper is not None:
        shown += f", {'proved' if number.proved else 'bounded'} in "
        shown += digits.interval(number.lower, number.upper)
    return shown


def numbers(values: Iterable[Any]) -> list[Number]:
    """Every Number in or among these values."""
    parts = (part for value in values if isinstance(value, Result) for part in value.parts())
    return [part for part in parts if isinstance(part, Number)]


def methods(values: Iterable[Any]) -> str:
    return " and ".join(_methods(values))


def _methods(values: Iterable[Any]) -> list[str]:
    """How these values were obtained. They are called exact only if all of them are."""
    found = {number.method for number in numbers(values)}
    return sorted(found - {"exact"} or found)


def _origin(result: Result, *values: Any) -> list[str]:
    """One more cell for a row's own method, where the heading names several."""
    return [f"({methods(values)})"] if len(_methods([result])) > 1 else []


def units(values: Iterable[Any]) -> str:
    return " and ".join(dict.fromkeys(number.unit for number in numbers(values) if number.unit))


def shared_unit(values: Iterable[Any]) -> str | None:
    """The unit of a column, if all its numbers have the same."""
    found = {number.unit for number in numbers(values)}
    return found.pop() if len(found) == 1 else None


def _context(result: Result) -> str:
    prior = getattr(result, "prior", None)
    stated = [f"q = {result.q}" if result.q else "", f"prior = {spell(prior)}" if prior else ""]
    facts = ", ".join(filter(None, [*stated, methods([result])]))
    return facts and f"({facts})"


def _findings(findings: Mapping[str, Any]) -> list[Block]:
    blocks: list[Block] = []
    for key, value in findings.items():
        name = str(key).replace("_", " ")
        if isinstance(value, Kernel):
            value = value.matrix
        match value:
            case Mapping():
                blocks += [f"{name}:", _findings(value)]
            case Atoms():
                blocks += [f"{name}:", _atoms(value)]
            case Number():
                blocks += [f"{name}: {cell(value)}", _findings(value.details)]
            case Result():
                first, *rest = layout(value)
                blocks += [f"{name}: {first}", *rest]
            case np.ndarray() | list() | tuple() if _is_matrix(value):
                rows = [[cell(entry) for entry in row[:_COLUMNS]] for row in value[:_ROWS]]
                cut = len(value) > _ROWS or len(value[0]) > _COLUMNS
                size = f" (a corner of {len(value)} × {len(value[0])})" if cut else ""
                blocks += [f"{name}{size}:", [Grid((), rows)]]
            case _:
                blocks.append(f"{name}: {cell(value)}")
    return blocks


def _is_matrix(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 2 and value.size > 0
    return bool(value) and all(isinstance(row, list | tuple) and len(row) == len(value[0]) for row in value)


def _details(channel: Channel) -> list[Block]:
    return _findings({name: n.details for name, n in channel.measures.items() if n.details})


def _shown_under(atoms: Atoms, prior: Prior) -> Atoms:
    """A prior parts the permutations of each atom. If that makes very many, they are shown in floats."""
    if prior and (rough := atoms_under(atoms.floats(), prior)).posteriors.size > _MOST_FRACTIONS:
        return rough
    return atoms_under(atoms, prior)


def _atoms(atoms: Atoms) -> list[Block]:
    heaviest = np.argsort(-atoms.weights.astype(float), kind="stable")[:_ROWS]
    heading = f"{len(atoms)} atom{'s' * (len(atoms) != 1)}"
    if atoms.symmetric:
        heading += ", up to permutation"
    if len(atoms) > _ROWS:
        heading += f"; the heaviest {_ROWS}"
    rows = [[cell(atoms.weights[row]), cell(atoms.posteriors[row])] for row in heaviest]
    return [f"{heading}:", [Grid(("weight", "posterior"), rows)]]


def _limits(limits: Limits) -> list[Block]:
    top, bottom = limits.from_id.measures, limits.from_weak.measures
    gaps = limits.agree.witness.get("gaps", {})
    if limits.prior:  # the agreement of two channels is judged without it
        gaps = {
            name: combine("-", [top[name], bottom[name]]) for name in gaps if name in top and name in bottom
        }
    tolerance = limits.agree.witness.get("tolerance", 0)
    rows = []
    for name in limits.measure_names:
        found = (top.get(name), bottom.get(name), gaps.get(name))
        rows.append([name, *(cell(n, tolerance=tolerance) for n in found), *_origin(limits, *found)])
    header = ("", "from Id", f"from {limits.weak_start}", "gap", "")
    body: list[Block] = [Grid(header[: len(rows[0])], rows)]
    if limits.weak_start != "Trivial":
        body.append(f"Trivial is itself fixed, so the second start is the weak channel {limits.weak_start}.")
    outcome = _AGREEMENT[limits.agree.value]
    return [
        f"fixed points of the map  {_context(limits)}",
        [*body, f"{outcome}: {limits.agree.reason}.", *limits.notes],
    ]


def _table(table: Table) -> list[Block]:
    shared = [shared_unit(specimens(table[name])) for name in table.columns]
    header = [f"{name} ({unit})" if unit else name for name, unit in zip(table.columns, shared, strict=True)]
    is_long = len(table.rows) > _LONG
    listed = [*table.rows[:_ROWS], *table.rows[-_ROWS:]] if is_long else table.rows
    rows = [[cell(value, not unit) for value, unit in zip(row, shared, strict=True)] for row in listed]
    for shown, row in zip(rows, listed, strict=True):  # close values of a parameter must be told apart
        for column in range(len(table.parameters)):
            shown[column] = digits.real(row[column], 10)
    notes = [*table.notes]
    if is_long:
        rows.insert(_ROWS, ["…"] * len(header))
        notes.append(f"There are {len(table.rows):,} rows; a CSV file or an export holds them all.")
    return [f"{table.title}  {_context(table)}".strip(), [Grid(header, rows), *notes]]
