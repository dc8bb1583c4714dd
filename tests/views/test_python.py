"""Numbers and tables as Python's own values."""

import math
from fractions import Fraction

import numpy as np
import pytest
from oracles.estimates import mp

from chanalg import ComputeError, Number, Table, evaluate
from chanalg.mathematics.balls import PI
from chanalg.results import Numbers

ROUGH = Number(0.28481, 2.5e-5, "lattice", 3, "nats")


@pytest.mark.parametrize(
    "formula", [lambda x: 1 / x - x, lambda x: 2**x * np.float64(3), lambda x: abs(np.log(x)), np.tanh]
)
def test_arithmetic_covers_both_ends_of_the_error(formula):
    found = formula(ROUGH)
    misses = [abs(formula(ROUGH.value + side * ROUGH.error) - found.value) for side in (-1, 1)]
    assert max(misses) <= found.error < 1.1 * max(misses)


def test_fractions_stay_exact_and_units_follow():
    assert (3 * evaluate("Pe(BSC(0.1))") + 0.2).exact == Fraction(1, 2)
    bit, nats = (evaluate("C(Id)", q=2, bits=bits) for bits in (True, False))
    assert (bit + nats).unit == "bits" and float(bit + nats) == pytest.approx(2) and (bit / nats).unit is None


def test_a_comparison_is_a_bool_unless_the_errors_leave_it_open():
    assert (ROUGH > 0.28) is True and math.inf > ROUGH and max(ROUGH, 2 * ROUGH) == 2 * ROUGH
    assert evaluate("Pe(BSC(0.1))") == 0.1
    with pytest.raises(ComputeError, match="undecided"):
        sorted([ROUGH, 0.2848])


@pytest.mark.parametrize(
    ("number", "specification", "text"),
    [
        (ROUGH, ".2f", "0.28"),
        (ROUGH, ".4S", "0.2848(1)"),
        (ROUGH, "<16", "0.28481 ± 3e-5  "),
        (Number(1.23456e-9, 2e-12, "lattice"), "S", "1.235(3)e-9"),
        (Number(0, 3e-3, "lattice"), "S", "0.000(3)"),
        (Number(123456, 200, "lattice"), "S", "1.235(3)e5"),
    ],
)
def test_a_format(number, specification, text):
    assert format(number, specification) == text


def test_pi_lies_in_its_ball():
    assert mp.mpf(str(PI.low)) < mp.pi < mp.mpf(str(PI.high))


def test_a_table_gives_arrays_with_its_errors():
    table = Table("", ("d", "C", "status"), ((1, ROUGH, "ok"), (2, None, "lost")))
    records = table.to_numpy()
    assert records.dtype.names == ("d", "C", "C_error", "status") and records["C_error"][0] == ROUGH.error
    np.testing.assert_array_equal(np.asarray(table), [[1, ROUGH.value], [2, np.nan]])
    pytest.importorskip("pandas")
    assert table.to_pandas()["status"].tolist() == ["ok", "lost"]


def test_a_long_table_is_shown_in_brief_and_exported_whole(tmp_path):
    values = np.linspace(0, 1, 20_000)
    table = Table.of("Long", {"index": range(len(values)), "Z": Numbers(values, values / 1e6, "lattice")})
    assert len(str(table).splitlines()) < 40 and table.rows[-1][1].error == 1e-6
    for name, options in {"t.txt": {}, "t.csv": {"delimiter": ",", "skiprows": 1}}.items():
        table.export(tmp_path / name)
        np.testing.assert_array_equal(np.loadtxt(tmp_path / name, usecols=1, **options), values)
