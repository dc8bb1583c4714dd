"""Recursions that stay among erasure channels, where a channel is one number: its chance ε of erasing.

★ multiplies the chances, a ★-power applies the law's generating function, a mixture averages, and a parity
check of k bits is erased with chance 1 − (1 − ε)^k. All is done to 100 digits.
"""

import math

from oracles import scalar
from oracles.estimates import Estimate, mp, precise, rounded

_TAIL = [mp.mpf(10) ** -digits for digits in (60, 30, 15, 8)]
_MIDDLE = [1 / (1 + mp.exp(-mp.mpf(half) / 2)) for half in range(-24, 25)]
_GRID = [mp.mpf(10) ** -1000, *_TAIL, *_MIDDLE, *(1 - small for small in reversed(_TAIL)), mp.mpf(1)]
LIMIT_ERROR = 1e-35  # relative, left by the bisection


def limit(step, start):
    """The chance of erasing in the limit of ε ↦ step(ε). One under 1e-1000 is 0."""
    found = scalar.limit(step, precise(start), _GRID)
    return mp.mpf(0) if found == _GRID[0] else found


def iterate(step, count, start):
    erased = precise(start)
    for _ in range(count):
        erased = step(erased)
    return erased


def measures(q, erased):
    """The five measures of EC(erased)."""
    found = {"Pe": rounded(erased * (q - 1) / q), "Z": rounded(erased)}
    for name, top in (("C", mp.log(q)), ("chi2", q - 1)):
        value, error = rounded((1 - erased) * top)
        found[name] = Estimate(value, error + LIMIT_ERROR * q)
    return found | {"SKL": Estimate(0.0 if erased == 1 else math.inf)}


def _least(function):
    """The least value on (0, 1) of a function with one minimum there."""
    index = min(range(1, len(_MIDDLE) - 1), key=lambda index: function(_MIDDLE[index]))
    return function(scalar.lowest(function, _MIDDLE[index - 1], _MIDDLE[index + 1]))


def core_threshold(bits):
    """The least d at which Pois(d) parities, each of `bits` ≥ 2 bits, keep a share 1 − ε of bits known."""
    return _least(lambda erased: -mp.log(erased) / (1 - erased) ** bits)


def ldpc_threshold(variable_degree, check_degree):
    """The most erasures that a regular code with variable_degree ≥ 3 corrects by belief propagation."""
    return _least(lambda erased: erased / (1 - (1 - erased) ** (check_degree - 1)) ** (variable_degree - 1))
