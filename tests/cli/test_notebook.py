from fractions import Fraction

import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

import chanalg


@pytest.fixture(scope="module")
def shell():
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.run_line_magic("load_ext", "chanalg")
    yield shell
    InteractiveShell.clear_instance()


def test_cells_share_names_and_show_latex_and_tables(shell):
    shell.user_ns["x"] = 0.5
    assert shell.run_cell_magic("chanalg", "-q 4 --let lam={x}", "A = Potts(lam)") is None
    with capture_output() as captured:
        last = shell.run_cell_magic("chanalg", "", "A^{\\star 2}\nchi2(A)")
    assert last.exact == Fraction(3, 4)
    echo, channel, _ = (output.data for output in captured.outputs)
    assert "\\star" in echo["text/latex"] and "<table>" in channel["text/html"]


@pytest.mark.parametrize(
    ("line", "cell", "cause"), [("", "EC(2)", "between 0 and 1"), ("--what", "1", "--what")]
)
def test_an_error_has_no_traceback(shell, line, cell, cause):
    with pytest.raises(UsageError, match=cause):
        shell.run_cell_magic("chanalg", line, cell)


def test_showing_computes_nothing(shell, monkeypatch):
    result = chanalg.evaluate("Potts(0.5)^★Pois(2)", q=2)
    monkeypatch.setattr("chanalg.evaluation.planner.delegate", None)
    assert "<table>" in result._repr_html_() and "nats" in repr(result)
    shown, _ = shell.display_formatter.format(chanalg.C(chanalg.fix(chanalg.BP(0.5, 4))))
    assert "fix" in shown["text/latex"]
