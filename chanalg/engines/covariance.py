"""The derivative at Trivial of a map with any kernels and operators, as a linear map of covariances.

Inside a map a channel need not be weak: in check(M, W) or (M ★ W) ∘ K it is a blurred copy of what it would
be at M = Trivial. So a value is a list of atoms, each blurred by a small covariance. Every operation sends a
posterior π to posteriors π′, and the blur follows by congruence with the Jacobian ∂π′/∂π. The map fixes
Trivial if its result has the uniform atom alone, and that atom's blur is then the derivative. In a system
it acts on the covariances of all the members.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import sys
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from chanalg.common.errors import Unsupported
from chanalg.engines.program import Algebra, StepEach
from chanalg.extension.definitions import Operator
from chanalg.graph.node import Map, Node, Operate, Recursion
from chanalg.mathematics.distributions import Array, Continuous, Kernel, Real, Source
from chanalg.mathematics.elimination import reduced
from chanalg.mathematics.factors import Factor
from chanalg.mathematics.laws import Count, Law
from chanalg.mathematics.permutations import unfolded
from chanalg.mathematics.rationals import simplest_between

_ROUNDING = 64 * sys.float_info.epsilon  # budget: posteriors this close, relatively, differ by rounding
_CANCELLING = 2 * sys.float_info.epsilon  # derived: of a Jacobian's entry, and of what is taken from it
_STEP = Fraction(1, 2**17)  # derived: central differences err least at a step of about ε^(1/3)
_KINK = math.sqrt(_STEP)  # derived: one-sided slopes differ by about _STEP if smooth, and by about 1 if not
_QUADRATURE = 1e-12  # budget: the accuracy asked of a continuous channel
_SAFETY = 16  # budget: an error is this many times the change that a perturbation of its size made
_MAX_ENTRIES = 1 << 23  # budget: 64 MB of covariances in one value
_MAX_ATOMS = 2000  # budget: a few milliseconds, which a map with a survey spends in vain
_MAX_LOOKS = 16  # budget: at a channel that is informative at Trivial
_MAX_STEPS = 1000  # budget: of an inner iteration, or of Arnoldi's method
_MAX_UNFOLDED_Q = 6  # budget: 720 permutations of an atom
_MAX_DENSE_Q = 20  # budget: a matrix of 190 rows; beyond it Arnoldi's method is quicker
_MAX_DENSE_ROWS = 1000  # budget: of a system, whose eigenvalues lie too close together for that method
_MAX_EXACT_ROWS = 15  # budget: of an elimination in fractions, as at q = 6
_MAX_BITS = 2**13  # budget: of a fraction, whose length may double at each step of an inner iteration
_TOO_MANY = "it has too many atoms at Trivial"


class Blurred(NamedTuple):
    """Atoms, where `spreads[a, k]` is weights[a] times atom a's covariance, for the k-th weak channel."""

    weights: Array
    posteriors: Array
    spreads: Array

    @property
    def trivial(self) -> bool:
        return len(self.weights) == 1 and bool(_uniform(self.posteriors)[0])


def _uniform(posteriors: Array) -> Array:
    least, most = posteriors.min(axis=1), posteriors.max(axis=1)
    return np.asarray(least == most if posteriors.dtype == object else most - least <= _ROUNDING * most)


def _merged(*parts: Blurred) -> Blurred:
    """All these atoms, with equal posteriors joined."""
    weights, posteriors, spreads = map(np.concatenate, zip(*parts, strict=True))
    if posteriors.dtype == object and max(p.denominator for p in posteriors.flat).bit_length() > _MAX_BITS:
        raise Unsupported("its fractions are too long")
    groups: dict[tuple[Real, ...], list[int]] = {}
    for atom, uniform in enumerate(_uniform(posteriors)):
        if weights[atom]:
            groups.setdefault(() if uniform else tuple(posteriors[atom]), []).append(atom)
    return Blurred(
        np.array([weights[group].sum() for group in groups.values()]),
        posteriors[[group[0] for group in groups.values()]],
        np.array([spreads[group].sum(axis=0) for group in groups.values()]),
    )


class _Blurring(Algebra[Blurred]):
    """Carries `batch` weak channels at once, in fractions if `exact`.

    If it is `disturbed`, it errs on purpose: operators take twice the step, and roundings are enlarged.
    """

    def __init__(self, batch: int, exact: bool = False, disturbed: bool = False) -> None:
        self.batch, self.exact, self.disturbed = batch, exact, disturbed
        self.step = _STEP if exact else float(_STEP) * (2 if disturbed else 1)
        self.matrix = functools.cache(lambda kernel: self.numbers(kernel.matrix))
        self.inexact_by = _ROUNDING

    def numbers(self, values: Any) -> Array:
        if not self.exact:
            return np.asarray(values, float)
        array = np.asarray(values, object)
        if any(isinstance(value, float) for value in array.flat):
            raise Unsupported("its numbers are not fractions")
        return np.asarray(array * Fraction(1))

    def weak(self, covariances: Array) -> Blurred:
        q = covariances.shape[-1]
        return Blurred(
            self.numbers([1]), self.numbers([[Fraction(1, q)] * q]), self.numbers(covariances[None])
        )

    def _reserve(self, atoms: int, q: int) -> None:
        if atoms > _MAX_ATOMS or atoms * max(self.batch, 1) * q * q > _MAX_ENTRIES:
            raise Unsupported(_TOO_MANY)

    def _image(self, operands: Sequence[Blurred], images: Array, jacobians: Sequence[Array]) -> Blurred:
        """The result of an operation, row by row of its operands.

        images[a] is the new posterior times the factor on the weight, and jacobians[i][a] is its derivative
        with respect to the posterior of operand i.
        """
        factors = images.sum(axis=1)
        divisors = np.where(factors > 0, factors, 1)
        posteriors = images / divisors[:, None]
        weights = factors * np.prod([operand.weights for operand in operands], axis=0)
        spreads: Any = 0
        for operand, jacobian in zip(operands, jacobians, strict=True):
            centred = jacobian - posteriors[:, :, None] * jacobian.sum(axis=1)[:, None]
            if self.disturbed:  # behind a weak kernel that difference cancels, and loses digits
                centred = centred + _CANCELLING * abs(jacobian) * np.sign(centred)
            normalised = centred / divisors[:, None, None]
            congruent = normalised[:, None] @ operand.spreads @ normalised[:, None].swapaxes(2, 3)
            spreads = spreads + congruent * (weights / operand.weights)[:, None, None, None]
        return Blurred(weights, posteriors, spreads)

    def source(self, data: Source) -> Blurred:
        q = data.q
        if isinstance(data, Kernel):
            if data.strength == 0:
                return self.weak(np.zeros((self.batch, q, q), int))
            self._reserve(data.outputs, q)
            columns = self.matrix(data).T / q
        elif isinstance(data, Continuous) and q > 2:
            raise Unsupported(_TOO_MANY)
        else:
            atoms = data.atoms(_QUADRATURE)
            self.inexact_by = max(self.inexact_by, 0 if atoms is data else _QUADRATURE)
            if atoms.symmetric and q > _MAX_UNFOLDED_Q and not _uniform(atoms.posteriors).all():
                raise Unsupported(_TOO_MANY)
            self._reserve(len(atoms), q)
            atoms = unfolded(atoms)
            columns = self.numbers(atoms.weights[:, None] * atoms.posteriors)
        columns = columns[columns.sum(axis=1) > 0]
        self._reserve(len(columns), q)
        weights, sharp = columns.sum(axis=1), np.zeros((len(columns), self.batch, q, q), columns.dtype)
        return _merged(Blurred(weights, columns / weights[:, None], sharp))

    def compose(self, value: Blurred, kernel: Kernel) -> Blurred:
        self._reserve(len(value.weights), max(kernel.q, kernel.outputs))
        linear = self.matrix(kernel) * kernel.outputs / kernel.q
        return _merged(self._image([value], value.posteriors @ linear.T, [linear[None]]))

    def contract(self, values: Sequence[Blurred], factor: Kernel) -> Blurred:
        assert isinstance(factor, Factor)
        operands = self._combinations(values)
        self._reserve(len(operands[0].weights), max(factor.q, *factor.sizes))
        rows = [operand.posteriors * size for operand, size in zip(operands, factor.sizes, strict=True)]

        def images(likelihoods: Sequence[Array]) -> Array:
            return self.numbers(factor.likelihoods(likelihoods)) / factor.q

        def jacobian(position: int, size: int) -> Array:
            """The images are linear in each position, so each unit vector there gives a column."""
            inputs = [np.repeat(each, size, axis=0) for each in rows]
            inputs[position] = np.tile(self.numbers(size * np.eye(size, dtype=int)), (len(rows[0]), 1))
            return images(inputs).reshape(-1, size, factor.q).swapaxes(1, 2)

        return _merged(
            self._image(operands, images(rows), [jacobian(*place) for place in enumerate(factor.sizes)])
        )

    def star(self, values: Sequence[Blurred]) -> Blurred:
        return functools.reduce(self._times, values)

    def _times(self, first: Blurred, second: Blurred) -> Blurred:
        if first.trivial and second.trivial:
            return first._replace(spreads=first.spreads + second.spreads)
        first, second = self._combinations([first, second])
        q = first.posteriors.shape[1]
        jacobians = [q * other.posteriors[:, None] * np.eye(q, dtype=int) for other in (second, first)]
        return _merged(self._image([first, second], q * first.posteriors * second.posteriors, jacobians))

    def _combinations(self, values: Sequence[Blurred]) -> list[Blurred]:
        """The operands, repeated so that their rows run through every choice of one atom from each."""
        sizes = [len(value.weights) for value in values]
        self._reserve(math.prod(sizes), values[0].posteriors.shape[1])
        picks = np.array(list(itertools.product(*map(range, sizes)))).T
        return [Blurred(*(part[pick] for part in value)) for value, pick in zip(values, picks, strict=True)]

    def power(self, value: Blurred, law: Law) -> Blurred:
        if value.trivial:
            return value._replace(spreads=value.spreads * self.numbers(law.mean))
        if not isinstance(law, Count) or law.count > _MAX_LOOKS:
            raise Unsupported(_TOO_MANY)
        return self.star([value] * law.count)

    def mix(self, weights: Sequence[Real], values: Sequence[Blurred]) -> Blurred:
        terms = zip(self.numbers(weights), values, strict=True)
        return _merged(
            *(Blurred(w * value.weights, value.posteriors, w * value.spreads) for w, value in terms)
        )

    def operate(self, operator: Operator, values: Sequence[Blurred], arguments: Sequence[Any]) -> Blurred:
        operands = self._combinations(values)
        points = [operand.posteriors for operand in operands]

        def images(position: int, rows: Array) -> Array:
            """The operator with other rows in one position, extended to be homogeneous of degree 1."""
            totals = rows.sum(axis=1, keepdims=True)
            inputs = [*points[:position], rows / totals, *points[position + 1 :]]
            try:
                factors, posteriors = map(self.numbers, operator.function(*inputs, *arguments))
            except TypeError:
                if self.exact:  # NumPy's transcendental functions refuse Fractions
                    raise Unsupported("its numbers are not fractions") from None
                raise
            return np.asarray((totals * factors)[..., None] * posteriors)

        centre = images(0, points[0])
        _, branches, size = centre.shape
        self._reserve(len(centre) * branches, max(size, points[0].shape[1]))
        jacobians = [
            self._jacobian(functools.partial(images, position), rows, centre).reshape(-1, size, rows.shape[1])
            for position, rows in enumerate(points)
        ]
        repeated = [Blurred(*(np.repeat(part, branches, axis=0) for part in operand)) for operand in operands]
        self.inexact_by = max(self.inexact_by, float(_STEP) ** 2)
        return _merged(self._image(repeated, centre.reshape(-1, size), jacobians))

    def _jacobian(self, images: Callable[[Array], Array], rows: Array, centre: Array) -> Array:
        """Central differences. Each entry moves in proportion to itself, so that a zero stays a zero."""
        if not self.batch:
            return np.zeros((*centre.shape, rows.shape[1]), centre.dtype)
        slopes, impossible = [], centre.sum(axis=2) == 0
        for entry, direction in enumerate(np.eye(rows.shape[1], dtype=int)):
            ahead = (images(rows * (1 + self.step * direction)) - centre) / self.step
            behind = (centre - images(rows * (1 - self.step * direction))) / self.step
            # In fractions the operator must be linear, as one that processes outputs is.
            if (abs(ahead - behind) > (0 if self.exact else _KINK)).any() or ahead[impossible].any():
                raise Unsupported("an operator has no derivative at Trivial")
            slopes.append(
                (ahead + behind) / 2 / np.where(rows[:, entry] > 0, rows[:, entry], 1)[:, None, None]
            )
        return np.stack(slopes, axis=-1)

    def iterate(self, step: Callable[[Blurred], Blurred], start: Blurred, count: int) -> Blurred:
        if count > _MAX_STEPS:
            raise Unsupported("an inner iteration is too long")
        self.inexact_by *= count
        return functools.reduce(lambda value, _: step(value), range(count), start)

    def fix(self, step: Callable[[Blurred], Blurred], start: Blurred, node: Node) -> Blurred:
        raise Unsupported("an inner limit need not be weak")

    def derivative(self, f: Map) -> Callable[[Sequence[Array]], list[Array]]:
        """The linear map, on a batch of covariances for each member."""
        function = self.function_each(f)

        def apply(covariances: Sequence[Array]) -> list[Array]:
            images = function([self.weak(batch) for batch in covariances])
            if not all(image.trivial for image in images):
                raise Unsupported("Trivial is not a fixed point")
            return [image.spreads[0] for image in images]

        return apply


def _basis(q: int) -> Array:
    """Of covariances. Their rows sum to 0, so the upper triangle less the last column is enough."""
    first, second = np.triu_indices(q - 1)
    contrasts = np.eye(q, dtype=int)[:-1] - np.eye(q, dtype=int)[-1]
    products = contrasts[first, :, None] * contrasts[second, None, :]
    return np.asarray(products + (first != second)[:, None, None] * products.swapaxes(1, 2))


def _dimensions(f: Map) -> list[int]:
    return [math.comb(variable.q, 2) for variable in f.variables]


def _is_dense(f: Map) -> bool:
    return (
        max(variable.q for variable in f.variables) <= _MAX_DENSE_Q and sum(_dimensions(f)) <= _MAX_DENSE_ROWS
    )


def _matrix(f: Map, exact: bool = False, disturbed: bool = False) -> tuple[Array, float]:
    """The derivative and its relative error."""
    ends = np.cumsum([0, *_dimensions(f)])
    batches = [
        np.pad(_basis(variable.q), [(first, ends[-1] - last), (0, 0), (0, 0)])
        for variable, (first, last) in zip(f.variables, itertools.pairwise(ends), strict=True)
    ]
    algebra = _Blurring(int(ends[-1]), exact, disturbed)
    with np.errstate(over="ignore", invalid="ignore"):
        images = algebra.derivative(f)(batches)
    matrix = np.hstack([image[:, *np.triu_indices(image.shape[1] - 1)] for image in images])
    if not exact and not np.isfinite(matrix).all():
        raise Unsupported("its derivative overflows")
    return matrix, algebra.inexact_by


def _arnoldi(f: Map, seed: int) -> float:
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

    alphabets, derivative = [variable.q for variable in f.variables], _Blurring(1).derivative(f)

    def centred(entries: Array, q: int) -> Array:
        square = entries.reshape(q, q) - entries.reshape(q, q).mean(axis=0)
        return np.asarray(square - square.mean(axis=1, keepdims=True))[None]

    def apply(vector: Array) -> Array:
        parts = np.split(vector, np.cumsum(np.square(alphabets))[:-1])
        return np.concatenate(derivative(list(map(centred, parts, alphabets))), axis=None)

    generator = np.random.default_rng(seed)
    roots = [generator.normal(size=(q, q)) for q in alphabets]
    # These are positive definite, so they have a part along the leading eigenvector.
    start = apply(np.concatenate([root @ root.T for root in roots], axis=None))
    if not start.any():
        return 0.0
    try:
        operator = LinearOperator((len(start), len(start)), apply, dtype=float)
        return float(abs(eigs(operator, 1, v0=start, maxiter=_MAX_STEPS, return_eigenvectors=False)[0]))
    except ArpackError:
        raise Unsupported("its leading eigenvalue was not found") from None


def _radius(matrix: Array) -> float:
    return float(abs(np.linalg.eigvals(matrix)).max())


def spectral_radius(f: Map) -> float:
    return _radius(_matrix(f)[0]) if _is_dense(f) else _arnoldi(f, 0)


def spectral_radius_with_error(f: Map) -> tuple[Real, float]:
    """A repeated eigenvalue moves as a root of what disturbs it, so the error is found by disturbing it."""
    if not _is_dense(f):
        radius, again = _arnoldi(f, 0), _arnoldi(f, 1)
        return radius, _SAFETY * abs(again - radius) + float(_STEP) ** 2 * max(radius, 1)
    matrix, inexact_by = _matrix(f)
    radius, size = _radius(matrix), inexact_by * max(abs(matrix).max(), _ROUNDING)
    noises = size * np.random.default_rng(0).normal(size=(2, *matrix.shape))
    others = [_matrix(f, disturbed=True)[0], *(matrix + noises), *(matrix - noises)]
    error = _SAFETY * max(abs(_radius(other) - radius) for other in others) + size
    rational = _rational_radius(f, matrix, radius, error) if len(matrix) <= _MAX_EXACT_ROWS else None
    return (radius, error) if rational is None else (rational, 0)


def _rational_radius(f: Map, matrix: Array, radius: float, error: float) -> Fraction | None:
    """The simplest fraction within the error, if it accounts for every eigenvalue that lies so near."""
    try:
        exact = _matrix(f, exact=True)[0]
    except Unsupported:
        return None
    if len(exact) == 1:
        return Fraction(exact[0, 0])
    candidate = simplest_between(Fraction(radius - error), Fraction(radius + error))
    near = int((abs(np.linalg.eigvals(matrix) - radius) <= error).sum())
    shifted = exact - candidate * np.eye(len(exact), dtype=int)
    nullity = len(exact) - reduced(np.linalg.matrix_power(shifted, near))[1]
    return candidate if nullity == near > 0 else None


class _Upgrading(_Blurring):
    """Id stands for whatever is not surely Trivial. That can only inform what is built on it."""

    def _identity(self, q: int) -> Blurred:
        return Blurred(np.full(q, 1 / q), np.eye(q), np.zeros((q, 0, q, q)))

    def _operation(self, node: Node, values: list[Any]) -> Blurred:
        is_upgraded = any(not value.trivial for value in values if isinstance(value, Blurred))
        if isinstance(node, Operate) and is_upgraded and not node.operator.monotone:
            return self._identity(node.q)
        with contextlib.suppress(Unsupported):
            if (value := super()._operation(node, values)).trivial:
                return value
        return self._identity(node.q)

    def recursion_each(
        self, node: Recursion, step: StepEach[Blurred], starts: Sequence[Blurred]
    ) -> Sequence[Blurred]:
        return [self._identity(start.q) for start in node.starts]


def is_trivial(channel: Node) -> bool:
    """Whether a closed channel surely tells nothing."""
    try:
        return _Blurring(0).run(channel).trivial
    except Unsupported:  # its atoms are many, but a parity with Trivial may still silence them
        return channel.q <= _MAX_DENSE_Q and _Upgrading(0).run(channel).trivial
