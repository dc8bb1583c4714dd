import csv
import json
import math
from fractions import Fraction

import numpy as np
import pytest

import chanalg
from chanalg.mathematics.distributions import Atoms
from chanalg.results import Channel, Number, Table, Verdict
from chanalg.views import csv as csv_view
from chanalg.views.status import OK, SHORT, UNDECIDED, status

CAPACITY = Number(0.6395317604, 8.9e-9, "lattice", 3, "nats")
INFINITE = Number(math.inf, 0, "exact", 3, "nats")
WITNESS = {
    "start": "Potts(1/2)",
    "ratio": Fraction(1, 3),
    "kernel": np.array([[0.5, 0.5], [0.25, 0.75]]),
    "gaps": {"C": CAPACITY},
    "inner": Verdict(None, "too close to call"),
    "atoms": Atoms([1], [[Fraction(2, 3), Fraction(1, 3)]]),
    "nan": math.nan,
    "count": np.int64(4),
}
TABLE = Table("<b>depths</b>", ("depth", "C", "note"), ((0, INFINITE, "=1+1"), (1, CAPACITY, None)), 3)


def strict_json(result):
    return json.loads(json.dumps(result.to_json(), allow_nan=False))


def test_a_number_states_q_method_and_unit():
    assert repr(CAPACITY) == "0.63953176 ± 1e-8 nats  (q = 3, lattice)"
    expected = {"kind": "number", "q": 3, "value": 0.6395317604, "error": 8.9e-9, "method": "lattice"}
    assert strict_json(CAPACITY) == expected | {"unit": "nats"}
    assert strict_json(INFINITE)["value"] == "inf"


def test_bounds_are_shown():
    bounded = Number(0.5, 1e-9, "lattice", 3, lower=0.499912, upper=0.500071)
    assert "bounded in [0.49991, 0.50008]" in repr(bounded)
    assert (strict_json(bounded)["lower"], strict_json(bounded)["upper"]) == (0.499912, 0.500071)


def test_a_witness_of_any_type_is_shown():
    verdict = Verdict(False, "a convex function separates them", 3, -0.033, WITNESS)
    assert repr(verdict).splitlines()[:10] == [
        "false: a convex function separates them  (q = 3)",
        "  margin: -0.033",
        "  start: Potts(1/2)",
        "  ratio: 1/3",
        "  kernel:",
        "    0.5  0.5",
        "    0.25 0.75",
        "  gaps:",
        "    C: 0.63953176 ± 1e-8 nats",
        "  inner: undecided: too close to call",
    ]
    witness = strict_json(verdict)["witness"]
    assert witness["kernel"] == [[0.5, 0.5], [0.25, 0.75]]
    assert witness["inner"]["value"] is None
    assert witness["atoms"]["exact"]["posteriors"] == [["2/3", "1/3"]]


def test_a_large_array_is_cut_in_text_but_not_in_json():
    verdict = Verdict(True, "a kernel", 3, witness={"kernel": np.eye(300)})
    assert "300 × 300" in repr(verdict) and len(repr(verdict)) < 2000
    assert np.array_equal(strict_json(verdict)["witness"]["kernel"], np.eye(300))


def test_a_table_as_csv_keeps_errors_and_keeps_text_as_text():
    first, second = csv.DictReader(csv_view.render(TABLE).splitlines())
    assert (first["C"], first["note"]) == ("inf", "'=1+1")
    assert (float(second["C"]), float(second["C_error"])) == (CAPACITY.value, CAPACITY.error)
    assert (second["method"], second["unit"], second["q"]) == ("lattice", "nats", "3")


def test_a_table_as_html_is_escaped():
    page = TABLE._repr_html_()
    assert "&lt;b&gt;depths" in page and ">C (nats)</th>" in page and ">0.63953176 ± 1e-8</td>" in page


def test_status_looks_inside():
    assert [status(TABLE, tol) for tol in (None, 1e-8, 1e-9)] == [OK, OK, SHORT]
    assert status(Table("", ("holds",), ((Verdict(None, ""),),)), None) == UNDECIDED
    assert status(Verdict(False, ""), 1e-9) == OK


def test_a_heading_names_the_approximate_methods_and_each_row_its_own():
    def report(**measures):
        return repr(Channel(chanalg.evaluate("Id").node, measures, None, None)).splitlines()

    assert report(C=CAPACITY, SKL=INFINITE)[0] == "channel  (q = 3, lattice)"
    heading, *rows = report(Pe=Number(0.2, 1e-3, "population", 3), C=CAPACITY, SKL=INFINITE)
    assert heading == "channel  (q = 3, lattice and population)"
    assert [row.split()[-1] for row in rows] == ["(population)", "(lattice)", "(exact)"]


def test_many_atoms_under_a_prior_are_shown_heaviest_first():
    shown = repr(chanalg.evaluate("prior = w/sum(w); Potts(1/2)", w=list(range(1, 129))))
    heading, _, heaviest = shown[shown.index("128 atoms") :].splitlines()[:3]
    assert heading == "128 atoms; the heaviest 16:"
    assert float(heaviest.split()[0]) == pytest.approx(1 / 129 + 1 / 256, rel=1e-5)
