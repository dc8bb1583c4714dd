import itertools
import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chanalg.mathematics.rationals import simplest_between
from chanalg.results import Number
from chanalg.results.arithmetic import calculate, combine, compare

shares = st.floats(-1, 1)
numbers = st.builds(
    lambda value, error: Number(value, error, "lattice"), st.floats(0.5, 4), st.floats(0, 0.4)
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from("+-*/^"), numbers, numbers, shares, shares)
def test_every_value_within_the_inputs_errors_is_within_the_results(symbol, left, right, one, other):
    truth = calculate(symbol, left.value + one * left.error, right.value + other * right.error)
    found = combine(symbol, [left, right])
    assert abs(found.value - truth) <= found.error


def test_infinity_is_a_result_and_nan_never_is():
    infinite = Number(math.inf, 0, "exact")
    assert combine("+", [infinite, Number(1, 0.1, "lattice")]).value == math.inf
    with pytest.raises(ValueError, match="no real value"):
        combine("-", [infinite, infinite])


def test_a_comparison_within_the_errors_is_undecided():
    one, near, far = (Number(value, 0.01, "lattice") for value in (1, 1.01, 2))
    assert [compare("≤", one, other, 1e-8).value for other in (near, far)] == [None, True]


def test_the_simplest_fraction_in_an_interval_is_found_by_search():
    ends = sorted({Fraction(top, bottom) for top in range(-9, 10) for bottom in (1, 4, 7, 9)})
    for low, high in itertools.combinations_with_replacement(ends, 2):
        bottom = next(n for n in itertools.count(1) if math.ceil(low * n) <= high * n)
        found = simplest_between(low, high)
        assert low <= found <= high
        assert found.denominator == bottom
