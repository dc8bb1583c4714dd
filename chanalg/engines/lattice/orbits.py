"""Whether an orbit was so slow that the lattice's error may have sent it to the wrong limit."""

from __future__ import annotations

import math

from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.stepping import Vectors
from chanalg.engines.protocol import Solution
from chanalg.mathematics.distributions import Array, length

# Both are fitted on codes and on folds at q = 2 and 4, below the enclosures that succeed.
_STALLED = 0.3  # the pace, in errors of a step, of an orbit that a bias would stop
_LEAST_SQUARED_GAP = 0.5  # (1 − rate)², in errors of a step, of a limit that a bias would remove


class Orbit:
    """Watches a solver's steps for the first, in each member, that is slow beside its own error.

    An orbit from Id or Trivial is monotone, and can be stopped only where it is slow. Any other may pass a
    saddle at the distance η, where its pace is a power of η, so there the root of η counts as slow.
    """

    def __init__(self, vectors: Vectors, monotone: bool) -> None:
        self.vectors, self.monotone, self.error = vectors, monotone, 0.0
        self.first_slow: dict[int, Array] = {}
        self._first_stalled: Array | None = None
        self._latest: Array | None = None
        self.plain_steps = 0  # since the solver's last jump

    def see(self, point: Array, following: Array, error: float) -> None:
        self.error, members = error, self.vectors.members
        self.plain_steps, self._latest = 1 + self.plain_steps * (point is self._latest), following
        if len(self.first_slow) < len(members):
            step, slow = following - point, self._slow()
            for index, member in enumerate(members):
                if index not in self.first_slow and length(step[member]) < slow * length(point[member]):
                    self.first_slow[index] = point[member]
        watches = self.first_slow and self._first_stalled is None
        if watches and length(following - point) < _STALLED * error * length(point):
            self._first_stalled = point

    def _slow(self) -> float:
        return tuning.SLOW_PACE * self.error if self.monotone else math.sqrt(self.error)

    def is_clear(self, found: Solution) -> bool:
        """Whether it was slow only in its last approach to a limit that an error of η cannot remove."""
        if length(found.point) <= found.error:
            return not self.first_slow
        if not self.error:  # as at Id, whatever the steps on the way there had
            return not self.first_slow
        # With a curvature of 2/size, the map is linear out to gap·size/4.
        gap, limits = 1 - found.rate, [found.point[member] for member in self.vectors.members]
        return self._slow() / max(gap, tuning.TINIEST) < gap / 4 and all(
            length(slow - limits[index]) < gap * length(limits[index]) / 4
            for index, slow in self.first_slow.items()
        )

    def is_at_a_fold(self, found: Solution) -> bool:
        """Whether a bias of η is sure to change its fate, so that it is of no use to enclose it."""
        stalled = self._first_stalled
        if stalled is None or len(self.vectors.members) > 1 or length(stalled) < tuning.CORRECTED_BELOW:
            return False
        has_passed = length(stalled - found.point) > tuning.SMALL_RESPONSE * length(stalled)
        return has_passed or (1 - found.rate) ** 2 < _LEAST_SQUARED_GAP * self.error
