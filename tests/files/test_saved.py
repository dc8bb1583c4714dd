"""Saving, loading and exporting."""

import csv
import json
import math
import os
from pathlib import Path

import numpy as np
import pytest

import chanalg
from chanalg.api import InputError, Number, Operator, Table

FIXTURES = sorted(Path(__file__).parent.glob("version*.json"))


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "saved.json"
    chanalg.evaluate("Potts(1/2)^★Pois(2) ★ EC(1/2)").save(path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        "0.3·(Potts(1/3)^★2 ∘ Potts(sqrt(1/2))) + 0.7·FSC(1/2, 1/3, 1/6)",
        "Potts(0.5)^★Binom(3, 1/sqrt(2)) ★ Coloring^★Excess(Geom(0.9))",
        "EC(1 - exp(-40)) ∘ Matrix([[1/sqrt(2), 1 - 1/sqrt(2), 0], [0, 1, 0], [0, 0, 1]])",
        "Potts(0.5)^★Binom(2, 1 - 1e-40)",
        "Potts(0.5)^★Offspring([1/sqrt(2), 0, 1 - 1/sqrt(2)])",
        "iterate(BP(3/4, 2), 2, start=Matrix([[1, 0], [0, 1], [0, 1]]))",
        "restrict(Potts(1/3^2000)^★2) ★ Matrix([[0.7, 0.3, 0], [0, 0.3, 0.7]])",
        "q = 2; fix(iterate(M ∘ Potts(0.9), 2, start=M)^★Pois(1) ★ Gaussian(sqrt(2)), start=Trivial)",
        "q = 2; prior = [0.2, 0.8]; iterate(SBM([[3, 1], [1, 2]]), 1, start=BSC(0.1))",
        "q = 2; (EC(0.5) ⊗ BSC(0.1)^⊞2) ∘ HyperPotts(3, sqrt(0.1)) ★ NAE(3) ★ (EC(0.5)^⊗2 ∘ XOR(3))",
        "(BSC(0.1) ⊗ EC(0.5)) ∘ Factor([[[1, 2, 0], [3, 1, 1]], [[2, 2, 5], [0, 1, 4]]])",
        "q = 2; fix((A, B) ↦ ((B ∘ Potts(0.5))^★2, A ★ EC(0.5)))[1]",
    ],
)
@pytest.mark.parametrize("name", ["channel.json", "channel.npz"])
def test_loading_gives_the_same_graph(tmp_path, text, name):
    channel = chanalg.evaluate(text)
    channel.save(tmp_path / name)
    assert chanalg.evaluate(chanalg.load(str(tmp_path / name))).node == channel.node


def test_a_rough_save_loses_nothing(tmp_path):
    path = tmp_path / "rough.json"
    chanalg.evaluate("fix(BP(0.3, Pois(4), EC(0.5)))", tol=1e-2, seed=3).save(path)
    record = json.loads(path.read_text("utf-8"))
    assert (record["settings"]["tol"], record["settings"]["seed"]) == (1e-2, 3)
    assert "Pois(4)" in record["expression"] and sum(record["distribution"]["weights"]) == pytest.approx(1)
    assert abs(record["measures"]["C"]["value"] - 0.63953176) <= record["measures"]["C"]["error"] + 1e-8
    number = chanalg.evaluate(f'C(load("{path}"))')
    assert abs(number.value - 0.63953176) <= number.error + 1e-8 <= 2e-8


def test_every_version_still_opens():
    assert FIXTURES
    for path in FIXTURES:
        recorded = json.loads(path.read_text("utf-8"))["measures"]["C"]
        number = chanalg.evaluate(f'C(load("{path}"))')
        assert abs(number.value - recorded["value"]) <= number.error + recorded["error"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: "0.5,0.5\n0.1,0.9\n", "not a saved channel"),
        (lambda text: '{"a": 1}', "not a saved channel"),
        (lambda text: text.replace('"version": 3', '"version": 99'), "version 99"),
        (lambda text: text.replace('"Pois"', '"Zipf"'), "needs the offspring law Zipf"),
        (lambda text: text.replace('"strength": "1/2"', '"strength": "3/2"'), "damaged"),
        (lambda text: text.replace('"1/3"', '"1/0"'), "damaged"),
        (lambda text: text.replace('"graph"', '"graf"'), "lacks the entry 'graph'"),
    ],
)
def test_a_spoilt_file_gets_a_clear_error(saved, spoil, cause):
    saved.write_text(spoil(saved.read_text("utf-8")), "utf-8")
    with pytest.raises(InputError, match=cause):
        chanalg.evaluate(f'load("{saved}")')


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError, match="No space"):
        chanalg.evaluate("Id").save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


def test_exports_of_a_channel(tmp_path):
    channel = chanalg.evaluate("Potts(1/2)^★3")
    for suffix in ("npz", "csv", "tex"):
        channel.export(tmp_path / f"channel.{suffix}")
    with np.load(tmp_path / "channel.npz", allow_pickle=False) as arrays:
        assert (arrays["posteriors"] == channel.posteriors).all() and arrays["Pe"] == 2 / 9
        assert arrays["C_error"] == channel["C"].error and arrays["symmetric"]
    rows = list(csv.DictReader((tmp_path / "channel.csv").read_text().splitlines()))
    assert [float(row["weight"]) for row in rows] == channel.weights.tolist()
    latex = (tmp_path / "channel.tex").read_text("utf-8")
    assert latex.isascii() and "$93/88" in latex and r"\begin{tabular}" in latex
    with pytest.raises(InputError, match="format"):
        channel.export(tmp_path / "channel.xlsx")


def test_exports_of_a_table_keep_text_as_text(tmp_path):
    table = Table(
        "50% of λ", ("name", "value"), ((r"\input{x}_&", Number(0.25, 2e-9, "lattice")), ("b", None))
    )
    latex = table.to_latex()
    assert r"\input" not in latex and r"\%" in latex and "$0.250000000(2)$" in latex
    table.export(tmp_path / "table.npz")
    with np.load(tmp_path / "table.npz", allow_pickle=False) as arrays:
        assert arrays["name"][1] == "b" and arrays["error"][0] == 2e-9 and np.isnan(arrays["value"][1])


def test_a_measured_parameter_keeps_its_error(tmp_path):
    path = tmp_path / "measured.json"
    rough = Number(0.3, 1e-3, "population")
    chanalg.evaluate("Potts(x)^★3", x=rough).save(path)
    assert not json.loads(path.read_text("utf-8"))["distribution"]["exact"]
    chanalg.evaluate(f'load("{path}") ∘ Potts(1/2)').save(tmp_path / "again.npz")
    for name in (f'load("{path}") ∘ Potts(1/2)', f'load("{tmp_path / "again.npz"}")'):
        found = chanalg.evaluate(f"chi2({name})")
        assert (found.method, found.exact) == ("population", None)
        for strength in (0.299, 0.301):
            truth = chanalg.evaluate("chi2(Potts(x)^★3 ∘ Potts(1/2))", x=strength).value
            assert found.error / 2 < abs(found.value - truth) <= found.error
    flip = chanalg.evaluate(f'threshold(x ↦ chi2(load("{path}")) ≤ chi2(Potts(x)^★3), 0, 1)')
    assert abs(flip.value - 0.3) < 1e-6 and 1e-3 <= flip.error * 1.001 < 2e-3


def test_a_tiny_complement_survives_saving(tmp_path):
    path = tmp_path / "tiny.json"
    chanalg.evaluate("BSC(exp(-90))^★Binom(1, 1 - exp(-45))").save(path)
    assert chanalg.evaluate(f'Z(load("{path}"))').value == pytest.approx(3 * math.exp(-45), rel=1e-12, abs=0)


def test_a_built_in_never_stands_in_for_the_definition_that_hid_it(tmp_path):
    path = tmp_path / "own.json"
    chanalg.register(Operator("restrict(A: channel)", lambda rows: (rows[:, :1] ** 0, rows[:, None])))
    try:
        chanalg.evaluate("restrict(Potts(0.5))").save(path)
        assert chanalg.evaluate(f'load("{path}")').q == 3
    finally:
        chanalg.unregister("restrict")
    with pytest.raises(InputError, match="needs the operator restrict"):
        chanalg.evaluate(f'load("{path}")')


@pytest.mark.parametrize(("place", "value"), [(1, 10**9), (2, 10**9), (2, 0), (2, 3), (4, "1/4")])
def test_a_damaged_factor_is_refused(tmp_path, place, value):
    chanalg.evaluate("NAE(3)", q=2).save(path := tmp_path / "factor.json")
    record = json.loads(path.read_text("utf-8"))
    record["graph"][0]["factor"][place] = value
    path.write_text(json.dumps(record), "utf-8")
    with pytest.raises(chanalg.InputError, match="damaged"):
        chanalg.evaluate(chanalg.load(path))
