"""The named channels."""

from chanalg_plugins.channels.elementary import bsc, coloring, erasure, fsc, identity, potts, trivial
