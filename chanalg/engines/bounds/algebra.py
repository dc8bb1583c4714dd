"""The operations of the language, each rounded to one side of the degradation order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve
from scipy.fft import prev_fast_len

from chanalg.common.errors import LimitError, Unsupported
from chanalg.engines.bounds import outputs, tuning
from chanalg.engines.bounds.cells import coarsen
from chanalg.engines.bounds.convolution import Workspace, convolve
from chanalg.engines.bounds.kernels import EPSILON, LEAST_ENTRY, LIGHTEST_ROW
from chanalg.engines.bounds.looks import Looks, Trials, looks_of
from chanalg.engines.bounds.outputs import Outputs
from chanalg.engines.bounds.window import Factor, Lattice, choose
from chanalg.engines.likelihoods import linked, operated
from chanalg.engines.program import Algebra
from chanalg.extension.definitions import Measure, Operator
from chanalg.mathematics.distributions import Array, Continuous, Kernel, Real, Source
from chanalg.mathematics.factors import Factor as Clause
from chanalg.mathematics.laws import Law


class OneSided(Algebra[Outputs]):
    """Every result is an upgrade of the truth, or every result a degradation, on lattices of `points` points.

    `work` counts the points and outputs handled. Values carry their `sums` of the `additive` measures.
    """

    def __init__(self, upgrade: bool, points: int, additive: Sequence[Measure] = ()) -> None:
        self.upgrade, self.points, self.additive = upgrade, points, additive
        self.work, self._space = 0, Workspace()

    def source(self, data: Source) -> Outputs:
        if isinstance(data, Continuous):
            atoms = data.one_sided(self.points // 2, self.upgrade) or data.atoms(tuning.QUADRATURE_ERROR)
            self.work += data.q * len(atoms)
        else:
            atoms = data.atoms()
        value = Outputs.of(atoms) if atoms.exact else Outputs.of(atoms).normalised()
        sums = self._upper_sums(value) if self.upgrade else None
        return evolve(value.rounded(self.upgrade, 4), sums=sums)

    def compose(self, value: Outputs, kernel: Kernel) -> Outputs:
        self.work += value.size
        result = outputs.compose(value if kernel.symmetric else self._unfolded(value), kernel)
        result = result.rounded(self.upgrade, tuning.COMPOSE_ROUNDINGS)
        if not (self.upgrade and self.additive and result.symmetric):
            return result
        # The rounded result reveals what it lacks, so its SKL is infinite. The exact one's is not (Lemma 8).
        heavy = Outputs(value.rows[outputs.row_sums(value.rows) > LIGHTEST_ROW], True)
        rest = outputs.revealing(heavy.missing() + 2 * heavy.doubt, True)
        whole = outputs.compose(Outputs(np.vstack([heavy.rows, rest]), True), kernel)
        return evolve(result, sums=self._upper_sums(whole))

    def mix(self, weights: Sequence[Real], values: Sequence[Outputs]) -> Outputs:
        shares = [float(weight) for weight in weights]
        mixture = outputs.mix(shares, self._alike(values)).rounded(self.upgrade, 2)
        return self._adding(self._fewer(mixture, self.points // 2), shares, values)

    def star(self, values: Sequence[Outputs]) -> Outputs:
        *others, product = sorted(values, key=lambda value: value.size)
        for value in reversed(others):
            if outputs.pairs(product, value) <= max(self.points // 2, product.size):
                product = outputs.star(product, value, self.upgrade)
                self.work += product.size + tuning.EXACT_STAR_OVERHEAD
            else:
                product = self._in_stages([(part, Trials(1)) for part in self._alike([product, value])])
        return self._adding(product, [1] * len(values), values)

    def power(self, value: Outputs, law: Law) -> Outputs:
        return self._adding(self._in_stages([(value, looks_of(law))]), [float(law.mean)], [value])

    def operate(self, operator: Operator, values: Sequence[Outputs], arguments: Sequence[Any]) -> Outputs:
        room = int((self.points / 2) ** (1 / len(values)))
        unfolded = [self._unfolded(value, room) for value in values]
        rows = operated(operator, unfolded, arguments, lambda part: np.asarray(part, float))
        self.work += tuning.OPERATED_ROW_COST * len(rows) + tuning.OVERHEAD
        result = Outputs(rows, all(value.symmetric for value in values))
        return self._fewer(result, self.points // 2).normalised()

    def contract(self, values: Sequence[Outputs], factor: Kernel) -> Outputs:
        """One variable at a time. After each, the looks so far are a channel from the factor's state."""
        assert isinstance(factor, Clause)
        try:
            links = factor.links()
        except LimitError as limit:
            raise Unsupported(limit.message) from None
        if (states := max(link.shape[2] for link in links)) > tuning.MAX_Q:
            raise Unsupported(
                f"it stops at q = {tuning.MAX_Q}, and this factor passes through {states} states"
            )
        room = int((self.points / 2) ** (1 / 2))
        state, *looks = values
        for link, look in zip(links, looks, strict=True):
            rows = linked(self._unfolded(state, room).rows, self._unfolded(look, room).rows, link)
            self.work += tuning.OPERATED_ROW_COST * len(rows) + tuning.OVERHEAD
            state = Outputs(rows[rows.any(axis=1)], False)
        symmetric = factor.keeps_permutations and all(value.symmetric for value in values)
        return self._fewer(evolve(state, symmetric=symmetric), self.points // 2).normalised()

    def arrivals(self, value: Outputs, rates: Sequence[Real]) -> Outputs:
        """A ★-power of the arrivals in a short time, which are listed count by count."""
        pieces = max(math.ceil(max(rates) / tuning.ARRIVALS_AT_ONCE), 1)
        means, value = np.array(rates, float) / pieces, self._unfolded(value)
        chances, looks = np.exp(-means), value
        blocks = [chances[None]]
        while pieces * (chances := chances * means / len(blocks)).max() > tuning.COUNT_TAIL:
            looks = self.star([looks, value]) if len(blocks) > 1 else value
            blocks.append(chances * looks.rows)
        rows = np.vstack(blocks)
        listed = Outputs(rows[rows.any(axis=1)], False)
        piece = listed.filled(self.upgrade)
        piece = self._fewer(Outputs(piece.rows[piece.rows.any(axis=1)], False), self.points // 2)
        return self._in_stages([(piece, Trials(pieces))]) if pieces > 1 else piece

    def on_lattice(self, factors: Sequence[Factor], lattice: Lattice) -> Outputs:
        for value, looks in factors:
            charts = looks.cost * (1 if value.symmetric else value.q)
            chart_cost = lattice.period ** (value.q - 1) + tuning.OVERHEAD
            row_cost = 1 + 2 * len(self.additive)
            self.work += charts * chart_cost + value.size * row_cost
        return convolve(factors, lattice, self.upgrade, self._space)

    def sums(self, value: Outputs) -> Array:
        if value.sums is not None:
            return value.sums
        return np.array([value.average(measure)[self.upgrade] for measure in self.additive])

    def _upper_sums(self, value: Outputs) -> Array:
        """From rows that are not yet rounded. One that may have lost an entry to underflow bounds nothing."""
        return self.sums(value) if value.rows.min() >= LEAST_ENTRY else np.full(len(self.additive), math.inf)

    def _adding(self, result: Outputs, counts: Sequence[float], parts: Sequence[Outputs]) -> Outputs:
        """An upgraded product reveals its tails, which makes SKL infinite; its parts still bound it."""
        if not self.additive:
            return result
        outwards, most = (1, math.inf) if self.upgrade else (-1, tuning.LARGEST_SUM)
        terms = [np.clip(self.sums(part), 0, most) for part in parts]
        with np.errstate(over="ignore"):  # ∞ is a true upper bound
            sums = np.dot(np.maximum(counts, tuning.TINY), terms) * (
                1 + outwards * (len(parts) + 2) * EPSILON
            )
        return evolve(result, sums=sums + outwards * tuning.TINY)

    def _fewer(self, value: Outputs, size: int) -> Outputs:
        self.work += 2 * value.size if value.size > size else 0
        return coarsen(value, size, self.upgrade)

    def _unfolded(self, value: Outputs, size: int | None = None) -> Outputs:
        copies = math.factorial(value.q) if value.symmetric else 1
        room = (size or self.points // 2) // copies
        return self._fewer(value, max(room, tuning.LEAST_UNFOLDED_ROWS)).unfolded()

    def _alike(self, values: Sequence[Outputs]) -> Sequence[Outputs]:
        return values if all(value.symmetric for value in values) else [self._unfolded(v) for v in values]

    def _in_stages(self, factors: Sequence[Factor]) -> Outputs:
        (value, looks), *others = factors
        points = self.points if value.symmetric else self.points // value.q
        period = prev_fast_len(max(round(points ** (1 / (value.q - 1))), tuning.LEAST_PERIOD), real=True)
        if looks.mean > tuning.MOST_LOOKS and (stages := self._stages(value, looks, tuning.STAGES)):
            return self._in_stages([*stages, *others])
        lattice = choose(factors, period, self.upgrade)
        saturated = lattice.saturation > tuning.MOST_SATURATION and looks.mean > tuning.LEAST_HALVED_LOOKS
        if saturated and (stages := self._stages(value, looks, 2)):
            return self._in_stages([*stages, *others])
        return self.on_lattice(factors, lattice)

    def _stages(self, value: Outputs, looks: Looks, pieces: int) -> list[Factor]:
        """value^★looks as a few copies of a part, which has its own lattice, and a remainder."""
        if not (division := looks.divide(pieces)):
            return []
        part, rest = division
        return [(self._in_stages([(value, part)]), Trials(pieces)), *([(value, rest)] if rest.mean else [])]
