"""Recursions, and the solvers that find their limits."""

from chanalg_plugins.solvers.anderson import anderson
from chanalg_plugins.solvers.plain import plain
from chanalg_plugins.solvers.recursions import belief_propagation, fix, iterate, trajectory
