import pytest
from cases.judging import judge
from cases.regressions import RECORDS, regression

QUICK = {
    f"{record['kind']}-{index}": record for index, record in enumerate(RECORDS) if not record.get("slow")
}


@pytest.mark.parametrize("name", QUICK)
def test_a_fault_stays_mended(name):
    """benchmarks/calibration.py runs the slow ones too."""
    case = regression(QUICK[name])
    finding = judge(case)
    assert finding.passed, f"{case.question}\n{finding.detail}\n{QUICK[name]['reason']}"
