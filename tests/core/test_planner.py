import math

import pytest

import chanalg


def test_a_tiny_chance_is_asked_of_another_engine_when_the_first_loses_it():
    found = chanalg.evaluate("Z(Gaussian(0.1)^★3 ∘ BSC(1e-80))")
    assert abs(found.value - math.exp(-75)) <= found.error + 2e-40 < 0.01 * found.value


@pytest.mark.parametrize("look", ["EC(1 - 1e-30)", "Potts(-1e-20)", "Potts(1e-9) ★ (M ∘ Potts(1/2))"])
def test_ever_more_looks_reveal_the_input(look):
    assert chanalg.evaluate(f"Pe(fix(M ★ {look}, start=Trivial))").exact == 0


def test_ever_more_looks_do_not_part_equal_rows():
    found = chanalg.evaluate("Pe(fix(M ★ Matrix([[1, 0], [0, 1], [0, 1]]), start=Trivial))")
    assert found.value == pytest.approx(1 / 3)
