"""The figures by which a code's threshold is judged: its rate, and how far it lies from capacity."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

from chanalg.api import Evaluator, Measure, Number, registry
from chanalg.api.engines import Estimate
from chanalg_plugins.channels.gaussian import OneHotGaussian
from chanalg_plugins.channels.precision import precision_of
from chanalg_plugins.codes.ensembles import Code, code_of
from chanalg_plugins.codes.tunnel import Tunnel
from chanalg_plugins.thresholds.roots import exact_root

_ROUNDING = 1e-12  # relative, in a figure that comes from a closed form or a quadrature
_SIGNAL_RANGE = 1e-9, 100  # of the mean log-likelihood ratio: capacities from 4e-10 to within 1e-11 of 1


def at_threshold(tunnel: Tunnel, x: Estimate) -> dict[str, Any]:
    """Each with the error that the threshold's gives it. A map that is no known code has none."""
    ends = (tunnel.clamped(x.value + side * x.error) for side in (-1, 1))
    codes = [code for code in map(code_of, map(tunnel.map, ends)) if code]
    if len(codes) < 2:
        return {}
    before, after = (_figures(tunnel.evaluator, code) for code in codes)
    figures = {}
    for name in filter(after.__contains__, before):
        first, last = before[name], after[name]
        spread = abs(first.value - last.value) / 2 + max(first.error, last.error)
        figures[name] = tunnel.number(Estimate((first.value + last.value) / 2, spread))
    if codes[0].rate == codes[1].rate and isinstance(rate := codes[0].rate, Fraction):
        figures["rate"] = Number(rate, 0, "exact", exact=rate)
    return figures


def _figures(evaluator: Evaluator, code: Code) -> dict[str, Estimate]:
    """The capacity is that with a uniform input, in symbols for each use, as the rate is."""
    rate, symbol = float(code.rate), math.log(code.noise.q)
    information = evaluator.using(tol=None, engine=None).measure("C", code.noise)
    figures = {
        "rate": Estimate(rate, _ROUNDING),
        "capacity": Estimate(information.value / symbol, information.error / symbol + _ROUNDING),
        "gap to capacity": Estimate(
            information.value / symbol - rate, information.error / symbol + _ROUNDING
        ),
    }
    # For binary AWGN the precision is 2/σ², and Eb/N0 = 1/(2·rate·σ²).
    if code.noise.q == 2 and (signal := precision_of(code.noise)) and rate > 0:
        figures["Eb/N0 in dB"] = _decibels(signal / (4 * rate))
        if least := _least_signal(rate):
            figures["gap in dB"] = _decibels(signal / least)
    return figures


def _decibels(ratio: float) -> Estimate:
    return Estimate(10 * math.log10(ratio), 1e3 * _ROUNDING)


def _least_signal(rate: float) -> float | None:
    """The mean log-likelihood ratio at which AWGN has this capacity."""
    information, bits = registry().get("C", Measure).function, math.log(2)

    def excess(log_signal: float) -> float:
        atoms = OneHotGaussian(2, math.exp(-log_signal / 2)).atoms()
        return float(atoms.weights @ information(atoms.posteriors)) / bits - rate

    weakest, strongest = map(math.log, _SIGNAL_RANGE)
    return (
        math.exp(exact_root(excess, weakest, strongest)) if excess(weakest) < 0 < excess(strongest) else None
    )
