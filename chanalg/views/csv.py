"""Results as CSV. A number takes a column for its value and one for its error."""

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import cycle, islice
from typing import Any

from chanalg.results import (
    Channel,
    Limits,
    Number,
    Numbers,
    Result,
    Table,
    Verdict,
    arrays_of,
    column_name,
    specimens,
)
from chanalg.views.json import encode
from chanalg.views.layout import cell, methods, numbers, units


def render(result: Result) -> str:
    table = as_table(result)
    columns: dict[str, Sequence[Any]] = {}
    for name in table.columns:
        for part, fields in _fields(table[name]).items():
            columns[column_name(name, part)] = fields
    shown = [specimens(table[name]) for name in table.columns]
    # A column that is held as arrays has one specimen, which speaks for each of its rows.
    rows = list(islice(zip(*map(cycle, shown), strict=False), max(map(len, shown), default=0)))
    context: dict[str, list[Any]] = {
        "method": list(map(methods, rows)),
        "unit": list(map(units, rows)),
        "q": [table.q] * len(rows),
    }
    columns |= {
        name: list(islice(cycle(map(_field, cells)), len(table.rows)))
        for name, cells in context.items()
        if any(cells) and name not in columns
    }
    return line(columns) + _lines(zip(*columns.values(), strict=True))


def _fields(cells: Sequence[Any]) -> dict[str, Sequence[Any]]:
    """A column's values, and its errors and bounds where it has them."""
    if isinstance(cells, Numbers | range):
        return {part: array.tolist() for part, array in arrays_of(cells).items()}
    fields: dict[str, Sequence[Any]] = {
        "value": [_field(c.value if isinstance(c, Number) else c) for c in cells]
    }
    for part in ("error", "lower", "upper"):
        if any(getattr(number, part) is not None for number in numbers(cells)):
            fields[part] = [_field(getattr(c, part, None)) for c in cells]
    return fields


def line(values: Iterable[Any]) -> str:
    return _lines([map(_field, values)])


def _lines(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _field(value: Any) -> Any:
    if type(value) is float and value == value:  # nearly every field, so it goes first
        return value
    if isinstance(value, str):  # the quote stops a spreadsheet from running it as a formula
        return f"'{value}" if value.startswith(tuple("=+-@\t\r")) and value != "-inf" else value
    plain = value if isinstance(value, Result) else encode(value)
    return cell(plain) if isinstance(plain, Result | bool) else plain


def as_table(result: Result) -> Table:
    match result:
        case Table():
            return result
        case Channel():
            return Table("", tuple(result.measures), (tuple(result.measures.values()),), result.q)
        case Limits():
            starts = {"Id": result.from_id, result.weak_start: result.from_weak}
            names = result.measure_names
            rows = tuple((start, *map(limit.measures.get, names)) for start, limit in starts.items())
            return Table("", ("start", *names), rows, result.q)
        case Verdict():
            return Table(
                "", ("value", "margin", "reason"), ((result, result.margin, result.reason),), result.q
            )
    return Table("", ("value",), ((result,),), result.q)
