"""A result as a file: saved for `load`, or exported for other programs."""

from __future__ import annotations

import io
import os
import zipfile
from numbers import Real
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
    if Path(path).suffix.lower() in _FORMATS:
        export(channel, path)
    else:
        _write(path, saved.dumps(channel).encode())


def export(result: Result, path: str | os.PathLike[str]) -> None:
    render = _FORMATS.get(Path(path).suffix.lower())
    if not render:
        raise InputError(f"cannot tell the format of {path}", hint=f"end it in one of {', '.join(_FORMATS)}")
    _write(path, render(result))


def _write(path: str | os.PathLike[str], content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def _csv(result: Result) -> bytes:
    if not isinstance(result, Channel):
        return csv.render(result).encode()
    atoms, method, exact = result.distribution
    header = ["weight", *(f"pi{x + 1}" for x in range(result.q)), "symmetric", "method", "exact"]
    rows = np.column_stack([result.weights, result.posteriors]).tolist()
    lines = [csv.line([*row, atoms.symmetric, method, exact]) for row in rows]
    return "".join([csv.line(header), *lines]).encode()


def _npz(result: Result) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **{"q": result.q, **_arrays(result)})
    if isinstance(result, Channel):
        with zipfile.ZipFile(buffer, "a") as archive:
            archive.writestr(saved.ARCHIVE_MEMBER, saved.dumps(result, with_distribution=False))
    return buffer.getvalue()


def _arrays(result: Result) -> dict[str, Any]:
    """Arrays of numbers, booleans or text alone, so that none is pickled."""
    match result:
        case Channel():
            atoms, method, exact = result.distribution
            law = {"weights": result.weights, "posteriors": result.posteriors, "symmetric": atoms.symmetric}
            return law | {"method": method, "exact": exact} | _columns(result.measures)
        case Limits():
            starts = {"from_id": result.from_id, "from_weak": result.from_weak}
            return _columns({f"{s}_{name}": n for s in starts for name, n in starts[s].measures.items()})
        case Table():
            return _columns({name: result[name] for name in result.columns})
    return _columns({"value": result})


def _columns(columns: Any) -> dict[str, Any]:
    arrays = {}
    for name, cells in columns.items():
        listed = cells if isinstance(cells, list) else [cells]
        shape = (len(listed),) if listed is cells else ()
        if all(item is None or isinstance(item, Number | Real) for item in listed):
            arrays[name] = np.array([np.nan if item is None else float(item) for item in listed]).reshape(
                shape
            )
        else:
            arrays[name] = np.array([cell(item) for item in listed], str).reshape(shape)
        if any(isinstance(item, Number) for item in listed):
            errors = np.array([getattr(item, "error", np.nan) for item in listed]).reshape(shape)
            arrays["error" if name == "value" else f"{name}_error"] = errors
    return arrays


_FORMATS = {".npz": _npz, ".csv": _csv, ".tex": lambda result: (result.to_latex() + "\n").encode()}
