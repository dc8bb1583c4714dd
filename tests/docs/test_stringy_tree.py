"""The map that the manual draws of the stringy-tree inequality, against a linear program on full matrices."""

import numpy as np
from brute_force import compose, potts, power
from scipy.optimize import linprog

import chanalg


def is_degraded(worse, better):
    """Whether worse = better · R for some stochastic matrix R."""
    outputs, inputs = worse.shape[1], better.shape[1]
    equations = np.vstack([np.kron(better, np.eye(outputs)), np.kron(np.eye(inputs), np.ones(outputs))])
    found = linprog(np.zeros(inputs * outputs), A_eq=equations, b_eq=[*worse.ravel(), *np.ones(inputs)])
    assert found.status in (0, 2)  # solved, or infeasible
    return found.status == 0


def test_it_holds_only_where_a_channel_is_trivial_or_the_identity():
    claim = "P = Potts(μ); (P^★2) ∘ Potts(λ) ≤ (P ∘ Potts(λ))^★2"
    table = chanalg.sweep(claim, {"λ": "-1/2:1:13", "μ": "-1/2:1:13"}, jobs=1)
    assert len(table.rows) == 169
    for lam, mu, verdict in zip(table["λ"], table["μ"], table["value"], strict=True):
        noise, channel = potts(3, float(lam)), potts(3, float(mu))
        expected = is_degraded(compose(power(channel, 2), noise), power(compose(channel, noise), 2))
        assert bool(verdict) == expected == (lam in (0, 1) or mu in (0, 1))
