"""The frequencies at which a channel's transform is kept.

They form the dual of the root lattice with periods T·(e_i − e_j). Under the symmetric tilt 1/m that makes the
aliasing error O(e^−T) for every channel, however far its log-ratios drift, so there is no window to size.
Smooth functions of π are analytic for |Im log(π_i/π_j)| < π, so a band of radius K costs O(e^−πK).
The radius of a frequency is √(Σk²/2).
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from chanalg.distributions import Array


class Resolution(NamedTuple):
    """Interpolation is accurate to e^−depth. `pair_period` is the period on faces of two inputs.

    `sharpness` is the frequency that the nodes must resolve beyond what smooth functions need.
    `edge` is the width over which the band fades out.
    """

    depth: float
    period: float
    pair_period: float
    band: float
    sharpness: float = 0
    edge: float = 0.3

    @classmethod
    def smooth(cls, period: float, q: int) -> Resolution:
        """The three errors in balance: together about 10·e^−period on smooth measures."""
        return cls(period - 4, period, period, (2 / q) ** (1 / 3) * (period - 1.5) / math.pi + 0.4)

    def period_of(self, size: int) -> float:
        return self.pair_period if size == 2 else self.period

    def unit(self, size: int) -> float:
        """Frequencies on a face of this size are integers n times this."""
        return 2 * math.pi / (size * self.period_of(size))

    def reach(self, size: int) -> int:
        """The largest n in the band."""
        return int(self.band * math.sqrt(2 - 2 / size) / self.unit(size))

    def frequency_count(self, q: int, symmetric: bool) -> float:
        """About how many frequencies are kept: the volume of the band, over the symmetries."""
        total = 0.0
        for size in range(2, q + 1):
            radius = math.sqrt(2) * self.band / (size * self.unit(size)) + (size / 4 if symmetric else 0)
            ball = (math.sqrt(math.pi) * radius) ** (size - 1) / math.gamma((size + 1) / 2)
            volume = math.sqrt(size) * ball / 2
            total += (
                volume / math.factorial(size) * (2 if size == 2 else 1)
                if symmetric
                else volume * math.comb(q, size)
            )
        return total

    def tensor_size(self, q: int) -> float:
        return q * (2 * self.reach(q) / q + 1) ** (q - 1) / 2


class Face(NamedTuple):
    """The frequencies of a face, seen from one anchor input, as a tensor over the `others`.

    `numerators[c]` lists the n of coset c. The tensor has shape (coset, n, …, n ≥ 0), and its entries index
    the array [Φ, conj Φ, 0]. Most of its fibres along the first n are empty or, by symmetry, equal: `slots`
    holds each coset's distinct ones, and `fibres` picks them out of all cosets' in turn. A symmetric channel
    has one face of each size, which stands for `copies` of them.
    """

    anchor: int
    others: tuple[int, ...]
    copies: int
    numerators: Array
    slots: Array
    fibres: Array | None


class Frequencies:
    """One of each conjugate pair of frequencies and, for a symmetric channel, of each orbit.

    Row f of `symbols` gives, for each input, an index into `exponents`; index 0 is the exponent 0 of an input
    outside the face. The first `pair_count` belong to faces of two inputs; `peaks` are their k = 0.
    """

    def __init__(self, q: int, symmetric: bool, resolution: Resolution) -> None:
        self.q, self.symmetric, self.resolution = q, symmetric, resolution
        exponents, radii, tensors = [np.zeros(1, complex)], [], []
        symbols: list[Array] = []
        for size in range(2, q + 1):
            reach, unit = resolution.reach(size), resolution.unit(size)
            zero = sum(map(len, exponents)) + reach
            exponents.append(1 / size + 1j * unit * np.arange(-reach, reach + 1))
            numerators, inside, points = _band(size, reach, resolution.band / unit)
            for inputs in [tuple(range(size))] if symmetric else itertools.combinations(range(q), size):
                kept = None
                for anchor in range(1 if symmetric else size):
                    rows = np.insert(points[:, 1:], anchor, points[:, 0], axis=1)
                    kept, position, conjugated = _representatives(rows, reach, symmetric)
                    position += sum(len(earlier) for earlier in symbols)
                    tensors.append((inputs, anchor, numerators, inside, position, conjugated))
                assert kept is not None
                symbols.append(np.zeros((len(kept), q), np.int64))
                symbols[-1][:, inputs] = kept + zero
                radii.append(unit * np.sqrt(np.square(kept, dtype=float).sum(axis=1) / 2))
        self.exponents, self.radii = np.concatenate(exponents), np.concatenate(radii)
        self.symbols = np.concatenate(symbols)
        self.count = len(self.symbols)
        self.pair_count = int(((self.symbols > 0).sum(axis=1) == 2).sum())
        self.peaks = np.flatnonzero(self.radii[: self.pair_count] == 0).tolist()
        self.faces = [self._face(*tensor) for tensor in tensors]

    def _face(
        self,
        inputs: tuple[int, ...],
        anchor: int,
        numerators: Array,
        inside: Array,
        position: Array,
        flip: Array,
    ) -> Face:
        slots = np.full(inside.shape, 2 * self.count, np.intp)
        slots[inside] = position + self.count * flip
        copies = self.q * math.comb(self.q - 1, len(inputs) - 1) if self.symmetric else 1
        return Face(
            inputs[anchor], inputs[:anchor] + inputs[anchor + 1 :], copies, numerators, *_distinct(slots)
        )

    @functools.cached_property
    def shares(self) -> Array:
        """Each frequency's weights on the inputs, equal over its face; one row serves all if symmetric."""
        members = np.ones((1, self.q)) if self.symmetric else self.symbols > 0
        return members / members.sum(axis=1, keepdims=True)

    @functools.cached_property
    def taper(self) -> Array:
        """A soft edge. A sharp one rings far into the tails, where a hard constraint magnifies it."""
        return np.array(
            [math.erfc(x) / 2 for x in (self.radii - self.resolution.band - 0.3) / self.resolution.edge + 3]
        )

    @functools.cached_property
    def importance(self) -> Array:
        """How much each frequency matters to smooth measures; a unit vector."""
        weights = np.exp(-0.8 * math.pi * self.radii)
        return weights / np.linalg.norm(weights)

    @functools.cached_property
    def identity(self) -> Array:
        """Id's Φ − 1, weighted by importance, as a real vector."""
        return -self.importance.astype(complex).view(float)


frequencies = functools.lru_cache(maxsize=24)(Frequencies)


def _band(size: int, reach: int, radius: float) -> tuple[Array, Array, Array]:
    """Integer vectors n, all congruent mod size, with Σn = 0, √(Σn²/2) ≤ radius and the last ≥ 0.

    Gives each coset's values of n, which entries of the tensor lie in the band, and those entries as rows.
    """
    half = reach // size + 1
    numerators = (np.arange(size)[:, None] + size * np.arange(-half, half)).astype(np.int32)
    axes = [numerators] * (size - 2) + [numerators[:, half:]]
    shaped = [np.expand_dims(a, tuple(j + 1 for j in range(size - 1) if j != i)) for i, a in enumerate(axes)]
    columns = [-functools.reduce(np.add, shaped), *shaped]
    inside = functools.reduce(np.add, map(np.square, columns[::-1])) <= 2 * radius**2
    return numerators, inside, np.stack([np.broadcast_to(c, inside.shape)[inside] for c in columns], axis=1)


def _distinct(tensor: Array) -> tuple[Array, Array | None]:
    """The slots, with shape (coset, fibre, n), and the fibres. A face of three inputs has few repeats."""
    rows = tensor.reshape(*tensor.shape[:2], -1).transpose(0, 2, 1)
    if tensor.ndim < 4:
        return rows.copy(), None
    # A fibre is known by a checksum, of 64 bits.
    weights = np.cumprod(np.full(rows.shape[2], 0x9E3779B97F4A7C15, np.uint64)).view(np.int64)
    found = [np.unique(coset @ weights, return_index=True, return_inverse=True)[1:] for coset in rows]
    most = max(len(first) for first, _ in found)
    slots = np.array([coset[np.resize(first, most)] for coset, (first, _) in zip(rows, found, strict=True)])
    return slots, np.concatenate([place + most * coset for coset, (_, place) in enumerate(found)])


def _representatives(rows: Array, reach: int, symmetric: bool) -> tuple[Array, Array, Array]:
    """The distinct rows up to sign and symmetry, each row's place among them, and if it was negated."""
    if symmetric:
        rows = np.sort(rows, axis=1)
    mirrored = -rows[:, ::-1] if symmetric else -rows
    digits = (2 * reach + 1) ** np.arange(rows.shape[1] - 1, dtype=np.int64)
    codes, mirrored_codes = rows[:, 1:] @ digits, mirrored[:, 1:] @ digits
    flipped = mirrored_codes > codes
    _, first, position = np.unique(np.maximum(codes, mirrored_codes), return_index=True, return_inverse=True)
    return np.where(flipped[first, None], mirrored[first], rows[first]), position, flipped
