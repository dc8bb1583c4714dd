"""What the atoms engine answers, and how long it tries before it leaves the work to another engine."""

from __future__ import annotations

import contextlib
import itertools
from typing import TYPE_CHECKING

from chanalg.common.errors import Unsupported
from chanalg.common.memo import cached
from chanalg.common.settings import Settings
from chanalg.engines.atoms import tuning
from chanalg.engines.protocol import Backend, Request
from chanalg.extension.definitions import Measure
from chanalg.graph import build
from chanalg.graph.node import (
    Arrivals,
    Compose,
    Contract,
    Fix,
    Iterate,
    Map,
    Mix,
    Node,
    Operate,
    Power,
    Primitive,
    Recursion,
    walk,
)
from chanalg.graph.relabelling import targets_of
from chanalg.mathematics.distributions import Atoms, Continuous
from chanalg.mathematics.laws import Count
from chanalg.results import Distribution, Number

if TYPE_CHECKING:
    from chanalg.engines.atoms.columns import Columns


class AtomsBackend(Backend):
    def plan(self, request: Request) -> str:
        self.measure(request)
        if all(measure.under_star for measure in request.measures):
            return "atoms: exact, by the measure's law under ★"
        columns = _requested(request, request.channel)
        numbers = "fractions" if columns.exact else "floats"
        return f"atoms: an exact list of {columns.size:,} in {numbers}" + (
            f", with a tail under {columns.tail:.0e} in the error" if columns.tail else ""
        )

    def measure(self, request: Request) -> list[Number]:
        channel, settings = request.channel, request.settings
        _screen(channel, settings)
        from chanalg.engines.atoms.averages import average, by_law

        room = min(tuning.PATIENT, settings.memory_bytes / tuning.BYTES_PER_ENTRY)
        numbers = []
        for measure in request.measures:

            def listed(node: Node, measure: Measure = measure) -> Number:
                return average(measure, _requested(request, node), room)

            number = by_law(measure, channel, listed) if measure.under_star else listed(channel)
            allowed = max(request.tolerance, tuning.GOOD_ENOUGH) * max(1, abs(number.value))
            # Rounding that a typed function magnifies would be no smaller on another engine.
            if number.error > allowed and measure.direction and settings.engine != "atoms":
                raise Unsupported(f"rounding would leave an error of {number.error:.0e} in {measure.name}")
            numbers.append(number)
        return numbers

    def distribution(self, channel: Node, settings: Settings) -> Distribution:
        _screen(channel, settings)
        columns = _columns(channel, settings, True, settings.tolerance(channel.q))
        return Distribution(columns.atoms(), "exact", columns.tail < tuning.ROUNDING_TAIL)

    def bracket(self, channel: Node, size: int, settings: Settings) -> tuple[Atoms, Atoms]:
        atoms, _, exact = self.distribution(channel, settings)
        if not exact or len(atoms) > size:
            raise Unsupported(f"it has more than {size:,} atoms")
        return atoms, atoms


def _screen(channel: Node, settings: Settings) -> None:
    """Decline at once what the shape of the graph rules out."""
    for node in itertools.chain([channel], walk(channel)):  # each member of a large system may be asked for
        if isinstance(node, Primitive) and isinstance(node.data, Continuous):
            raise Unsupported("a continuous channel has no finite list of atoms")
        if not isinstance(node, Recursion) or _may_cycle(node.map):
            continue
        if isinstance(node, Fix):
            raise Unsupported("a limit has no finite list of atoms")
        if isinstance(node, Iterate) and settings.engine != "atoms" and node.count > _most_steps(node.map):
            raise Unsupported(f"there would be too many atoms after {node.count:,} steps")


@cached(8)
def _may_cycle(f: Map) -> bool:
    """Whether f relabels inputs and adds no randomness, so that its iterates may come round exactly."""
    moving = build.moving_parts(f)
    kernels = [node.kernel for node in moving if isinstance(node, Compose)]
    random = any(
        isinstance(n, Mix | Arrivals) or (isinstance(n, Power) and not isinstance(n.law, Count))
        for n in moving
    )
    return bool(kernels) and not random and all(targets_of(kernel) is not None for kernel in kernels)


def _most_steps(f: Map) -> int:
    """Where noise and ★ alternate, each step raises the number of atoms to a power."""
    moving = build.moving_parts(f)
    if any(isinstance(node, Arrivals) for node in moving):
        return tuning.UNBOUNDED_STEPS
    if not any(isinstance(node, Compose) or _is_noisy_factor(node) for node in moving):
        return tuning.NOISELESS_STEPS
    laws = [node.law for node in moving if isinstance(node, Power)]
    if any(law.maximum is None for law in laws):
        return tuning.UNBOUNDED_STEPS
    return tuning.POWER_STEPS if laws else tuning.NOISY_STEPS


def _is_noisy_factor(node: Node) -> bool:
    return isinstance(node, Contract) and node.factor.overlap > 0


def _requested(request: Request, channel: Node) -> Columns:
    """Work earns patience where the other engines would be slow or rough.

    That is so at a kink, for a large alphabet, and for a tiny product under an operator.
    """
    patient = channel.q > tuning.PATIENT_ABOVE_Q or not all(measure.smooth for measure in request.measures)
    if any(measure.under_star == "multiplicative" for measure in request.measures):
        patient = patient or any(isinstance(node, Operate | Contract) for node in walk(channel))
    return _columns(channel, request.settings, patient, request.tolerance)


@cached(2)  # a report asks for each measure, and then for the atoms
def _columns(channel: Node, settings: Settings, patient: bool, tolerance: float) -> Columns:
    """Floats go first: they are fast, and tell whether Fractions would be cheap."""
    from chanalg.engines.atoms.algebra import AtomsAlgebra

    insistent = settings.engine == "atoms"
    budget = tuning.INSISTENT if insistent else tuning.PATIENT if patient else tuning.BRIEF
    floats = AtomsAlgebra(False, budget, settings.memory_bytes, tuning.TAIL_SHARE * tolerance / channel.q)
    fractions = tuning.INSISTENT_FRACTIONS if insistent else tuning.FRACTIONS
    exact = AtomsAlgebra(True, 2 * fractions, settings.memory_bytes)
    if any(isinstance(node, Recursion) and _may_cycle(node.map) for node in walk(channel)):
        with contextlib.suppress(Unsupported):  # only Fractions can show that an iterate has come round
            return exact.run(channel)
        return floats.run(channel)
    columns = floats.run(channel)
    if floats.entries <= fractions and not columns.tail:
        with contextlib.suppress(Unsupported):
            return exact.run(channel)
    return columns
