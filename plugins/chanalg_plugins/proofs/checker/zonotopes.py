"""Sets of vectors that pass through linear maps without wrapping."""

from __future__ import annotations

import numpy as np
from attrs import frozen

from chanalg_plugins.proofs.checker.balls import UNIT, Array, Ball, modulus, product_error, total, up


@frozen(eq=False)
class Zonotope:
    """The vectors c + t·generators, for c in `centre` and real t with each |t_i| ≤ 1.

    `spread` bounds the sum of the generators' moduli.
    """

    centre: Ball
    generators: Array
    spread: Array

    @staticmethod
    def of(centre: Ball, generators: Array | None = None) -> Zonotope:
        rows = np.zeros((0, len(centre.mid))) if generators is None else generators
        return Zonotope(centre, rows, total(modulus(rows)))

    @staticmethod
    def narrowest(sets: list[Zonotope]) -> Zonotope:
        """Each coordinate from the set where it errs least. The same t must give the truth in all of them."""
        if len(sets) == 1:
            return sets[0]
        best = np.argmin([each.centre.radius for each in sets], axis=0)
        parts = zip(*((s.centre.mid, s.centre.radius, s.generators, s.spread) for s in sets), strict=True)
        mid, radius, generators, spread = (np.choose(best, part) for part in parts)
        return Zonotope(Ball(mid, radius), generators, spread)

    @property
    def hull(self) -> Ball:
        return self.centre.widened(self.spread)

    def scaled(self, factors: Ball, centre: Ball) -> Zonotope:
        """A set that holds `centre` plus `factors` times each t·generators."""
        error = (factors.radius + 3 * UNIT * factors.size) * self.spread
        return Zonotope(centre.widened(error), self.generators * factors.mid, up(factors.size * self.spread))

    def times(self, factors: Ball) -> Zonotope:
        return self.scaled(factors, self.centre * factors)


class Affine:
    """The map v ↦ constant + v·matrix, from real vectors, or its real part, from complex ones."""

    def __init__(self, constant: Ball, matrix: Ball, *, real_part: bool) -> None:
        self._constant, self._real_part = constant, real_part
        self._terms = (1 + real_part) * len(matrix.mid)
        self._size = matrix.size
        self._error = up(matrix.radius + product_error(self._terms) * self._size)
        # Complex numbers are held as pairs, so that each product is a real one.
        entries = matrix.mid.astype(complex)
        pairs = np.ascontiguousarray(entries.conj().T if real_part else entries).view(float)
        self._pairs = pairs.T if real_part else pairs

    def __call__(self, vectors: Zonotope) -> Zonotope:
        centre = vectors.centre
        error = centre.radius @ self._size + up(modulus(centre.mid) + vectors.spread) @ self._error
        image = Ball(self.product(centre.mid), up(error, self._terms + 4))
        return Zonotope.of(image + self._constant, self.product(vectors.generators))

    def product(self, rows: Array) -> Array:
        if self._real_part:
            return np.ascontiguousarray(rows, complex).view(float) @ self._pairs
        return (rows @ self._pairs).view(complex)


@frozen(eq=False)
class Frame:
    """Any origin and any axes. A region is origin + t·axes + e, where `radii` bounds |t| and then |e|."""

    origin: Array
    axes: Array

    def region(self, radii: Array) -> Zonotope:
        lengths, box = np.split(radii, [len(self.axes)])
        sides = lengths[:, None] * self.axes
        return Zonotope.of(
            Ball(self.origin, total(up(UNIT * np.abs(sides)))), np.vstack([sides, np.diag(box)])
        )

    def radii(self, vectors: Zonotope) -> Array:
        """Radii whose region holds `vectors`."""
        offset = vectors.centre - self.origin
        rows = np.vstack([offset.mid, vectors.generators])
        coordinates = rows @ self.axes.T  # any would do
        rest = Ball(coordinates) @ self.axes - rows
        return np.concatenate([total(np.abs(coordinates)), up(total(rest.size) + offset.radius)])
