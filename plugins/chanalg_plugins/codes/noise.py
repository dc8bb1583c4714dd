"""Binary AWGN, however it was written."""

from chanalg.api import Count, Node
from chanalg.api.engines import Power, Primitive
from chanalg_plugins.channels.gaussian import OneHotGaussian


def mean_ratio(noise: Node) -> float:
    """The mean log-likelihood ratio of binary AWGN, which a faint noise holds as several looks; else 0."""
    if isinstance(noise, Power) and isinstance(noise.law, Count):
        return noise.law.count * mean_ratio(noise.channel)
    source = noise.data if isinstance(noise, Primitive) else None
    return source.sigma**-2 if isinstance(source, OneHotGaussian) and noise.q == 2 else 0
