"""Symmetric channels with finitely many posteriors, in exact arithmetic: the starts and the surveys."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import combinations, permutations

from attrs import field, frozen

from chanalg_plugins.proofs.checker.balls import require
from chanalg_plugins.proofs.checker.intervals import INFINITE, Interval

_MOST_ROWS = 50_000  # a budget: the outputs of one ★-product
_MOST_ATOMS = 2_000  # a budget: the moments of each are held at once


@frozen
class Finite:
    """`atoms` holds each sorted posterior with its positive weight. A Potts kernel has its `strength`."""

    atoms: tuple[tuple[tuple[Fraction, ...], Fraction], ...]
    strength: Fraction | None = field(default=None, eq=False)

    @staticmethod
    def of(rows: Iterable[Sequence[Fraction]], strength: Fraction | None = None) -> Finite:
        """Each row is a posterior times its weight."""
        merged: dict[tuple[Fraction, ...], Fraction] = defaultdict(Fraction)
        for row in rows:
            if weight := Fraction(sum(row)):
                merged[tuple(sorted(entry / weight for entry in row))] += weight
        require(len(merged) <= _MOST_ATOMS, f"a finite channel has over {_MOST_ATOMS} posteriors")
        return Finite(tuple(sorted(merged.items())), strength)

    @staticmethod
    def potts(q: int, strength: Fraction | int) -> Finite:
        other = Fraction(1 - strength, q)
        return Finite.of([[other + strength, *[other] * (q - 1)]], Fraction(strength))

    @property
    def q(self) -> int:
        return len(self.atoms[0][0])

    @property
    def is_trivial(self) -> bool:
        return all(posterior[0] == posterior[-1] for posterior, _ in self.atoms)

    def rows(self, share: Fraction | int = 1) -> list[list[Fraction]]:
        return [[share * weight * entry for entry in posterior] for posterior, weight in self.atoms]

    def noised(self, strength: Fraction) -> Finite:
        """self ∘ Potts(strength)."""
        rows = [
            [strength * entry + (1 - strength) * sum(row) / self.q for entry in row] for row in self.rows()
        ]
        return Finite.of(rows, None if self.strength is None else self.strength * strength)

    def star(self, other: Finite) -> Finite:
        if self.is_trivial or other.is_trivial:
            return Finite(other.atoms if self.is_trivial else self.atoms)
        size = len(self.atoms) * len(other.atoms) * math.factorial(self.q)
        require(size <= _MOST_ROWS, "a ★-product of finite channels is too large")
        mine = self.rows(Fraction(1, math.factorial(self.q - 1)))
        theirs = [order for row in other.rows() for order in permutations(row)]
        return Finite.of([a * b for a, b in zip(row, order, strict=True)] for row in mine for order in theirs)

    def measure(self, name: str) -> Interval:
        if name == "SKL" and any(posterior[0] == 0 for posterior, _ in self.atoms):
            return INFINITE
        terms = (Interval.of(w) * term for posterior, w in self.atoms for term in _terms(name, posterior))
        return sum(terms, Interval.of(0))


def _terms(name: str, posterior: tuple[Fraction, ...]) -> list[Interval]:
    """What a measure adds up for one sorted posterior."""
    q, exact = len(posterior), Interval.of
    if name == "Pe":
        return [exact(1 - posterior[-1])]
    if name == "chi2":
        return [exact(q * sum(p * p for p in posterior) - 1)]
    if name == "Z":
        roots = [exact(a) if a == b else exact(a * b).sqrt() for a, b in combinations(posterior, 2) if a]
        return [root * exact(Fraction(2, q - 1)) for root in roots]
    shift = {"C": Fraction(0), "SKL": Fraction(1, q)}[name]
    return [exact(p - shift) * exact(q * p).log() for p in posterior if q * p not in (0, 1)]
