"""Thresholds and branches by steering, against the lattice and closed forms."""

import math

import pytest

import chanalg
from chanalg.common.errors import InputError


def test_a_discontinuous_threshold():
    found = chanalg.evaluate("threshold(λ ↦ BP(λ, 3), 0.5, 0.6)", q=5, engine="population")
    assert abs(found.value - 0.57647) <= found.error + 3e-5 < 5e-4
    assert found.details["transition"] == "discontinuous"


def test_a_threshold_at_eight_colours_precedes_kesten_stigum():
    """Kesten–Stigum is not tight for q ≥ 5 (Sly), and the limit from Id is trivial below the threshold."""
    found = chanalg.evaluate("threshold(d ↦ BP(0.4, Pois(d)), 2, 10)", q=8, tol=0.02)
    assert found.value + found.error < 6.25
    below, above = (
        chanalg.evaluate("C(fix(BP(0.4, Pois(d))))", q=8, tol=0.05, d=factor * found.value)
        for factor in (0.98, 1.03)
    )
    assert below.value <= below.error and above.value > 3 * above.error


def test_a_range_without_a_transition():
    with pytest.raises(InputError, match="is trivial"):
        chanalg.evaluate("threshold(d ↦ BP(0.5, Pois(d)), 1, 2)", q=6)


def test_the_branch_of_percolation():
    """A share s of inputs is revealed where 1 − s = exp(−d·s), and the eigenvalue is d·(1 − s)."""
    table = chanalg.evaluate("branch(d ↦ M^★Pois(d), 1.5, 2)", q=6)
    rows = [row for row in table.rows if row[2].value > 0]
    assert len(rows) >= 5
    for degree, capacity, chi2, eigenvalue, stable, _ in rows:
        share = chi2.value / 5
        assert abs(degree.value + math.log1p(-share) / share) <= degree.error < 1e-2
        assert capacity.value == pytest.approx(share * math.log(6))
        assert abs(eigenvalue.value - degree.value * (1 - share)) <= eigenvalue.error and stable
