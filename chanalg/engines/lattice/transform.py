"""From weighted posteriors to the transform, less one.

On a face, divide by the largest likelihood: Φ is then a sum of products Π exp(s_i·t_i) over the other inputs'
log-ratios t_i. Each factor is interpolated in t_i, so the posteriors enter only through a small tensor of
moments, and the rest is a chain of matrix products. Factors are held less one, which keeps the digits of
weak posteriors.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from chanalg.common import progress
from chanalg.engines.lattice import costs, tuning
from chanalg.engines.lattice.cells import gathered
from chanalg.engines.lattice.faces import Faces, Frame
from chanalg.engines.lattice.frequencies import Frequencies
from chanalg.engines.lattice.interpolation import Factor, factor, lowest_log
from chanalg.engines.lattice.multisets import multiset_count, multisets, polynomial, unions
from chanalg.mathematics.distributions import Array

_FEWEST_ROWS = 128  # in a block, however large its tensor


class _Rows(NamedTuple):
    """Arrays (view, row): the posterior, its factor in Φ, and the log-ratios to the reference input."""

    points: Array
    masses: Array
    logs: Array

    def run(self, start: int, count: int) -> _Rows:
        return _Rows(*(array[..., start : start + count] for array in self))

    def where(self, chosen: Array) -> _Rows:
        return _Rows(*(array.compress(chosen, axis=-1) for array in self))

    def factors(self, faces: Faces) -> list[Factor]:
        return [factor(faces.resolution, faces.size, logs) for logs in self.logs]


class _Block(NamedTuple):
    """Some rows. Their moments are Σ weight · left ⊗ right, but the constant's is Σ weight · own."""

    points: Array
    left: Array
    right: Array
    own: Array
    cancelled: Array  # the moments that are counted in `own`

    def moments(self, weights: Array) -> Array:
        chosen = weights.take(self.points)
        moments = (chosen * self.left) @ self.right
        moments[:, :1, :1] = chosen @ self.own
        moments.put(self.cancelled, 0)
        return moments


class _Part(NamedTuple):
    """Some rows on the faces of one size."""

    faces: Faces
    run: slice
    tables: list[Array]
    blocks: Iterable[_Block]

    def add_to(self, shifted: Array, weights: Array) -> None:
        shifted[self.run] += self.faces.expand(_moments(self.blocks, weights), self.tables)[:, 0]


class _OrbitPart(NamedTuple):
    """Some rows on all the faces, from one symmetric tensor: an input outside a face has the factor 1."""

    grid: Frequencies
    factor: Factor
    blocks: Iterable[_Block]

    def add_to(self, shifted: Array, weights: Array) -> None:
        grid, terms, first = self.grid, self.factor.size, self.grid.q // 2
        products = _moments(self.blocks, weights).ravel()
        repeats = multisets(terms, grid.q).repeats
        sums = np.bincount(unions(terms, grid.q - 1 - first, first).ravel(), products, len(repeats))
        tensor = sums * repeats / math.factorial(grid.q)
        tensor[1 : 1 + self.factor.weak] = 0  # it is counted in the constant
        for faces, run in zip(grid.faces, grid.runs, strict=True):
            on_face = tensor[: multiset_count(terms, faces.size)]
            shifted[run] += faces.expand(on_face, self.factor.table(faces))


def _moments(blocks: Iterable[_Block], weights: Array) -> Array:
    return functools.reduce(operator.iadd, (block.moments(weights) for block in blocks))


class Transform:
    """The linear map from weights on these posteriors to Φ − 1, and then to the rows of `carried`.

    Unless it is `kept`, it works through the posteriors in blocks, and serves once.
    """

    def __init__(self, grid: Frequencies, posteriors: Array, carried: Array, kept: bool) -> None:
        self.count, self.nbytes = grid.count + len(carried), tuning.FREQUENCY_BYTES // 2 * grid.count
        self.carried, self.cells = carried, gathered(posteriors, grid.resolution)
        if self.cells:
            posteriors, self.nbytes = self.cells.posteriors, self.nbytes + self.cells.nbytes
        self.matrices: list[tuple[slice, Array]] = []
        self.parts: Iterable[_Part | _OrbitPart] = self._parts(grid, posteriors)
        if kept:
            self.parts = [part._replace(blocks=list(part.blocks)) for part in self.parts]
            self.nbytes += sum(
                array.nbytes for part in self.parts for block in part.blocks for array in block
            )

    def _parts(self, grid: Frequencies, posteriors: Array) -> Iterator[_Part | _OrbitPart]:
        faces = list(zip(grid.faces, grid.runs, strict=True))
        if grid.by_orbits:
            rows = _rows(grid.faces[-1], posteriors)
            if _suits_orbits(grid, rows):
                return _orbit_parts(grid, rows)
            faces = [(orbits.faces, run) for orbits, run in faces]
        pair_terms = grid.pair_count * len(grid.faces[0].subsets) * len(posteriors)
        if grid.symmetric and pair_terms <= tuning.DENSE_TRANSFORM:
            self.matrices.append((faces.pop(0)[1], _pair_matrix(grid, posteriors)))
        return (
            part
            for on, run in faces
            for rows in _by_depth(on, _rows(on, posteriors))
            for part in _parts(on, run, rows)
        )

    def __call__(self, weights: Array) -> Array:
        shifted = np.zeros(self.count, complex)
        if len(self.carried):
            shifted[-len(self.carried) :] = self.carried.dot(weights)
        if self.cells:
            weights = self.cells.weights(weights)
        for run, matrix in self.matrices:
            shifted[run] = matrix.dot(weights)
        for part in self.parts:
            part.add_to(shifted, weights)
        return shifted


def _pair_matrix(grid: Frequencies, posteriors: Array) -> Array:
    """On two inputs of a symmetric channel, Φ − 1 averages −(√a − √b)² − 4√(ab)·sin²(k·log(a/b)/2)."""
    first, second = np.sqrt(posteriors + tuning.TINIEST).T[grid.faces[0].subsets.T]
    sines = np.sin(np.multiply.outer(grid.radii[: grid.pair_count], np.log(first / second)))
    terms = sines * sines * (4 * first * second) + (first - second) ** 2
    return np.add.reduce(terms, axis=1) * (-grid.q / 2 / len(first))


def _rows(faces: Frame, posteriors: Array) -> _Rows:
    (count, q), size = posteriors.shape, faces.size
    if faces.symmetric:
        entries = np.sort(posteriors).T[faces.subsets.T].reshape(size, 1, -1)
        points = np.arange(entries.shape[2])[None] % count
        masses = entries[-1] * (q / (len(faces.subsets) * math.factorial(size)))
    else:
        references = posteriors[:, faces.subsets].argmax(axis=2).T
        chosen = (references[:, None] == np.arange(size)[:, None]).reshape(faces.views, -1)
        points = np.argsort(~chosen, axis=1, kind="stable")[:, : chosen.sum(axis=1).max()]
        present = np.take_along_axis(chosen, points, axis=1)  # the rest pads the views to one length
        orders = [[*(i for i in range(size) if i != reference), reference] for reference in range(size)]
        inputs = faces.subsets[:, orders].reshape(-1, size).T
        entries = np.where(present, posteriors[points, inputs[:, :, None]], 0)
        masses = q * entries[-1]
    ratios = (entries[:-1] + tuning.TINIEST) / (entries[-1] + tuning.TINIEST)
    return _Rows(points, masses, np.maximum(np.log(ratios), lowest_log(size)))


def _by_depth(faces: Faces, rows: _Rows) -> list[_Rows]:
    """Behind a hard constraint few rows have a very small ratio, and the rest need far fewer terms."""
    if not faces.symmetric or rows.points.size * tuning.BASIS_PRICE < tuning.PART_PRICE:
        return [rows]

    def work(some: _Rows) -> float:
        terms, count = [f.size for f in some.factors(faces)], some.points.size
        (summing, _), _ = costs.cheapest(faces.resolution, True, 1, terms, count)
        return summing + count * terms[0] * tuning.MOVE_PRICE + tuning.PART_PRICE

    least = rows.logs[0, 0]
    is_deep = least < tuning.SHALLOW_SHARE * least.min(where=least > lowest_log(faces.size), initial=0)
    if is_deep.all() or not is_deep.any():
        return [rows]
    return min([rows], [rows.where(is_deep), rows.where(~is_deep)], key=lambda groups: sum(map(work, groups)))


def _parts(faces: Faces, run: slice, rows: _Rows) -> Iterator[_Part]:
    """All rows at once or, if their log-ratios spread so far that this costs more, a few at a time."""

    def part(rows: _Rows, factors: list[Factor]) -> _Part:
        return _Part(faces, run, [f.table(faces) for f in factors], _blocks(rows, factors, faces.symmetric))

    whole, count = rows.factors(faces), rows.points.shape[1]
    if not costs.cheapest(faces.resolution, faces.symmetric, faces.views, [f.size for f in whole], count)[1]:
        yield part(rows, whole)
        return
    few = costs.few_rows(faces.size, faces.views)
    for start in range(0, count, few):
        progress.report("transforming", start / count)
        yield part(some := rows.run(start, few), some.factors(faces))


def _blocks(rows: _Rows, factors: list[Factor], symmetric: bool) -> Iterator[_Block]:
    # Over the permutations a term s·t averages to t/size. Left to the chain, its rounding would drown t².
    linear = [axis for axis, f in enumerate(factors) if symmetric and f.weak]
    cancelled = np.array([math.prod(f.size for f in factors[:axis]) for axis in linear], np.intp)
    (views, count), terms = rows.points.shape, [f.size for f in factors]
    # A step reads `right` once, and `left` twice.
    split = min(range(1, len(terms) + 1), key=lambda at: math.prod(terms[:at]) + 2 * math.prod(terms[at:]))
    width = tuning.BLOCK // (views * math.prod(terms[:split])) + _FEWEST_ROWS
    for start in range(0, count, width):
        progress.report("transforming", start / count)
        points, masses, logs = rows.run(start, width)
        bases = [f.basis(column) for f, column in zip(factors, logs, strict=True)]
        left, right = _products([masses[:, None], *bases[split:]]), _products(bases[:split])
        yield _Block(points[:, None], left, right.transpose(0, 2, 1), _own(masses, logs, linear), cancelled)


def _suits_orbits(grid: Frequencies, rows: _Rows) -> bool:
    """A full tensor has terms of its own for each axis, which pays if only the least ratio spreads far."""
    if grid.q > tuning.MAX_Q_OF_TENSORS:
        return True
    terms, count = [factor(grid.resolution, grid.q, logs).size for logs in rows.logs], rows.points.shape[1]
    in_full, _ = costs.cheapest(grid.faces[-1].resolution, True, 1, terms, count)
    return costs.on_orbits(grid.resolution, grid.q, max(terms), count)[0] <= in_full


def _orbit_parts(grid: Frequencies, rows: _Rows) -> Iterator[_OrbitPart]:
    """All rows at once or, if their log-ratios spread so far that this costs more, one at a time."""
    count = rows.points.shape[1]
    singly = costs.on_orbits(grid.resolution, grid.q, factor(grid.resolution, grid.q, rows.logs).size, count)[
        1
    ]
    for start in range(count if singly else 1):
        progress.report("transforming", start / count)
        some = rows.run(start, 1 if singly else count)
        common = factor(grid.resolution, grid.q, some.logs)
        yield _OrbitPart(grid, common, _orbit_blocks(some, common))


def _orbit_blocks(rows: _Rows, common: Factor) -> Iterator[_Block]:
    """Their moments are the coefficients of two polynomials, whose product is the symmetric tensor."""
    q, count = len(rows.logs) + 1, rows.points.shape[1]
    width = tuning.BLOCK // multiset_count(common.size, q // 2) + _FEWEST_ROWS
    for start in range(0, count, width):
        progress.report("transforming", start / count)
        points, masses, logs = rows.run(start, width)
        masses, bases = masses * math.factorial(q), common.basis(logs[:, 0])
        left, right = masses * polynomial(bases[q // 2 :]), polynomial(bases[: q // 2])
        own = _own(masses, logs, list(range(q - 1)) if common.weak else [])
        yield _Block(points[:, None], left[None], right.T[None], own, np.zeros(0, np.intp))


def _own(masses: Array, logs: Array, linear: list[int]) -> Array:
    """The constant's moment. It subtracts the face's own total, not 1, so that rounding in Σπ cancels."""
    excess = np.expm1(logs)
    excess[linear] -= logs[linear]
    return (masses * np.add.reduce(excess) / -(len(logs) + 1))[:, :, None]


def _products(bases: list[Array]) -> Array:
    """Products of one function from each basis, the first running fastest: an array (view, product, row)."""
    product = bases[0]
    for basis in bases[1:]:
        product = (basis[:, :, None] * product[:, None]).reshape(len(basis), -1, basis.shape[2])
    return product
