"""The regression that gives a sample its known means."""

import numpy as np

from chanalg.engines.population import reweighting
from chanalg.engines.population.sample import controlled


def test_controls_alone_read_nothing_out_of_bounds(monkeypatch):
    """Compiled code checks no index, so the kernel runs here as Python."""
    for name, kernel in list(vars(reweighting).items()):
        if hasattr(kernel, "py_func"):
            monkeypatch.setattr(reweighting, name, kernel.py_func)
    control = np.random.default_rng(0).uniform(0.5, 1.5, 400)
    weights = controlled(np.full(400, 1 / 400), [control])
    assert abs(weights.sum() - 1) < 1e-12 and abs(weights @ control - 1) < 1e-12
