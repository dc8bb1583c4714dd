"""Factors of several variables, and the sum of inputs."""

from chanalg_plugins.factors.families import factor, hyper_potts, not_all_equal, xor
from chanalg_plugins.factors.sums import check, check_power
