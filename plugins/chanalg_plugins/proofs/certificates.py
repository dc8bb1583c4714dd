"""Certificates: finding one, its file, and verifying it."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

from attrs import field, frozen

from chanalg import Expression
from chanalg.api import InputError, one_thread, progress, replacing
from chanalg_plugins.proofs import guesses
from chanalg_plugins.proofs.checker.balls import NotProved
from chanalg_plugins.proofs.checker.claims import Claim
from chanalg_plugins.proofs.checker.intervals import Interval
from chanalg_plugins.proofs.checker.theorems import Hopeless, Theorems

FORMAT, VERSION = "chanalg proof", 1
_MOST_PIECES = 2000  # a budget
_MOST_HALVINGS = 24  # a budget: the narrowest piece, against the whole range
_MOST_BYTES = 1 << 20
_FIELDS, _HINTS = 5, 2  # of a certificate, without its checksum
_CUT = re.compile(r"-?[0-9]{1,1000}(/[1-9][0-9]{0,1000})?")
_GROWTH = Fraction(3, 2)  # from a piece that was proved to the next


@frozen
class Proof:
    """A claim that was checked. `level` and `cuts` are hints, and `enclosures` holds each measure in it."""

    claim: str
    q: int
    level: int
    cuts: tuple[Fraction, ...]
    enclosures: Mapping[str, Interval] = field(eq=False)

    def __str__(self) -> str:
        lines = [f"  {text} in {interval}" for text, interval in self.enclosures.items()]
        return "\n".join([f"proved at q = {self.q}: {self.claim}", *lines])

    __repr__ = __str__

    def certificate(self) -> dict[str, Any]:
        hints = {"level": self.level, "cuts": list(map(str, self.cuts))}
        content = {"format": FORMAT, "version": VERSION, "claim": self.claim, "q": self.q, "hints": hints}
        return content | {"checksum": _checksum(content)}

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as file:
            file.write(json.dumps(self.certificate(), ensure_ascii=False, indent=1).encode() + b"\n")


def prove(claim: str | Expression, q: int = 3, over: Mapping[str, tuple[Any, Any]] | None = None) -> Proof:
    """Prove a claim, or raise NotProved with the reason. `over={"d": (4.2, 5)}` asks for a whole range."""
    if not isinstance(claim, str | Expression) or type(q) is not int:
        raise InputError("prove needs a claim, as a text or an expression, and a whole number q")
    text = str(claim).strip()
    if over:
        match list(over.items()):
            case [(name, (low, high))]:
                text += f" for {name} from {low} to {high}"
            case _:
                raise InputError("a proof has one range", hint='write over={"d": (low, high)}')
    for level in range(guesses.LEVELS):
        try:
            with one_thread():
                return _search(text, q, level)
        except NotProved as failure:
            if isinstance(failure, Hopeless) or level == guesses.LEVELS - 1:
                raise NotProved(f"not proved: {failure.message}", failure.span) from None
    raise AssertionError("the last level returns or raises")


def _search(text: str, q: int, level: int) -> Proof:
    """Cover the range from below, with pieces that widen after a success and are halved after a failure."""
    claim, theorems = Claim(text, q), Theorems(level)
    task = f"proving, at level {level + 1} of {guesses.LEVELS}"
    progress.report(task)
    for end in {claim.low, claim.high}:
        claim.check_piece(theorems, end, end)
    ends, width = [claim.low], claim.high - claim.low
    while ends[-1] < claim.high:
        low = ends[-1]
        high = min(low + Fraction(f"{float(width):.1e}"), claim.high)
        try:
            claim.check_piece(theorems, low, high)
        except NotProved as failure:
            width = (high - low) / 2
            too_fine = width * 2**_MOST_HALVINGS < claim.high - claim.low or len(ends) > _MOST_PIECES
            if isinstance(failure, Hopeless) or too_fine:
                failure.message = f"beyond {float(low):.10g}, {failure.message}"
                raise
        else:
            ends.append(high)
            width *= _GROWTH
            progress.report(task, float((high - claim.low) / (claim.high - claim.low)))
    return Proof(text, q, level, tuple(ends[1:-1]), claim.enclosures)


def verify(certificate: str | os.PathLike[str] | Mapping[str, Any] | Proof) -> Proof:
    """Check a certificate, or its file, from its claim and q. Raise an error unless it is a proof."""
    if isinstance(certificate, Proof):
        certificate = certificate.certificate()
    content = dict(certificate) if isinstance(certificate, Mapping) else _read(Path(certificate).expanduser())
    text, q, level, cuts = _fields(content)
    claim = Claim(text, q)
    try:
        with one_thread():
            claim.check(Theorems(level), cuts)
    except NotProved as failure:
        raise NotProved(f"the certificate does not prove {text}: {failure.message}") from None
    return Proof(text, q, level, cuts, claim.enclosures)


def _read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise InputError(f"{path} is over 1 MB, so it is not a certificate")
        return json.loads(data, object_pairs_hook=_without_repeats)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a certificate, or it is damaged: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A reader of the file could see one claim while another was checked."""
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return dict(pairs)


def _fields(content: Any) -> tuple[str, int, int, tuple[Fraction, ...]]:
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError("this is not a certificate of chanalg's")
    if content.get("version") != VERSION:
        raise InputError(
            f"the certificate has version {content.get('version')!r}, and this chanalg reads {VERSION}"
        )
    if content.pop("checksum", None) != _checksum(content):
        raise NotProved("the certificate is damaged, or was made for another claim: its checksum is wrong")
    match content:
        case {"claim": str(text), "q": int(q), "hints": {"level": int(level), "cuts": list(cuts)}} if (
            0 <= level < guesses.LEVELS and all(isinstance(cut, str) and _CUT.fullmatch(cut) for cut in cuts)
        ):
            if len(content) > _FIELDS or len(content["hints"]) > _HINTS:
                raise InputError(
                    "the certificate holds more than a claim, q and hints, and that is not checked"
                )
            return text, q, level, tuple(map(Fraction, cuts))
    raise InputError("the certificate is damaged: it needs a claim, q, and hints with a level and cuts")


def _checksum(content: Mapping[str, Any]) -> str:
    """It shows damage at once. A proof does not rest on it."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=repr).encode()).hexdigest()
