import sys
from pathlib import Path

import pexpect
from click.testing import CliRunner
from prompt_toolkit.document import Document

from chanalg.cli.main import main
from chanalg.cli.repl.prompt import Colours


def pipe(*lines, options=()):
    return CliRunner().invoke(main, ["repl", *options], input="\n".join(lines), catch_exceptions=False)


def answers(result):
    return [line.split()[0] for line in result.stdout.splitlines() if line.endswith("exact)")]


def test_each_line_is_echoed_and_the_last_value_is_kept():
    result = pipe("A = Potts(", "  1/2)", "chi2(A * A)", "36 * _")
    assert "chi2(A ★ A)" in result.stdout
    assert (answers(result), result.exit_code) == (["29/36", "29"], 0)


def test_no_result_is_stale():
    lines = ["A = Potts(1/2)", "chi2(A)", ":set q 5", "chi2(A)", "A = Id", "chi2(A)", ":set q=2", "C(A)"]
    *chi2, nats, bits = answers(pipe(*lines, ":set bits on", "C(A)"))
    assert chi2 == ["1/2", "1", "4"]
    assert (round(float(nats), 6), round(float(bits), 6)) == (0.693147, 1)


def test_a_prior_is_set_as_on_the_command_line_and_undone():
    result = pipe(":set prior 0.1,0.9", "Pe(Trivial)", ":set prior 0.5", ":set prior default", "Pe(Trivial)")
    assert answers(result) == ["1/10", "1/2"] and result.stderr.count("error: ") == 1


def test_errors_lose_nothing():
    bad = [
        "a = Potts(9)",
        ":set tol -1",
        ":set seed x",
        ":set engine steam",
        ":load absent",
        ":what",
        ":help nope",
    ]
    result = pipe("a = 7", *bad, "a", ":list", "(1 +")
    assert (answers(result), result.exit_code) == (["7"], 2)
    assert result.stderr.count("error: ") == len(bad) + 1 and "a = 7" in result.stdout


def test_saved_work_runs_as_a_script(tmp_path):
    script = tmp_path / "work.chan"
    lines = [
        "A = Potts(x)",
        "Potts(7)",
        "chi2(A)",
        ":explain C(A)",
        "_ + 1",
        ":set q 2",
        "chi2(A)",
        f":save {script}",
    ]
    first = pipe(*lines, options=["-q", "4", "--let", "x=1/2"])
    replayed = CliRunner().invoke(main, ["eval", "-f", str(script)])
    assert answers(first) == answers(replayed) == answers(pipe(f":load {script}")) == ["3/4", "7/4", "1/4"]
    assert "exists" in pipe(f":save {script}").stderr and "Potts(x)" in script.read_text()


def test_help_and_plot(tmp_path):
    result = pipe(
        ":help", ":help EC", "a = 2", ":help a", "Potts(1/2)", f":plot {tmp_path / 'a.svg'}", ":quit", "1"
    )
    assert ":save FILE" in result.stdout and "EC(ε)" in result.stdout and "\na = 2" in result.stdout
    assert "<svg" in (tmp_path / "a.svg").read_text()
    assert result.stdout.endswith("a.svg\n")


def test_highlighting_keeps_the_text():
    for line in [
        r"(M \circ P_{0.3})^{\star 4} # 𝜆",
        ':explain Potts(1/2) "open',
        r"$\frac{1}{2}$ ? x²",
        ":load a",
    ]:
        assert "".join(text for _, text in Colours().lex_document(Document(line))(0)) == line
    assert ("ansiblue", "Potts") in Colours().lex_document(Document("Potts(1)"))(0)


def test_on_a_real_terminal(tmp_path, with_plugin):
    env = with_plugin() | {"XDG_CONFIG_HOME": str(tmp_path), "PROMPT_TOOLKIT_NO_CPR": "1"}
    command = str(Path(sys.executable).with_name("chanalg"))
    child = pexpect.spawn(command, ["repl"], env=env, encoding="utf-8", timeout=60, dimensions=(40, 120))

    def enter(keys, expected):
        child.expect("chanalg>")
        child.send(keys)
        child.expect_exact(expected)

    enter("\\lambda\t = 1/2\r", "  λ = 1/2")
    enter("chi2(Pot\t(λ) \\star\t\rPotts(λ))\r", "29/36")
    enter("Colo", "uniform colour")
    child.sendintr()
    enter("b = 41; forever()\r", "pondering")
    child.sendintr()
    child.expect("interrupted")
    enter("b + 1\r", "42  (exact)")
    enter("\x1b[A + 1\r", "43  (exact)")
    child.expect("chanalg>")
    child.sendeof()
    child.expect(pexpect.EOF)
    assert child.wait() == 0
    assert "b + 1" in (tmp_path / "chanalg" / "history").read_text()


def test_a_long_open_entry_ends_with_its_bracket():
    result = pipe("(0  # (", *["+ 1"] * 1000, ")", "(2", "3", "4")
    assert answers(result) == ["1000", "4"] and result.stderr.count("error") == 1
