"""How far a map's noise compresses log-ratios, and so how narrow a band can feed a step on a wide one.

A kernel whose least ratio is r contracts Hilbert's metric by τ = (1 − r)/(1 + r) at least (Birkhoff). So Φ
behind it, at the radius k, depends on Φ before it only up to τ·k. ★ and mixtures treat each frequency alone.
Only a kernel reads a narrow band in full, so it must be the first thing that a variable meets.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from chanalg.graph.node import Arrivals, Compose, Mix, Node, Power, Recursion, Star, walk
from chanalg.mathematics.distributions import Kernel


def steepest_slope(recursions: Iterable[Node]) -> float:
    """The largest τ of any path through one step of these. It is infinite where nothing is known."""
    return max(map(_slope_of_step, recursions), default=math.inf)


def _slope_of_step(recursion: Node) -> float:
    if not isinstance(recursion, Recursion):
        return math.inf
    f, slopes = recursion.map, dict.fromkeys(walk(recursion.map), 0.0)
    for node in slopes:
        if node in f.variables:
            slopes[node] = 1
        elif isinstance(node, Compose):
            slopes[node] = _birkhoff(node.kernel) * slopes[node.channel]
        elif isinstance(node, Star | Power | Mix | Arrivals) and not set(f.variables) & set(node.children):
            slopes[node] = max(slopes[child] for child in node.children)
        elif node.free:
            return math.inf
    return max(slopes[body] for body in f.bodies)


def _birkhoff(kernel: Kernel) -> float:
    rows = np.array([kernel.entries] if kernel.symmetric else kernel.matrix, float)
    ratio = float((rows.min(axis=1) / rows.max(axis=1)).min())
    return (1 - ratio) / (1 + ratio)
