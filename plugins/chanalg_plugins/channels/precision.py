"""Gaussian noise, however it was written. A faint noise is held as several looks."""

import functools
from fractions import Fraction
from typing import Any

from chanalg.api import Count, Node, Real, walk
from chanalg.api.engines import Power, Primitive, Star
from chanalg_plugins.channels.gaussian import OneHotGaussian


def precision_of(channel: Node) -> Real:
    """1/σ² if the channel is Gaussian(σ), and else 0. It adds under ★.

    At q = 2 it is the mean log-likelihood ratio.
    """
    found: dict[Node, Any] = {}
    for node in walk(channel, lambda node: isinstance(node, Star | Power)):
        match node:
            case Primitive(data=OneHotGaussian(precision=precision)):
                found[node] = precision
            case Power(channel=look, law=Count(count=count)) if look in found:
                found[node] = found[look] * count
            case Star(channels=looks) if found.keys() >= set(looks):
                found[node] = functools.reduce(_add, map(found.get, looks))
    return found.get(channel, 0)


def _add(first: Any, second: Any) -> Real:
    return second + first if isinstance(first, Fraction) else first + second  # a Ball keeps its digits
