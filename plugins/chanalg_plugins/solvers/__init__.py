"""Recursions, and the solvers that find their limits."""

from chanalg_plugins.solvers.limits import anderson, plain
from chanalg_plugins.solvers.recursions import belief_propagation, fix, iterate, trajectory
