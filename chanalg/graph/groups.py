"""The groups of relabellings under which a channel stays the same, up to the names of its outputs."""

from enum import Flag

import numpy as np

from chanalg.mathematics.distributions import Kernel


class Group(Flag):
    """The symmetries that a node keeps. `&` gives those that several nodes all keep.

    A map may keep one and not the other: an operator can take fully symmetric channels to fully symmetric
    ones, and yet break the symmetry of a channel that has only the shifts.
    """

    SHIFTS = 1  # x ↦ x + c modulo q
    PERMUTATIONS = 2

    TRIVIAL = 0
    FULL = SHIFTS | PERMUTATIONS


def group_of(kernel: Kernel) -> Group:
    """The relabellings that commute with a kernel."""
    if kernel.symmetric:
        return Group.FULL
    circulant = kernel.q == kernel.outputs and (np.roll(kernel.matrix, 1, (0, 1)) == kernel.matrix).all()
    return Group.SHIFTS if circulant else Group.TRIVIAL
