"""One process that evaluates for a long time, or from many threads."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import chanalg


def test_ten_thousand_evaluations_hold_no_more_than_two_thousand():
    def held_after(first, last):
        for n in range(first, last):
            assert chanalg.evaluate(f"Pe(EC({n}/10000))", q=2).value == pytest.approx(n / 20000)
        gc.collect()
        return sys.getallocatedblocks()

    early = held_after(0, 2000)
    assert held_after(2000, 10_000) - early < 2000  # one object kept by each would be 8,000


def test_threads_give_the_serial_answers_on_every_engine():
    questions = [
        ("Potts(1/3)^★9", {}),
        ("C(fix(BP(0.5, Pois(5))))", {}),
        ("C(fix(BP(0.3, Pois(2), EC(0.5))))", {"q": 6, "tol": 1e-2}),
        ("C(fix(BP(0.6, Pois(5))))", {"q": 2, "tol": 1e-2, "bounds": True}),
        ("Potts(-1/4)^★2 ≤ Potts(2/5)^★3", {}),
        ("threshold(d ↦ BP(0.5, Pois(d)), 3, 6)", {"q": 2}),
    ]

    def answer(question):
        return chanalg.evaluate(question[0], **question[1]).to_json()

    with ThreadPoolExecutor(12) as pool:
        together = list(pool.map(answer, questions * 2))
    assert together == list(map(answer, questions)) * 2
