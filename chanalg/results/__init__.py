"""What an evaluation gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from importlib import import_module
from itertools import chain
from numbers import Real
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
from attrs import astuple, evolve, field, frozen

from chanalg.common.errors import ComputeError, InputError
from chanalg.common.presenters import presenter
from chanalg.graph.node import Node
from chanalg.mathematics.distributions import Array, Atoms
from chanalg.mathematics.priors import atoms_under

_PARTS = ("value", "error", "lower", "upper")


class Result:
    """A value that has been computed. Showing it computes nothing."""

    q: int

    def parts(self) -> Iterator[Result]:
        """This result and every result inside it."""
        yield self

    def __repr__(self) -> str:
        return presenter("text")(self)

    def _repr_html_(self) -> str:
        return presenter("html")(self)

    def to_json(self) -> dict[str, Any]:
        return presenter("json")(self)

    def plot(self, path: str | PathLike[str] | None = None, **labels: str | None) -> Any:
        """Draw this result, and return the matplotlib figure. With a path, also save it.

        `xlabel`, `ylabel` and `title` replace the usual ones, and may hold LaTeX between dollar signs.
        """
        return presenter("plot")(self, path, **labels)

    def export(self, path: str | PathLike[str], digits: int | None = None) -> None:
        """Write this result for other programs, as the suffix says: .npz, .csv, .txt or .tex."""
        presenter("export")(self, path, digits)

    def to_latex(self, digits: int | None = None) -> str:
        """A table's numbers are set as 0.2848(1), to at most so many significant digits."""
        return presenter("latex")(self, digits)


def _nested(result: Result, values: Any) -> Iterator[Result]:
    yield result
    for value in values:
        if isinstance(value, Result):
            yield from value.parts()


def _operation(symbol: str, reflected: bool = False) -> Callable[..., Any]:
    return lambda *operands: presenter("operation")(symbol, *(operands[::-1] if reflected else operands))


@frozen(repr=False, eq=False)
class Number(Result):
    """The truth lies within `error` of `value`, and between `lower` and `upper` where those were asked for.

    `exact` is the value as a fraction, if it is one. `details` holds further findings by name: texts,
    floats or results. `q` is 0 for a number that involves no channel.

    Arithmetic carries the error along. A comparison that the errors leave open raises ComputeError.
    """

    value: float = field(converter=float)
    error: float = field(converter=float)
    method: str
    q: int = 0
    unit: str | None = None
    exact: Fraction | None = None
    lower: float | None = None
    upper: float | None = None
    details: Mapping[str, Any] = field(factory=dict)
    enclosure: tuple[float, float] | None = field(default=None, kw_only=True)  # its rounding is proved too

    @property
    def proved(self) -> bool:
        """Whether its bounds are rigorous. Any change to them leaves the enclosure behind."""
        return self.enclosure == (self.lower, self.upper)

    def __float__(self) -> float:
        return self.value

    def __int__(self) -> int:
        return int(self.value)

    def __round__(self, digits: int | None = None) -> float:
        return round(self.value, digits)

    def __format__(self, specification: str) -> str:
        return presenter("format")(self, specification) if specification else str(self)

    def __eq__(self, other: object) -> bool:
        """Two Numbers are equal if they are the same fraction or estimate. A float meets its value."""
        if not isinstance(other, Number):
            return other in (self.value, self.exact) if isinstance(other, Real) else NotImplemented
        if self.exact is not None and other.exact is not None:
            return self.exact == other.exact
        return astuple(self, recurse=False) == astuple(other, recurse=False)

    def __pos__(self) -> Number:
        return self

    __add__, __radd__ = _operation("+"), _operation("+", True)
    __sub__, __rsub__ = _operation("-"), _operation("-", True)
    __mul__, __rmul__ = _operation("*"), _operation("*", True)
    __truediv__, __rtruediv__ = _operation("/"), _operation("/", True)
    __pow__, __rpow__ = _operation("^"), _operation("^", True)
    __neg__, __abs__ = _operation("neg"), _operation("abs")
    __lt__, __le__, __gt__, __ge__ = _operation("<"), _operation("≤"), _operation(">"), _operation("≥")
    # NumPy's functions of these names call them.
    log, exp, sqrt, tanh = _operation("log"), _operation("exp"), _operation("sqrt"), _operation("tanh")

    @property
    def text(self) -> str:
        """The value and its error, with no digit beyond the error."""
        return presenter("digits")(self)


@frozen(repr=False)
class Verdict(Result):
    """True, false or undecided (None), with the reason in a sentence and the evidence in `witness`."""

    value: bool | None
    reason: str
    q: int = 0
    margin: float | None = None
    witness: Mapping[str, Any] = field(factory=dict)

    def __bool__(self) -> bool:
        if self.value is None:
            raise ComputeError(f"the verdict is undecided: {self.reason}")
        return self.value


class Distribution(NamedTuple):
    """A true probability law of posteriors. `exact` says that it is the channel itself, up to rounding."""

    atoms: Atoms
    method: str
    exact: bool


@frozen(repr=False, slots=False, eq=False)
class Channel(Result):
    """A channel's measures. It keeps its graph, so binding it into another expression loses nothing.

    `atoms` is set when the channel was evaluated exactly. `weights` and `posteriors` are always available,
    and are computed on first use.
    """

    node: Node
    measures: Mapping[str, Number]
    atoms: Atoms | None
    find_distribution: Callable[[], Distribution]
    settings: Any = None
    variants: Any = None  # the graphs with each measured parameter moved by its error
    origin: Any = None  # the term that it came from, if that has a measured parameter
    prior: tuple[Any, ...] | None = None  # of its measures and posteriors, unless that is uniform
    notes: tuple[str, ...] = ()

    @property
    def q(self) -> int:  # type: ignore[override]
        return self.node.q

    @cached_property
    def distribution(self) -> Distribution:
        return self.find_distribution()

    @cached_property
    def law(self) -> Atoms:
        """The posteriors under the prior, in floats."""
        return atoms_under(self.distribution.atoms, self.prior).floats()

    @property
    def symmetric(self) -> bool:
        return self.law.symmetric

    @property
    def weights(self) -> Array:
        return self.law.weights

    @property
    def posteriors(self) -> Array:
        return self.law.posteriors

    def __getitem__(self, measure: str) -> Number:
        return self.measures[measure]

    def save(self, path: str | PathLike[str]) -> None:
        """Write this channel for `load`, all at once or not at all. A .csv or .tex path exports it."""
        presenter("save")(self, path)

    def parts(self) -> Iterator[Result]:
        return _nested(self, self.measures.values())


@frozen(repr=False, eq=False)
class Limits(Result):
    """A map's limits from Id and from a weak start, which `weak_start` names, and whether they agree."""

    node: Node
    from_id: Channel
    from_weak: Channel
    weak_start: str
    agree: Verdict
    q: int
    variants: Any = None  # as for a Channel
    origin: Any = None
    prior: tuple[Any, ...] | None = None
    notes: tuple[str, ...] = ()

    @property
    def measure_names(self) -> tuple[str, ...]:
        """Those that either limit has, in the order of the fuller report."""
        reports = sorted((self.from_id.measures, self.from_weak.measures), key=len, reverse=True)
        return tuple(dict.fromkeys(name for report in reports for name in report))

    def parts(self) -> Iterator[Result]:
        return _nested(self, (self.from_id, self.from_weak, self.agree))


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
    """

    title: str
    columns: tuple[str, ...]
    rows: Sequence[tuple[Any, ...]]
    q: int = 0
    notes: tuple[str, ...] = ()
    axis: str = field(default="", kw_only=True)

    @classmethod
    def of(cls, title: str, columns: Mapping[str, Sequence[Any]], q: int = 0, **rest: Any) -> Table:
        """A table from whole columns, which may be `Numbers`."""
        return cls(title, tuple(columns), _Rows(tuple(columns.values())), q, **rest)

    def __getitem__(self, column: str) -> Sequence[Any]:
        if column not in self.columns:
            raise InputError(f"there is no column {column!r}", hint=f"choose among {', '.join(self.columns)}")
        place = self.columns.index(column)
        return self.rows.columns[place] if isinstance(self.rows, _Rows) else [row[place] for row in self.rows]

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
            return _nested(self, chain.from_iterable(map(specimens, self.rows.columns)))
        return _nested(self, chain.from_iterable(self.rows))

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

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """The values of the columns that hold numbers."""
        values = (arrays_of(self[name])["value"] for name in self.columns)
        return np.array([array for array in values if array.dtype.kind in "bif"], dtype or float).T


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
    values = [cell.value if isinstance(cell, Number | Verdict) else cell for cell in cells]
    if all(isinstance(value, int | np.integer | np.bool_) and abs(int(value)) < 2**63 for value in values):
        arrays = {"value": np.array(values)}
    elif all(value is None or isinstance(value, Real | np.bool_) for value in values):
        arrays = {"value": np.array(values, float)}
    else:
        arrays = {"value": np.array(list(map(presenter("cell"), cells)), str)}
    for part in _PARTS[1:]:
        found = [getattr(cell, part) if isinstance(cell, Number) else None for cell in cells]
        if any(item is not None for item in found):
            arrays[part] = np.array(found, float)
    return arrays
