from fractions import Fraction

import numpy as np
import pytest

from chanalg.mathematics.markov import limit_of_powers


@pytest.mark.parametrize("seed", range(40))
def test_the_limit_is_what_high_powers_come_to(seed):
    generator = np.random.default_rng(seed)
    size = generator.integers(2, 7)
    matrix = generator.uniform(0.3, 1, (size, size)) * (generator.random((size, size)) < 0.25)
    matrix[np.arange(size), generator.integers(size, size=size)] += 1
    matrix /= matrix.sum(axis=1, keepdims=True)
    high, limit = np.linalg.matrix_power(matrix, 5000), limit_of_powers(matrix)
    if np.allclose(high, high @ matrix):
        assert limit == pytest.approx(high, abs=1e-10)
    else:
        assert limit is None


def test_a_leak_that_no_float_could_hold_decides_the_limit():
    leak = Fraction(1, 10**40)
    matrix = np.array([[1 - leak, leak], [3 * leak, 1 - 3 * leak]])
    assert limit_of_powers(matrix).tolist() == [[Fraction(3, 4), Fraction(1, 4)]] * 2
