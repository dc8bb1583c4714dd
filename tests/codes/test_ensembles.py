"""The maps of codes, their arguments, and what was written for the example plugin of release 0.3.0."""

import json
import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest

from chanalg import evaluate
from chanalg.api import InputError, LimitError

OLD_PLUGIN = Path(__file__).with_name("release-0.3.0")
BASE = [[1, 2, 0], [2, 1, 1]]


def test_a_round_of_an_irregular_code_on_erasures():
    code = "LDPC(EdgeDegrees([[2, 0.4], [4, 0.6]]), EdgeDegrees([[3, 0.5], [4, 0.5]]), EC(0.3))"
    replies = 1 - (Fraction(1, 2) ** 2 + Fraction(1, 2) ** 3) / 2
    erased = Fraction(3, 10) * (2 * replies + 3 * replies**3) / 5
    assert evaluate(f"chi2({code}(EC(0.5)))", q=2).exact == 1 - erased


def test_a_round_of_a_protograph_has_a_member_for_each_entry():
    system = f"S = iterate(Protograph({BASE}, EC(0.5), punctured=[1]), 1, start=EC(0.5)); chi2(S[{{}}])"
    first, second = 1 - Fraction(1, 2) ** 2, 1 - Fraction(1, 2) ** 3  # the erased replies of each check
    erased = [second**2 / 2, first * second, first * second / 2, first**2, Fraction(1, 2)]
    assert [1 - evaluate(system.format(member), q=2).exact for member in range(5)] == erased


def test_a_symbol_is_minus_the_sum_of_the_others():
    noise = (
        "Matrix([[1, 0], [0, 1], [0, 1]])"  # it tells 0 from the rest; the message tells 1, so the reply 2
    )
    assert evaluate(f"Pe(LDPC(2, 2, {noise})(Matrix([[0, 1], [1, 0], [0, 1]])))").exact == 0
    noise = "Matrix([[0, 1], [1, 0], [0, 1]])"
    assert evaluate(f"Pe(LDPC(2, 2, {noise})({noise}))").exact == 0


def test_awgn_has_its_bhattacharyya_coefficient():
    for sigma in 0.05, 0.9, 30:
        assert evaluate(f"log(Z(AWGN({sigma})))").value == pytest.approx(-1 / (2 * sigma**2), rel=1e-9)


@pytest.mark.parametrize(
    "content",
    [
        "1 2 0\n2 1 1\n",
        "\ufeff1;2;0\r\n2;1;1\r\n\r\n",
        "# a base matrix\n1.0e+00\t2.0e+00\t0.0e+00\n2.0e+00\t1.0e+00\t1.0e+00",
        ",0,1,2\n0,1,2,0\n1,2,1,1\n",
        "v0,v1,v2\n1,2,0\n2,1,1\n",
        "check,v0,v1,v2\n1,1,2,0\n2,2,1,1\n",
        "c0 1 2 0\nc1 2 1 1\n",
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_base_matrix_in_a_file(tmp_path, content):
    (path := tmp_path / "base.csv").write_bytes(content.encode())
    text = "iterate(Protograph({}, EC(0.5)), 1, start=EC(0.3))[3]"
    assert evaluate(text.format(f'"{path}"'), q=2).node == evaluate(text.format(BASE), q=2).node


@pytest.mark.parametrize("cell", ["", "#DIV/0!", "NA"])
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_first_row_is_not_skipped(tmp_path, cell):
    (path := tmp_path / "base.csv").write_text(f"a,b,c,d\n{cell},2,0,1\n2,1,1,0\n0,1,3,1\n")
    with pytest.raises(InputError, match="line 2"):
        evaluate(f'Protograph("{path}", EC(0.5))', q=2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("LDPC(0, 6, EC(0.4))", "some check"),
        ("LDPC(3, 1, EC(0.4))", "at least 2 bits"),
        ("LDPC(EdgeDegrees([[2, 0.381], [3, 0.625]]), 6, EC(0.4))", "sum to 1.006"),
        ("LDPC(EdgeDegrees([0.4, 0.6]), 6, EC(0.4))", "list of pairs"),
        ("LDPC(EdgeDegrees([[0.4, 2], [0.6, 3]]), 6, EC(0.4))", "whole number"),
        ("LDPC(EdgeDegrees([[2, 0.4], [2, 0.6]]), 6, EC(0.4))", "listed twice"),
        ("Protograph([[1, 2], [1]], EC(0.4))", "row 1 has 1 entries"),
        ("Protograph([[1, -1, 5]], EC(0.4))", "table of shifts"),
        ("Protograph([[3, 0, 3]], EC(0.4))", "column 1 has no edges"),
        ("Protograph([[3, 3]], EC(0.4), punctured=[2])", "columns are 0 to 1"),
        ("Protograph([[3, 3]], EC(0.4), punctured=[0, 1])", "nothing is sent"),
        ("Coupled(3, 4, 10, EC(0.4))", "no common divisor"),
        ("Coupled(3, 6, 10^9, EC(0.4))", "limit of 2,000"),
        ("AWGN(-1)", "σ must be"),
    ],
)
def test_bad_arguments(text, message):
    with pytest.raises((InputError, LimitError), match=message):
        evaluate(text, q=2)


def test_a_channel_that_the_old_plugin_saved_opens_without_it():
    assert evaluate(f'Pe(load("{OLD_PLUGIN / "decoded.json"}"))').exact == Fraction(4176, 78125)


def test_the_old_plugin_still_loads_and_wins():
    text = "equivocation(iterate(LDPC(3, 6, BSC(0.07)), 5, start=Trivial))"
    script = (
        "import json, chanalg; from chanalg.api import registry as r\n"
        f"print(json.dumps([r().origin(r().lookup('LDPC')), chanalg.evaluate({text!r}).value]))"
    )
    path = os.pathsep.join(filter(None, [str(OLD_PLUGIN), os.environ.get("PYTHONPATH")]))
    printed = subprocess.check_output(
        [sys.executable, "-B", "-c", script], env=os.environ | {"PYTHONPATH": path}
    )
    assert json.loads(printed) == ["chanalg_ldpc", pytest.approx(evaluate(text).value, abs=2e-8)]
