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


@pytest.mark.parametrize(
    ("rows", "information"),
    [
        ("[[0.7, 0.3, 0], [0.3, 0.7, 0], [0, 0, 1]]", math.log(3) - 2 / 3 * math.log(2)),
        ("[[1, 0, 0], [1e-30, 1 - 2e-30, 1e-30], [0, 0, 1]]", 2 / 3 * math.log(2)),
        ("[[1 - exp(-1), exp(-1), 0], [0, 0.9, 0.1], [0, 0.2, 0.8]]", 0),
    ],
)
def test_a_repeated_kernel_keeps_only_which_closed_class_it_ends_in(rows, information):
    found = chanalg.evaluate(f"C(fix(M ∘ Matrix({rows})))")
    assert abs(found.value - information) <= found.error + 1e-15 < 1e-12
