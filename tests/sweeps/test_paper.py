"""Named columns, labels, and tables in LaTeX."""

import pytest
from click.testing import CliRunner

from chanalg import EC, InputError, Z, sweep
from chanalg.cli.main import main


@pytest.mark.parametrize(
    ("sources", "columns"),
    [
        (["overlap = Z(EC(e))"], ["overlap"]),
        (["A = EC(e)", "low = Pe(A)", "high = Z(A)", "gap = high - low"], ["low", "high", "gap"]),
        (["x = Z(EC(e))", "2·x"], ["value"]),
        (["unused = 1; A = EC(e)", "Z(A)"], ["value"]),
        (["A = EC(e); x = Z(A); y = Pe(A)"], ["x", "y"]),
        (["x = Z(EC(e))", "Pe(EC(e))"], ["x", "Pe(EC(e))"]),
        ({"two words": lambda e: Z(EC(e))}, ["two words"]),
    ],
)
def test_which_bindings_are_columns(sources, columns):
    assert list(sweep(sources, {"e": [0.5]}, jobs=1).columns) == ["e", *columns, "status"]


def test_names_and_priors_belong_to_the_identity(tmp_path):
    options = {"over": {"e": [0.5]}, "jobs": 1, "output": tmp_path / "rows.csv"}
    assert sweep({"x": "Pe(EC(e))"}, prior=[0.2, 0.8], **options)["x"][0].value == pytest.approx(0.1)
    for name, prior in ("y", [0.2, 0.8]), ("x", [0.3, 0.7]):
        with pytest.raises(InputError, match="different sweep"):
            sweep({name: "Pe(EC(e))"}, prior=prior, **options)


def test_one_command_writes_a_table_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "table.tex"
    arguments = ["sweep", "my_C = 20·C(BSC(lam))", "--over", "lam=0.01,1/3", "-j", "1", "-o", str(path)]
    assert (
        CliRunner().invoke(main, [*arguments, "--digits", "4", "--label", "lam=50% of $2\\delta$"]).exit_code
        == 0
    )
    lines = path.read_text().splitlines()
    assert r"50\% of $2\delta$ & my\_C (nats) \\" in lines and r"$0.01$ & $12.74(1)$ \\" in lines
    assert r"$1/3$ & \phantom{$0$}$1.133(1)$ \\" in lines and list(tmp_path.iterdir()) == [path]


def test_names_and_labels_reach_the_figure():
    table = sweep(["low = Pe(EC(e))", "high = Z(EC(e))"], {"e": "0:1:3"}, jobs=1)
    (panel,) = table.labelled({"high": "$Z$", "e": r"$\epsilon$"}).plot(ylabel=r"$\Pr$", title="").axes
    assert [text.get_text() for text in panel.get_legend().texts] == ["low", "$Z$"]
    assert (panel.get_xlabel(), panel.get_ylabel(), panel.figure.get_suptitle()) == (
        r"$\epsilon$",
        r"$\Pr$",
        "",
    )


@pytest.mark.parametrize("option", [["--label", "typo=x"], ["--label", "e=$x"], ["--xlabel", r"$\nosuch$"]])
def test_a_bad_label_is_refused_before_any_work(option, tmp_path):
    files = ["-o", str(tmp_path / "rows.csv"), "--plot", str(tmp_path / "plot.png")]
    assert CliRunner().invoke(main, ["sweep", "Z(EC(e))", "--over", "e=0,1", *files, *option]).exit_code == 2
    assert not list(tmp_path.iterdir())
