"""The named offspring laws."""

from chanalg_plugins.offspring.laws import (
    Poisson,
    binomial,
    edge_degrees,
    excess,
    geometric,
    offspring,
    poisson,
)
