"""A slice of the calibration: a few cases of the families that have an oracle."""

import pytest
from cases import identities, transitions
from cases.families import SHARES, draw_case
from cases.judging import judge

SEED = 0
THINNING = 8  # a budget: the slice has a case for each eight of a family's weight, and at least one
WITH_ORACLES = [family for family in SHARES if family.__module__ != identities.__name__]
WITH_ORACLES.remove(transitions.fold_thresholds)  # one case costs a third of the slice; the full run has some


@pytest.mark.parametrize("family", WITH_ORACLES, ids=lambda family: family.__name__)
def test_a_family_agrees_with_its_oracle(family):
    cases = [draw_case(family, SEED, index) for index in range(max(SHARES[family] // THINNING, 1))]
    findings = {str(case.question): judge(case) for case in cases}
    assert {command: finding for command, finding in findings.items() if not finding.passed} == {}
