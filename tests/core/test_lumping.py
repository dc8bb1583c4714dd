"""Equal rows stay equal, however a recursion is written. Rounding that parts them grows at every step."""

import re
from fractions import Fraction

import numpy as np
import pytest

import chanalg
from chanalg.api import Operator, register, unregister

NAMES = {
    "f": "BP(3/4, 2)",
    "S": "Matrix([[1, 0], [0, 1], [0, 1]])",
    "turn": "Matrix([[0, 1, 0], [0, 0, 1], [1, 0, 0]])",
}
# Proposition 36's fixed point: the recursion on the two classes, whose kernel is written out here.
ON_CLASSES = "chi2(fix((M ∘ Matrix([[5/6, 1/6], [1/12, 11/12]]))^★2) ∘ S)"


@pytest.fixture(scope="module", autouse=True)
def noisy():
    def potts(rows):
        rows = (9 * rows + 1) / 12
        return np.ones_like(rows[:, :1]), rows[:, None]

    register(Operator("noisy(A: channel)", potts))
    yield
    unregister("noisy")


@pytest.mark.parametrize(
    "channel",
    [
        "fix(iterate(f, 2, start=M), start=S)",
        "iterate(iterate(f, 2, start=M), 1000, start=S)",
        "fix(iterate(iterate(f, 2, start=M), 2, start=M), start=S)",
        "fix(f, start=fix((M ∘ Matrix([[6/8, 1/8, 1/8], [1/8, 3/8, 4/8], [1/8, 3/8, 4/8]]))^★5))",
        "fix(noisy(M)^★2, start=S)",
        "fix(f, start=noisy(S))",
        "iterate(f(M ∘ turn), 1001, start=S)",
        "fix(iterate(f(M ∘ turn), 3, start=M), start=S)",
    ],
)
def test_equal_rows_stay_equal(channel):
    truth = chanalg.evaluate(ON_CLASSES, S=NAMES["S"])
    found = chanalg.evaluate(
        f"chi2({channel})", **{k: v for k, v in NAMES.items() if k in re.findall(r"\w+", channel)}
    )
    assert abs(found.value - truth.value) <= found.error + truth.error < 1e-4


@pytest.mark.parametrize("count", [2, 3, 4, 7])
def test_a_cycle_of_classes_is_followed_step_by_step(count):
    step = "1/2·(M ∘ turn ∘ Potts(1/2)) + 1/2·(M ∘ turn)"
    names = {"g": step, "S": NAMES["S"]}
    written_out = "g(" * count + "S" + ")" * count
    found, truth = (
        chanalg.evaluate(f"chi2({channel} ★ S)", turn=NAMES["turn"], **names).exact
        for channel in (f"iterate(g, {count}, start=S)", written_out)
    )
    assert isinstance(truth, Fraction) and found == truth


@pytest.mark.parametrize("kernel", ["turn", "Matrix([[0, 1, 0], [1, 0, 0], [0, 0, 1]])"])
def test_classes_that_go_round_for_ever_have_no_limit(kernel):
    text = f"turn = {NAMES['turn']}; chi2(fix(BP(λ, 2)(M ∘ {kernel}), start={NAMES['S']}))"
    with pytest.raises(chanalg.NotConverged, match="round a cycle"):
        chanalg.evaluate(text, λ=3 / 4)
    faded = chanalg.evaluate(text, λ=1 / 4)
    assert faded.value <= faded.error < 1e-7
