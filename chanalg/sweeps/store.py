"""The file of a sweep. Rows are appended as they finish, and put in the grid's order at the end.

Before one release adds to another's rows, the file gains a last column that says which computed each.
"""

from __future__ import annotations

import csv
import json
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any

from chanalg.common.errors import InputError
from chanalg.storage.writing import replacing
from chanalg.sweeps.failures import is_transient
from chanalg.sweeps.grid import Grid
from chanalg.sweeps.identity import Identity
from chanalg.sweeps.record import Record
from chanalg.views import csv as csv_view
from chanalg.views.json import encode

COMPUTED_BY = "computed by"  # no parameter or expression can have this name
_ABSENT = -1


class Store(ExitStack):
    def __init__(self, path: Path, grid: Grid, columns: Sequence[str], identity: Identity) -> None:
        super().__init__()
        if path.suffix.lower() not in (".csv", ".jsonl", ".ndjson"):
            raise InputError(f"cannot tell how to write {path}", hint="end its name in .csv, .jsonl or .tex")
        self._path, self._grid, self._is_csv = path, grid, path.suffix.lower() == ".csv"
        with ExitStack() as files:
            self.record = files.enter_context(Record(path, identity))
            self._program, self._begun_by = (f"chanalg {one.release}" for one in (identity, self.record))
            self._file = files.enter_context(path.open("a+b"))
            self._file.seek(0)
            mixed = COMPUTED_BY.encode() in self._file.readline()
            self._columns = [*columns, COMPUTED_BY] if mixed else [*columns]
            self._scan(retry=True)
            self.enter_context(files.pop_all())

    def missing(self) -> Iterator[int]:
        return (index for index, offset in enumerate(self._offsets) if offset == _ABSENT)

    def finished(self) -> int:
        return self._grid.size - self._offsets.count(_ABSENT)

    def inherited(self) -> tuple[str, ...]:
        """A sentence for each other release that computed some of the rows."""
        if self._begun_by == self._program and COMPUTED_BY not in self._columns:
            return ()
        counts = Counter(row[COMPUTED_BY] for row in self.rows())
        del counts[self._program]
        return tuple(
            f"{count} of {self._grid.size} rows were computed by {by}" for by, count in counts.items()
        )

    def prepare(self) -> None:
        """Make ready for this release's rows."""
        if self._begun_by != self._program and COMPUTED_BY not in self._columns:
            self._rewrite([*self._columns, COMPUTED_BY], map(self._attributed, self._lines()))

    def add(
        self, indices: Iterable[int], rows: Iterable[Mapping[str, Any]], facts: Mapping[str, Any]
    ) -> None:
        self.record.learn(facts)
        for index, row in zip(indices, rows, strict=False):
            self._offsets[index] = self._file.tell()
            self._file.write(self._line({**row, COMPUTED_BY: self._program}))
        self._file.flush()

    def rows(self) -> Iterator[dict[str, Any]]:
        """The finished rows in the grid's order, each with COMPUTED_BY. A CSV file's cells come as text."""
        return map(self._parse, self._lines())

    def sort(self) -> None:
        """Put the file in the grid's order, with one row for each point."""
        if not self.record.locked:  # the same sweep, run twice at once, may have written among our rows
            self._scan(retry=False)
        if self._has_stale_rows or not all(first < second for first, second in pairwise(self._offsets)):
            self._rewrite(self._columns, self._lines())

    def _rewrite(self, columns: list[str], lines: Iterable[bytes]) -> None:
        """Replace the file in one step."""
        self._columns = columns
        with replacing(self._path) as file:
            file.write(self._header())
            file.writelines(lines)
            self._file.close()
        self._file = self.enter_context(self._path.open("a+b"))
        self._scan(retry=False)

    def _header(self) -> bytes:
        return csv_view.line(self._columns).encode() if self._is_csv else b""

    def _line(self, row: Mapping[str, Any]) -> bytes:
        values = {name: row.get(name) for name in self._columns}
        line = csv_view.line(values.values()) if self._is_csv else json.dumps(encode(values)) + "\n"
        return line.encode()

    def _attributed(self, line: bytes) -> bytes:
        """A row with COMPUTED_BY added. A CSV file's cells are not written again, as text would be quoted."""
        if self._is_csv:
            return line.rstrip(b"\r\n") + b"," + csv_view.line([self._begun_by]).encode()
        return self._line(json.loads(line) | {COMPUTED_BY: self._begun_by})

    def _lines(self) -> Iterator[bytes]:
        for offset in self._offsets:
            if offset != _ABSENT:
                self._file.seek(offset)
                yield self._file.readline()

    def _parse(self, line: bytes) -> dict[str, Any]:
        if self._is_csv:
            row = dict(zip(self._columns, next(csv.reader([line.decode()])), strict=True))
        else:
            written = json.loads(line)
            row = {name: written[name] for name in self._columns}
        row.setdefault(COMPUTED_BY, self._begun_by)
        return row

    def _scan(self, retry: bool) -> None:
        """Find the finished rows, and drop a last one that a kill cut short."""
        self._file.seek(0)
        self._offsets, self._has_stale_rows = array("q", [_ABSENT]) * self._grid.size, False
        offset, header = 0, self._header()
        for number, line in enumerate(self._file, 1):
            if not line.endswith(b"\n"):
                break
            try:
                if offset or not header:
                    self._note(line, offset, retry)
                elif line.removeprefix(b"\xef\xbb\xbf").rstrip() != header.rstrip():
                    raise ValueError
            except (ValueError, KeyError, TypeError, csv.Error):
                message = f"line {number} of {self._path} is not as this sweep wrote it"
                raise InputError(message, hint="mend that line, or write to another file") from None
            offset += len(line)
        self._file.truncate(offset)
        self._file.seek(offset)
        if not offset:
            self._file.write(header)
            self._file.flush()

    def _note(self, line: bytes, offset: int, retry: bool) -> None:
        if line.strip():
            row = self._parse(line)
            index = self._grid.index(row)
            again = retry and is_transient(row["status"])
            self._has_stale_rows |= again or self._offsets[index] != _ABSENT
            self._offsets[index] = _ABSENT if again else offset
