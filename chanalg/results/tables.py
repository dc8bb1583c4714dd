"""Tables of results, and their columns as arrays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from itertools import chain
from numbers import Real
from typing import Any, Self

import numpy as np
from attrs import evolve, field, frozen

from chanalg.common.errors import InputError
from chanalg.common.presenters import presenter
from chanalg.mathematics.distributions import Array
from chanalg.results.scalars import Number, Result, Verdict, nested

_PARTS = ("value", "error", "lower", "upper")


@frozen(eq=False)
class Numbers(Sequence[Number]):
    """A long column of a table, held as arrays. Each Number is made when it is asked for."""

    value: Array
    error: Array
    method: str
    q: int = 0
    unit: str | None = None
    lower: Array | None = None
    upper: Array | None = None

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, index: Any) -> Any:
        arrays = {part: getattr(self, part) for part in _PARTS if getattr(self, part) is not None}
        if not isinstance(index, int | np.integer):
            return evolve(self, **{part: array[index] for part, array in arrays.items()})
        parts: dict[str, Any] = {part: float(array[index]) for part, array in arrays.items()}
        return Number(method=self.method, q=self.q, unit=self.unit, **parts)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.value, dtype, copy=copy)


@frozen(eq=False)
class _Rows(Sequence[tuple[Any, ...]]):
    """The rows of a table that is held by columns."""

    columns: tuple[Sequence[Any], ...]

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, index: Any) -> Any:
        cells = tuple(column[index] for column in self.columns)
        return _Rows(cells) if isinstance(index, slice) else cells


class Labelled(str):
    """A column's name, with the `label` that figures and LaTeX show in its place."""

    label: str


@frozen(repr=False, eq=False)
class Table(Result):
    """Rows whose cells are results, texts, booleans, plain numbers or None.

    If `axis` names what all the columns after the first measure, a plot draws them in one panel.
    A sweep's first columns are its `parameters`, and its title is the text of its expressions.
    """

    title: str
    columns: tuple[str, ...]
    rows: Sequence[tuple[Any, ...]]
    q: int = 0
    notes: tuple[str, ...] = ()
    axis: str = field(default="", kw_only=True)
    parameters: tuple[str, ...] = field(default=(), kw_only=True)

    @classmethod
    def of(cls, title: str, columns: Mapping[str, Sequence[Any]], q: int = 0, **rest: Any) -> Table:
        """A table from whole columns, which may be `Numbers`."""
        return cls(title, tuple(columns), _Rows(tuple(columns.values())), q, **rest)

    def __getitem__(self, column: str) -> Sequence[Any]:
        if column not in self.columns:
            raise InputError(f"there is no column {column!r}", hint=f"choose among {', '.join(self.columns)}")
        place = self.columns.index(column)
        return self.rows.columns[place] if isinstance(self.rows, _Rows) else [row[place] for row in self.rows]

    def heading(self, column: str) -> str:
        """What a figure or a paper calls a column. A sweep's lone value is named by its expression."""
        is_unnamed = column == "value" and not isinstance(column, Labelled)
        return self.title if is_unnamed and self.parameters else column

    def labelled(self, labels: Mapping[str, str]) -> Self:
        """The table with labels for some columns, in which LaTeX may stand between dollar signs."""
        columns = list(self.columns)
        for name, label in labels.items():
            self[name]  # raises if there is no such column
            if label.replace("\\$", "").count("$") % 2:
                raise InputError(f"a dollar sign in the label {label} has no partner")
            columns[columns.index(name)] = column = Labelled(name)
            column.label = label
        return evolve(self, columns=tuple(columns))

    def parts(self) -> Iterator[Result]:
        """The least accurate of a column of `Numbers` stands for them all."""
        if isinstance(self.rows, _Rows):
            return nested(self, chain.from_iterable(map(specimens, self.rows.columns)))
        return nested(self, chain.from_iterable(self.rows))

    def arrays(self) -> dict[str, Array]:
        """Each column as an array, and after it those of its errors and bounds, if it has any."""
        return {
            column_name(name, part): array
            for name in self.columns
            for part, array in arrays_of(self[name]).items()
        }

    def to_numpy(self) -> Array:
        """The `arrays`, as the fields of one."""
        arrays = self.arrays()
        return np.rec.fromarrays(list(arrays.values()), [(name, a.dtype) for name, a in arrays.items()])

    def to_pandas(self) -> Any:
        """The `arrays`, as a DataFrame."""
        try:
            return import_module("pandas").DataFrame(self.arrays())
        except ImportError:
            raise InputError("pandas is not installed", hint="pip install pandas") from None

    def numeric_columns(self) -> list[Array]:
        """The values of the columns that hold numbers."""
        values = (arrays_of(self[name])["value"] for name in self.columns)
        return [array for array in values if array.dtype.kind in "bif"]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numeric_columns(), dtype or float).T


def column_name(name: str, part: str) -> str:
    """What a file calls the column of a quantity's "value", "error", "lower" or "upper"."""
    return name if part == "value" else part if name == "value" else f"{name}_{part}"


def specimens(cells: Sequence[Any]) -> Sequence[Any]:
    """Cells enough to show a column's methods, units and largest error."""
    if isinstance(cells, Numbers):
        return [cells[cells.error.argmax()]] if len(cells) else []
    return cells[:1] if isinstance(cells, range | np.ndarray) else cells


def arrays_of(cells: Sequence[Any]) -> dict[str, Array]:
    """A column's "value", and its "error", "lower" and "upper" where it has them. NaN marks a gap.

    They hold numbers, booleans or text alone, so that none needs pickling.
    """
    if isinstance(cells, Numbers):
        return {part: getattr(cells, part) for part in _PARTS if getattr(cells, part) is not None}
    if isinstance(cells, range | np.ndarray):
        return {"value": np.asarray(cells)}
    arrays = {"value": _values(cells)}
    for part in _PARTS[1:]:
        found = [getattr(cell, part) if isinstance(cell, Number) else None for cell in cells]
        if any(item is not None for item in found):
            arrays[part] = np.array(found, float)
    return arrays


def _values(cells: Sequence[Any]) -> Array:
    """Integers or booleans if every cell is one, else floats if they can be, else text."""
    values = [cell.value if isinstance(cell, Number | Verdict) else cell for cell in cells]
    if all(isinstance(value, int | np.integer | np.bool_) and abs(int(value)) < 2**63 for value in values):
        return np.array(values)
    if all(isinstance(value, Real | np.bool_ | None) for value in values):
        return np.array(values, float)
    return np.array(list(map(presenter("cell"), cells)), str)
