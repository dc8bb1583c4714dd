"""The groups of relabellings under which a channel stays the same, up to the names of its outputs."""

from enum import IntEnum


class Group(IntEnum):
    """Each contains the one before it, so `min` gives the symmetry that several channels share."""

    TRIVIAL = 0
    CYCLIC = 1  # the shifts x ↦ x + c modulo q
    FULL = 2  # every permutation
