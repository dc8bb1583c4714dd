"""Recursions, and the solvers that find their limits."""

from chanalg_plugins.solvers.anderson import anderson
from chanalg_plugins.solvers.models import belief_propagation, block_model, stationary, tensor, tensor_power
from chanalg_plugins.solvers.plain import plain
from chanalg_plugins.solvers.recursions import fix, iterate, trajectory
