"""Check a claim: its text and its q are trusted, and nothing else."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any

import chanalg
from chanalg import InputError, Unsupported
from chanalg_plugins.proofs.checker.balls import NotProved, guarded, require
from chanalg_plugins.proofs.checker.finite import Finite
from chanalg_plugins.proofs.checker.intervals import Interval
from chanalg_plugins.proofs.checker.reading import MEASURES, Reader, called
from chanalg_plugins.proofs.checker.theorems import MOST_Q, Hopeless, Orbit, Theorems

_RANGE = re.compile(r"(?P<text>.*)\sfor\s+(?P<name>\w+)\s+from\s(?P<low>.+)\sto\s(?P<high>.+)", re.DOTALL)
_BINDING = re.compile(r"\s*(?P<name>\w+)\s*=(?!=)(?P<text>.*)", re.DOTALL)
_HIDING = "#\u115f\u1160"  # a comment, and the letters that show nothing. The parser reads wide forms too
_QUESTIONS = ("stable", "irrelevant")
_RESERVED = ("prior", "R", "pi", "_")  # the language gives these a meaning that is not read here


class Claim:
    """Bindings and assertions, which may end in `for d from LOW to HIGH`. Every assertion must hold."""

    def __init__(self, text: str, q: int) -> None:
        if not 2 <= q <= MOST_Q:
            raise Unsupported(f"proofs reach from q = 2 to {MOST_Q}, and this has q = {q}")
        plain = unicodedata.normalize("NFKC", text)
        if any(mark in plain for mark in _HIDING) or not text.replace("\n", "").isprintable():
            raise InputError(
                "a claim must show all that it says, so it holds no comments or hidden characters"
            )
        self.q, self.enclosures = q, dict[str, Interval]()
        self._variable, self.low, self.high = None, Fraction(0), Fraction(0)
        if ranged := _RANGE.fullmatch(text):
            text, self._variable = ranged["text"], ranged["name"]
            self.low, self.high = (self._end(ranged[end]) for end in ("low", "high"))
            if self.low > self.high:
                raise InputError("a range runs from its lower end to its higher one")
        self._statements = [_statement(piece) for piece in _split(text) if piece.strip()]
        if all(name for name, _ in self._statements):
            raise InputError("there is no claim here")
        if self._variable and not any(self._variable in syntax.names() for _, syntax in self._statements):
            raise InputError(f"the claim does not use {self._variable}")

    def check(self, theorems: Theorems, cuts: Sequence[Fraction]) -> None:
        """Return only if the claim holds. Whatever the cuts, the pieces between them cover the range."""
        require(all(self.low <= cut <= self.high for cut in cuts), "a cut lies outside the range")
        for low, high in pairwise([self.low, *sorted(cuts), self.high]):
            self.check_piece(theorems, low, high)

    def check_piece(self, theorems: Theorems, low: Fraction, high: Fraction) -> None:
        found: dict[str, Interval] = {}

        def measure(name: str, channel: Finite | Orbit, syntax: Any) -> Interval:
            interval = (
                theorems.measure(name, channel) if isinstance(channel, Orbit) else channel.measure(name)
            )
            found[syntax.span.text] = interval
            return interval

        reader = Reader(self.q, measure)
        if self._variable:
            _bind(reader, self._variable, Interval(low, high))
        with guarded():
            for name, syntax in self._statements:
                if name:
                    _bind(reader, name, reader.read(syntax))
                else:
                    _assert(syntax.bare, reader, theorems)
        self.enclosures |= {
            text: value.hull(self.enclosures.get(text, value)) for text, value in found.items()
        }

    def _end(self, text: str) -> Fraction:
        def refuse(*_: Any) -> Interval:
            raise InputError(f"an end of a range is an exact number, and {text.strip()} is not")

        with guarded():
            value = Reader(self.q, refuse).read(chanalg.parse(text).tree)
        return Fraction((value if isinstance(value, Interval) and value.low == value.high else refuse()).low)


def _split(text: str) -> list[str]:
    """The statements, which end at a semicolon or a newline outside brackets."""
    depths = accumulate((character in "([{") - (character in ")]}") for character in text)
    ends = [place for place, depth in enumerate(depths) if depth == 0 and text[place] in ";\n"]
    return [text[first + 1 : last] for first, last in pairwise([-1, *ends, len(text)])]


def _statement(text: str) -> tuple[str | None, Any]:
    if binding := _BINDING.fullmatch(text):
        name = chanalg.parse(binding["name"]).tree
        if name.op == "name":
            return name.value, chanalg.parse(binding["text"].strip()).tree
    return None, chanalg.parse(text.strip()).tree


def _bind(reader: Reader, name: str, value: Any) -> None:
    if name in (*reader.names, *reader.functions, *MEASURES, *_QUESTIONS, *_RESERVED):
        raise InputError(f"in a claim a name has one meaning, and {name} is taken")
    reader.names[name] = value


def _assert(syntax: Any, reader: Reader, theorems: Theorems) -> None:
    if syntax.op == "call" and called(syntax) in _QUESTIONS and len(syntax.args) == 2:
        tree = reader.tree(reader.read(syntax.args[1]))
        if called(syntax) == "irrelevant" and tree.survey.is_trivial:
            raise Unsupported("irrelevant(f) is proved for one survey, and this map has none", syntax.span)
        return theorems.unique(tree)
    if syntax.op not in ("<", "≤", ">", "≥", "≡"):
        hint = "a claim is a comparison of measures, fix(f) ≡ Trivial, stable(f) or irrelevant(f)"
        raise Unsupported("this is not a claim that can be proved", syntax.span, hint)
    left, right = (reader.read(side) for side in syntax.args[:: -1 if syntax.op in ">≥" else 1])
    if isinstance(left, Interval) and isinstance(right, Interval):
        return _compare(syntax, left, right)
    limit, other = (right, left) if syntax.op == "≡" and isinstance(right, Orbit) else (left, right)
    is_limit = isinstance(limit, Orbit) and limit.count == math.inf
    if syntax.op in "<>" or not is_limit or isinstance(other, Orbit) or not reader.finite(other).is_trivial:
        hint = "compare measures, or ask stable(f) or irrelevant(f)"
        raise Unsupported(
            "of the comparisons of channels, only fix(f) ≡ Trivial can be proved", syntax.span, hint
        )
    return theorems.dies(limit.tree, limit.start)


def _compare(syntax: Any, small: Interval, large: Interval) -> None:
    """Each of the two is the side that should be so."""
    strict, equal = syntax.op in "<>", syntax.op == "≡"
    holds = small.high < large.low if strict else small.high <= large.low
    if holds and (not equal or large.high <= small.low):
        return
    sides = "its sides lie in {} and {}".format(*[small, large][:: -1 if syntax.op in ">≥" else 1])
    if small.low > large.high or (strict and small.low == large.high) or (equal and small.high < large.low):
        raise Hopeless(f"it is false: {sides}", syntax.span)
    raise NotProved(f"{sides}, which overlap", syntax.span)
