"""The named channels, and the user's own."""

from chanalg_plugins.channels.elementary import bsc, coloring, erasure, fsc, identity, potts, trivial
from chanalg_plugins.channels.gaussian import gaussian
from chanalg_plugins.channels.own import counts, full_rank, largest_potts, load, matrix
