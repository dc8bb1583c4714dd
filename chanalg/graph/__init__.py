"""The typed, immutable operator graph, and its exact rewrites."""

from chanalg.graph import build, lumping, recursions

build.RECURSION_REWRITES += [recursions.simplified, lumping.lumped]
