"""Recursions that only relabel the inputs, which can go round a cycle of any length."""

from __future__ import annotations

from chanalg.graph.node import Compose, Map
from chanalg.mathematics.distributions import Array, Kernel


def targets_of(kernel: Kernel) -> Array | None:
    """The output of each input, if the kernel has no noise."""
    if kernel.symmetric and (kernel.q > 2 or kernel.strength != -1):
        return None
    possible = kernel.matrix > 0
    return possible.argmax(axis=1) if (possible.sum(axis=1) == 1).all() else None


def relabelling_of(f: Map) -> Array | None:
    """The targets of K, if f is M ∘ K for a kernel with no noise."""
    body = f.bodies[0]
    return targets_of(body.kernel) if isinstance(body, Compose) and body.children == f.variables else None
