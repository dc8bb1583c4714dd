"""Questions that 0.2.0 got wrong. Each truth is a closed form or is model-computed, as its reason says."""

import json
from pathlib import Path

from oracles.estimates import Estimate

from cases.judging import WIDEST_AT_LARGE_Q, WIDEST_BY_Q, Case, Question, near, no_answer, verdict

RECORDS = json.loads(Path(__file__).with_suffix(".json").read_text(encoding="utf-8"))


def regression(record):
    q, truth = record["q"], record["truth"]
    if truth is None:
        expect = no_answer
    elif isinstance(truth, bool):
        expect = verdict(truth)
    else:
        usual = WIDEST_BY_Q.get(q, WIDEST_AT_LARGE_Q) * max(1, abs(truth))
        expect = near(Estimate(truth, record.get("error", 0)), record.get("widest", usual))
    beyond = "a limit on how weak, slow or near a thing may be" if record.get("may_decline") else None
    return Case(Question(record["text"], q, record.get("options", {})), expect, beyond)
