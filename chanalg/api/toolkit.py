"""Routines of the core that the built-in plugins share. Unlike the rest of the API, they may change."""

from chanalg.engines.weak import (
    fixes_trivial,
    is_silent,
    kesten_stigum_excess,
    kesten_stigum_ratio,
    linear_range,
    weak_growth,
    weak_noise,
)
from chanalg.engines.zeros import has_zeros
from chanalg.evaluation.priors import under_prior
from chanalg.graph.components import components
from chanalg.graph.node import Arithmetic, Compare, Constant, Question
from chanalg.graph.priors import keeps_prior, kept_prior
from chanalg.graph.recursions import undamped
from chanalg.mathematics.balls import Ball, surely_at_most
from chanalg.mathematics.distributions import length, real_array
from chanalg.mathematics.elimination import reduced
from chanalg.mathematics.factors import MAX_ENTRIES, Agreement, Factor, Parity, convolved
from chanalg.mathematics.laws import log1p
from chanalg.mathematics.markov import stationary, stationary_law
from chanalg.mathematics.priors import atoms_under, checked_prior
from chanalg.results.arithmetic import calculate
from chanalg.storage import load_graph
