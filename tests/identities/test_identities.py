"""Each identity on a few seeded models. The calibration draws many more."""

import pytest
from cases import identities
from cases.families import SHARES, draw_case
from cases.judging import judge

SEED = 0
LARGEST_Q = 3  # larger alphabets are dear, and are left to the calibration
IDENTITIES = [family for family in SHARES if family.__module__ == identities.__name__]


@pytest.mark.parametrize("family", IDENTITIES, ids=lambda family: family.__name__)
def test_an_identity_holds(family):
    cases = [draw_case(family, SEED, index) for index in range(2 + SHARES[family] // 4)]
    findings = {str(case.question): judge(case) for case in cases if case.question.q <= LARGEST_Q}
    assert findings
    assert {command: finding for command, finding in findings.items() if not finding.passed} == {}
