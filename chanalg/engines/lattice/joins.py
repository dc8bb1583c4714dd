"""The image of several clouds under an operator, or under one link of a factor.

Every choice of a point from each cloud gives some posteriors, and those that coincide are merged.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from chanalg.common.errors import Unsupported
from chanalg.common.memo import Memo
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.values import Cloud, Points, tell_all_or_nothing
from chanalg.engines.likelihoods import coarsened, grouped
from chanalg.extension.definitions import Operator
from chanalg.graph import probes
from chanalg.mathematics.distributions import Array
from chanalg.mathematics.permutations import orders

_SAMPLES = 36  # a budget: the posteriors on which relabellings are compared, two of each special kind
_ROUNDING = 1e-14  # derived: of a sum of a few dozen products
_relabellings = Memo(64)


class Image(NamedTuple):
    """Each move takes the weight of one choice of points, times a factor, to one of these points."""

    choices: Array
    factors: Array
    targets: Array
    points: Points
    is_erasure: bool

    @property
    def nbytes(self) -> int:
        return 3 * self.factors.nbytes + self.points.posteriors.nbytes

    @classmethod
    def of(cls, choices: Array, likelihoods: Array, symmetric: bool, recurs: bool) -> Image:
        """Where each choice gives an output with these likelihoods, whose mean is the factor."""
        columns = np.ascontiguousarray(likelihoods.T)  # NumPy is slow along short rows
        q, factors = len(columns), columns.mean(axis=0)
        if not factors.all():
            choices, columns, factors = (array[..., factors != 0] for array in (choices, columns, factors))
        columns = (_sorted(columns) if symmetric else columns) / (q * factors)
        # Trivial must stay exactly so, or its rounding would drown a weak channel.
        columns[:, np.ptp(columns, axis=0) < _ROUNDING] = 1 / q
        order, starts = grouped(coarsened(columns).T)
        posteriors = np.ascontiguousarray(columns.take(order[starts], axis=1).T)
        points = Points(posteriors, object() if recurs else None)  # names would nest deeply
        targets = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
        return cls(choices[order], factors[order], targets, points, tell_all_or_nothing(points.posteriors))

    def cloud(self, weights: Array, of_erasures: bool = False) -> Cloud:
        moved = np.bincount(self.targets, weights.take(self.choices) * self.factors)
        return Cloud(moved, self.points, of_erasures and self.is_erasure)


def _sorted(columns: Array) -> Array:
    """Along the first axis, by exchanging neighbours."""
    rows = list(columns)
    for end in range(len(rows) - 1, 0, -1):
        for i in range(end):
            rows[i : i + 2] = np.minimum(rows[i], rows[i + 1]), np.maximum(rows[i], rows[i + 1])
    return np.array(rows)


class Join(NamedTuple):
    """`function` takes a row of posteriors from each operand, and gives likelihoods (row, output, input).

    Each operand's points stand for their permutations, up to the order inside its `blocks`. The result is
    held in that way too if it is `symmetric`. `name` tells it from every other join. If it `commutes`, it
    has two operands, whose order does not matter.
    """

    name: Hashable
    function: Callable[..., Array]
    blocks: tuple[tuple[int, ...], ...]
    symmetric: bool
    commutes: bool = False

    @classmethod
    def of_operator(
        cls, operator: Operator, arguments: Sequence[object], q: int, arity: int, symmetric: bool
    ) -> Join:
        def function(*rows: Array) -> Array:
            factors, posteriors = (np.asarray(part, float) for part in operator.function(*rows, *arguments))
            masses = posteriors.shape[2] * factors[:, :, None]
            return np.where(masses != 0, masses * posteriors, 0)

        blocks = operator.blocks(q, *arguments) if operator.blocks else (1,) * q
        name = operator, repr(arguments), q, arity, symmetric
        return cls(name, function, (blocks if symmetric else (q,),) * arity, symmetric)

    @classmethod
    def of_link(cls, name: Hashable, link: Array, folded: tuple[bool, bool], symmetric: bool) -> Join:
        """`folded` says which of its two variables are seen through a symmetric cloud."""
        *sizes, q = link.shape
        matrix = link.reshape(-1, q) * math.prod(sizes)

        def function(first: Array, second: Array) -> Array:
            return ((first[:, :, None] * second[:, None]).reshape(len(first), -1) @ matrix)[:, None]

        blocks = tuple((1,) * size if fold else (size,) for size, fold in zip(sizes, folded, strict=True))
        commutes = blocks[0] == blocks[1] and np.array_equal(link, link.swapaxes(0, 1))
        return cls((name, folded, symmetric), function, blocks, symmetric, commutes)

    def image(self, operands: Sequence[Points], recurs: bool, unordered: bool = False) -> Image:
        """If `unordered`, it commutes and will take one cloud twice, so each pair is listed in one order."""
        relabellings, counts = self.relabellings(), [len(points.posteriors) for points in operands]
        if len(relabellings) * math.prod(counts) > tuning.MOST_PAIRS:
            raise Unsupported("it would meet too many pairs of posteriors")
        picks, parts = np.indices(counts).reshape(len(counts), -1), []
        if unordered:
            picks = picks[:, picks[0] <= picks[1]]
        repeats = np.where(picks[0] < picks[1], 2, 1)[:, None, None] if unordered else 1
        for share, chosen in relabellings:
            rows = zip(operands, chosen, picks, strict=True)
            picked = (points.posteriors[:, order].take(pick, axis=0) for points, order, pick in rows)
            parts.append(share * repeats * self.function(*picked))
        likelihoods = np.concatenate(parts, axis=1)
        choices = np.repeat(np.ravel_multi_index(tuple(picks), counts), likelihoods.shape[1])
        return Image.of(choices, likelihoods.reshape(len(choices), -1), self.symmetric, recurs)

    def relabellings(self) -> list[tuple[float, tuple[Array, ...]]]:
        """An order for each operand, with the share of all such orders that give the same result."""
        return _relabellings.recall(self.name, self._distinct_relabellings)

    def _distinct_relabellings(self) -> list[tuple[float, tuple[Array, ...]]]:
        """⊞ on three inputs has 2 of the 36. They are found by trial, as an operator's symmetries are."""
        every = list(itertools.product(*map(orders, self.blocks)))
        if len(self.blocks) == 1 or not self.symmetric:
            return [(1 / len(every), chosen) for chosen in every]
        samples = [
            probes.posteriors(seed, _SAMPLES, q) if q > 1 else np.ones((_SAMPLES, 1))
            for seed, q in enumerate(map(sum, self.blocks))
        ]

        def result(chosen: Sequence[Array]) -> Array:
            rows = (sample[:, order] for sample, order in zip(samples, chosen, strict=True))
            return np.sort(self.function(*rows)).ravel()

        order, starts = grouped(coarsened(np.array([result(chosen) for chosen in every])))
        counts = np.diff(starts, append=len(every))
        return [
            (count / len(every), every[first]) for count, first in zip(counts, order[starts], strict=True)
        ]
