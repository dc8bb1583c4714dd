import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chanalg.results import Number
from chanalg.views.digits import estimate, interval


@pytest.mark.parametrize(
    ("value", "error", "shown"),
    [
        (0.6395317604, 8.9e-9, "0.63953176 ± 1e-8"),
        (0.6395317612, 2e-9, "0.639531761 ± 3e-9"),
        (0.7591, 0.0012, "0.759 ± 0.002"),
        (4.3123e-40, 1.5e-41, "4.3e-40 ± 2e-41"),
        (-3e-12, 4e-10, "0 ± 5e-10"),
        (-7e-10, 8e-10, "0 ± 2e-9"),
        (-0.25, 1.5e-6, "-0.250000 ± 2e-6"),
        (123456.0, 250, "1.235e5 ± 3e2"),
        (0.99996, 2e-4, "1.0000 ± 3e-4"),
        (0.5, 0, "0.5"),
        (10.0, 0, "10"),
        (-1200.0, 0, "-1200"),
        (0.0, 0, "0"),
        (math.inf, 0, "∞"),
    ],
)
def test_examples(value, error, shown):
    assert estimate(Number(value, error, "lattice")) == shown


def test_a_tolerance_shortens_the_tail_but_keeps_small_values():
    assert estimate(Number(0.63953175519, 3e-11, "lattice"), 1e-8) == "0.639531755 ± 1e-9"
    assert estimate(Number(0.0034612, 2e-7, "lattice"), 1e-3) == "0.003461 ± 1e-6"
    assert estimate(Number(0.21659, 3.5e-5, "lattice"), 1e-8) == "0.21659 ± 4e-5"


def test_a_digit_that_is_uncertain_by_five_goes_if_the_one_before_is_good():
    assert estimate(Number(0.6395317552, 4e-9, "lattice")) == "0.63953176 ± 1e-8"
    assert estimate(Number(0.6395317552, 7e-9, "lattice")) == "0.639531755 ± 8e-9"


def test_only_short_fractions_are_shown():
    assert estimate(Number(0.25, 0, "exact", exact=Fraction(1, 4))) == "1/4"
    long = Fraction(2, 3) ** 90
    value, error = map(Fraction, estimate(Number(long, 0, "exact", exact=long)).split(" ± "))
    assert abs(value - long) <= error < long * Fraction(1, 10**14)


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(-1e30, 1e30), st.floats(1e-300, 1e30))
def test_what_is_printed_holds_the_whole_interval(value, error):
    centre, radius = map(Fraction, estimate(Number(value, error, "lattice")).split(" ± "))
    error = Fraction(repr(error))
    assert centre - radius <= Fraction(value) - error and Fraction(value) + error <= centre + radius
    assert radius <= 4 * error


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(-1e9, 1e9), st.floats(0, 1e3))
def test_bounds_are_rounded_outwards(lower, width):
    low, high = map(Fraction, interval(lower, lower + width).strip("[]").split(", "))
    assert low <= Fraction(lower) and Fraction(lower + width) <= high
