"""The named offspring laws."""

from chanalg_plugins.offspring.laws import Poisson, binomial, excess, geometric, offspring, poisson
