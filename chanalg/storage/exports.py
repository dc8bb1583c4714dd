"""A result as a file: saved for `load`, or exported for other programs."""

from __future__ import annotations

import io
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from chanalg.common.errors import InputError
from chanalg.results import Channel, Limits, Number, Result, Table
from chanalg.storage import saved
from chanalg.storage.writing import replacing
from chanalg.views import csv
from chanalg.views.layout import cell


def save(channel: Channel, path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() in FORMATS.keys() - {".txt"}:
        export(channel, path)
    else:
        _write(path, saved.dumps(channel).encode())


def export(result: Result, path: str | os.PathLike[str], digits: int | None = None) -> None:
    suffix = check_format(path)
    _write(path, _tex(result, digits) if suffix == ".tex" else FORMATS[suffix](result))


def check_format(path: str | os.PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise InputError(f"cannot tell the format of {path}", hint=f"end it in one of {', '.join(FORMATS)}")
    return suffix


def _write(path: str | os.PathLike[str], content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def _csv(result: Result) -> bytes:
    if not isinstance(result, Channel):
        return csv.render(result).encode()
    _, method, exact = result.distribution
    header = ["weight", *(f"pi{x + 1}" for x in range(result.q)), "symmetric", "method", "exact"]
    rows = np.column_stack([result.weights, result.posteriors]).tolist()
    lines = [csv.line([*row, result.symmetric, method, exact]) for row in rows]
    return "".join([csv.line(header), *lines]).encode()


def _npz(result: Result) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **{"q": result.q, **_arrays(result)})
    if isinstance(result, Channel):
        with zipfile.ZipFile(buffer, "a") as archive:
            archive.writestr(saved.ARCHIVE_MEMBER, saved.dumps(result, with_distribution=False))
    return buffer.getvalue()


def _arrays(result: Result) -> dict[str, Any]:
    match result:
        case Channel():
            _, method, exact = result.distribution
            law = {"weights": result.weights, "posteriors": result.posteriors, "symmetric": result.symmetric}
            return law | {"method": method, "exact": exact} | _scalars(result.measures)
        case Limits():
            starts = {"from_id": result.from_id, "from_weak": result.from_weak}
            return _scalars({f"{s}_{name}": n for s in starts for name, n in starts[s].measures.items()})
        case Table():
            return result.arrays()
    return _scalars({"value": result if isinstance(result, Number) else cell(result)})


def _scalars(cells: Mapping[str, Any]) -> dict[str, Any]:
    row = Table("", tuple(cells), (tuple(cells.values()),))
    return {name: array.reshape(()) for name, array in row.arrays().items()}


def _plain(result: Result) -> bytes:
    """A table's numbers alone, a row to a line, as `numpy.loadtxt` reads them. One column is a plain list."""
    columns = [(array + 0).tolist() for array in csv.as_table(result).numeric_columns()]
    return "".join(" ".join(map(repr, row)) + "\n" for row in zip(*columns, strict=True)).encode()


def _tex(result: Result, digits: int | None = None) -> bytes:
    return (result.to_latex(digits) + "\n").encode()


FORMATS = {".npz": _npz, ".csv": _csv, ".txt": _plain, ".tex": _tex}
