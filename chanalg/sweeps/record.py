"""The record beside a sweep's output, FILE.sweep. It says which sweep that is, so no other is mixed in.

Its first line is the sweep's identity. Each later line gives the q and unit of some columns. All are JSON.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from chanalg.common.errors import InputError
from chanalg.sweeps.identity import Identity

FORMAT = 2  # in format 1, which does not state its number, an output never holds rows of two releases
_FORMAT, _RELEASE = "format", "version of chanalg"
ELSEWHERE = "choose another name, or delete it to start afresh"


class Record(ExitStack):
    """`release` began the output, and stated its identity in `fields`.

    `facts` holds what rows have no column for: units, and q.
    """

    def __init__(self, output: Path, identity: Identity) -> None:
        super().__init__()
        self._output, self.path = output, output.with_name(f"{output.name}.sweep")
        self.release, self.fields = identity.release, identity.fields
        self.facts: dict[str, Any] = {}
        if _has_content(output) and not _has_content(self.path):
            message = f"{output} exists, and no {self.path.name} says that it is this sweep"
            raise InputError(message, hint=ELSEWHERE)
        with ExitStack() as files:
            self._file = files.enter_context(self.path.open("a+", encoding="utf-8", newline=""))
            self.locked = _lock(self._file, output)
            if _has_content(output):
                self._resume(identity)
            else:
                self._file.truncate(0)
                self._append({_FORMAT: FORMAT, _RELEASE: identity.release, **identity.fields})
            self.enter_context(files.pop_all())

    def learn(self, facts: Mapping[str, Any]) -> None:
        if news := {name: fact for name, fact in facts.items() if name not in self.facts}:
            self.facts |= news
            self._append(news)

    def _append(self, entry: Mapping[str, Any]) -> None:
        print(json.dumps(entry), file=self._file, flush=True)

    def _resume(self, identity: Identity) -> None:
        self._file.seek(0)
        try:
            whole = self._file.read().rpartition("\n")[0]  # a full disk may have cut the last line short
            recorded, *facts = (dict(json.loads(line)) for line in whole.splitlines())
            self.release, newer = str(recorded[_RELEASE]), recorded.get(_FORMAT, 1) > FORMAT
            changed = None if newer else identity.difference(recorded, self.release)
        except (ValueError, TypeError, KeyError):
            message = f"{self._output} cannot be resumed: {self.path.name} is damaged"
            raise InputError(message, hint=ELSEWHERE) from None
        if newer:
            message = f"{self._output} is in a later format, written by chanalg {self.release}"
            raise InputError(message, hint="open it with that release")
        if changed:
            raise InputError(
                f"{self._output} holds a different sweep, with another {changed}", hint=ELSEWHERE
            )
        self.fields = recorded
        self._file.truncate(len(whole.encode()) + 1)
        self.facts = {name: fact for news in facts for name, fact in news.items()}


def _lock(record: TextIO, output: Path) -> bool:
    """Keep other sweeps out, and say whether that was possible. Clusters' file systems often lack locks."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.lockf(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        raise InputError(f"another sweep is writing {output} now") from None
    except OSError:
        return False
    return True


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0
