"""Recursions, and the solvers that find their limits."""

from chanalg_plugins.solvers.recursions import belief_propagation, fix, iterate
from chanalg.api import Solver

anderson = Solver("anderson", lambda iteration: None)
