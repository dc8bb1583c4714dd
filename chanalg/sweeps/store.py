"""The file of a sweep. Rows are appended as they finish, and put in the grid's order at the end.

A record beside it, FILE.sweep, says which sweep it belongs to, so that no other is mixed in.
"""

from __future__ import annotations

import csv
import json
import sys
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any

from chanalg.errors import InputError
from chanalg.storage.writing import replacing
from chanalg.sweeps.grid import Grid
from chanalg.views import csv as csv_view
from chanalg.views.json import encode

LOST = "lost: the worker died on this point"  # such a row is tried again by the next run
_ABSENT = -1
_ELSEWHERE = "choose another name, or delete it to start afresh"


class Store(ExitStack):
    """`facts` holds what rows have no column for: units, and q."""

    def __init__(self, path: Path, grid: Grid, columns: Sequence[str], identity: Mapping[str, Any]) -> None:
        super().__init__()
        if path.suffix.lower() not in (".csv", ".jsonl", ".ndjson"):
            raise InputError(f"cannot tell how to write {path}", hint="end its name in .csv or .jsonl")
        self.facts: dict[str, Any] = {}
        self._path, self._grid, self._columns = path, grid, columns
        self._header = csv_view.line(columns).encode() if path.suffix.lower() == ".csv" else b""
        self._offsets = array("q", [_ABSENT]) * grid.size
        self._retried = False
        with ExitStack() as files:
            self._claim(encode(identity), files)
            self._file = files.enter_context(path.open("a+b"))
            self._scan(retry=True)
            self.enter_context(files.pop_all())

    def missing(self) -> Iterator[int]:
        return (index for index, offset in enumerate(self._offsets) if offset == _ABSENT)

    def finished(self) -> int:
        return self._grid.size - self._offsets.count(_ABSENT)

    def add(
        self, indices: Iterable[int], rows: Iterable[Mapping[str, Any]], facts: Mapping[str, Any]
    ) -> None:
        if news := {name: fact for name, fact in facts.items() if name not in self.facts}:
            self.facts |= news
            print(json.dumps(news), file=self._record, flush=True)
        for index, row in zip(indices, rows, strict=False):
            values = {name: row.get(name) for name in self._columns}
            line = csv_view.line(values.values()) if self._header else json.dumps(encode(values)) + "\n"
            self._offsets[index] = self._file.tell()
            self._file.write(line.encode())
        self._file.flush()

    def rows(self) -> Iterator[dict[str, Any]]:
        """Every row in the grid's order. A CSV file's cells come as text."""
        return map(self._parse, self._lines())

    def sort(self) -> None:
        """Replace the file, in one step, by one in the grid's order."""
        if all(first < second for first, second in pairwise(self._offsets)) and not self._retried:
            return
        with replacing(self._path) as file:
            file.write(self._header)
            file.writelines(self._lines())
            self._file.close()
        self._file = self.enter_context(self._path.open("a+b"))
        self._scan(retry=False)

    def _lines(self) -> Iterator[bytes]:
        for offset in self._offsets:
            self._file.seek(offset)
            yield self._file.readline()

    def _parse(self, line: bytes) -> dict[str, Any]:
        if self._header:
            return dict(zip(self._columns, next(csv.reader([line.decode()])), strict=True))
        row = json.loads(line)
        return {name: row[name] for name in self._columns}

    def _claim(self, identity: dict[str, Any], files: ExitStack) -> None:
        path, record = self._path, self._path.with_name(f"{self._path.name}.sweep")
        if _has_content(path) and not _has_content(record):
            raise InputError(
                f"{path} exists, and no {record.name} says that it is this sweep", hint=_ELSEWHERE
            )
        self._record = files.enter_context(record.open("a+", encoding="utf-8", newline=""))
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.lockf(self._record, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                raise InputError(f"another sweep is writing {path} now") from None
        if not _has_content(path):
            self._record.truncate(0)
            print(json.dumps(identity), file=self._record, flush=True)
            return
        self._record.seek(0)
        try:
            whole = self._record.read().rpartition("\n")[0]  # a full disk may have cut the last line short
            earlier, *facts = (dict(json.loads(line)) for line in whole.splitlines())
        except (ValueError, TypeError):
            raise InputError(f"{path} cannot be resumed: {record.name} is damaged", hint=_ELSEWHERE) from None
        if changed := [name for name in identity if earlier.get(name) != identity[name]]:
            raise InputError(f"{path} holds a different sweep, with another {changed[0]}", hint=_ELSEWHERE)
        self._record.truncate(len(whole.encode()) + 1)
        self.facts = {name: fact for news in facts for name, fact in news.items()}

    def _scan(self, retry: bool) -> None:
        """Find the finished rows, and drop a last one that a kill cut short."""
        self._file.seek(0)
        offset = 0
        for number, line in enumerate(self._file, 1):
            if not line.endswith(b"\n"):
                break
            try:
                if offset or not self._header:
                    self._note(line, offset, retry)
                elif line.removeprefix(b"\xef\xbb\xbf").rstrip() != self._header.rstrip():
                    raise ValueError
            except (ValueError, KeyError, TypeError, csv.Error):
                message = f"line {number} of {self._path} is not as this sweep wrote it"
                raise InputError(message, hint="mend that line, or write to another file") from None
            offset += len(line)
        self._file.truncate(offset)
        self._file.seek(offset)
        if not offset:
            self._file.write(self._header)
            self._file.flush()

    def _note(self, line: bytes, offset: int, retry: bool) -> None:
        if line.strip():
            row = self._parse(line)
            index = self._grid.index([float(row[name]) for name in self._grid.axes])
            lost = retry and row["status"] == LOST
            self._offsets[index] = _ABSENT if lost else offset
            self._retried |= lost


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0
