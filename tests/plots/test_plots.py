import re

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.texmanager import TexManager

import chanalg
from chanalg import InputError, Number, Table


def test_the_triangle_holds_every_permutation():
    [marks] = chanalg.evaluate("Potts(1/2) ★ Potts(1/2)").plot().axes[0].collections
    assert np.asarray(marks.get_array()) == pytest.approx([1 / 6] * 6)
    assert marks.get_offsets().mean(axis=0).tolist() == pytest.approx([0.5, np.sqrt(3) / 6])


def test_a_binary_density_has_the_channels_error_probability():
    channel = chanalg.evaluate("Gaussian(1)", q=2)
    density, edges, _ = channel.plot().axes[0].patches[-1].get_data()
    centres = (edges[1:] + edges[:-1]) / 2
    assert density @ np.diff(edges) == pytest.approx(1)
    assert (density * np.diff(edges)) @ np.minimum(centres, 1 - centres) == pytest.approx(
        channel["Pe"].value, abs=3e-3
    )


def test_marginals_show_the_sorted_entries():
    largest, second, *_ = chanalg.evaluate("Potts(1/2)", q=5).plot().axes[0].lines
    assert (largest.get_xdata()[0], second.get_xdata()[0]) == pytest.approx((0.6, 0.1))


def test_a_branch_keeps_its_order_and_dashes_its_unstable_part():
    points = [(4.0, 0.0, False), (3.9, 0.1, False), (3.8, 0.2, True), (4.0, 0.3, True)]
    rows = tuple((d, Number(c, 0.01, "lattice", 5, "nats"), stable) for d, c, stable in points)
    [panel] = Table("branch", ("d", "C", "stable"), rows, 5).plot().axes
    solid, dashed = panel.lines
    assert (panel.get_xlabel(), panel.get_ylabel(), dashed.get_linestyle()) == ("d", "C (nats)", "--")
    np.testing.assert_array_equal(solid.get_ydata(), [np.nan, np.nan, 0.2, 0.3])
    np.testing.assert_array_equal(dashed.get_ydata(), [0.0, 0.1, 0.2, np.nan])
    band = panel.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((-0.01, 0.31))


def test_the_pieces_of_a_branch_are_not_joined():
    rows = ((1, 0, True, 1), (2, 0, True, 1), (1, 5, True, 2), (2, 6, True, 2))
    [panel] = Table("branch", ("d", "C", "stable", "piece"), rows).plot().axes
    assert [list(line.get_ydata()) for line in panel.lines] == [[0, 0], [5, 6]]


def test_a_map_puts_each_value_at_its_point():
    table = chanalg.sweep("x / y", {"x": "1:6:6", "y": [5, 4, 3, 2, 1, 0]}, jobs=1)
    panel = table.plot().axes[0]
    grid = panel.collections[0].get_array()
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("x", "y")
    assert grid[2, 5] == 3 and grid.mask[0].all()


def test_a_short_parameter_gives_a_curve_for_each_value():
    [panel] = chanalg.sweep("chi2(Potts(lam))", {"q": [2, 3], "lam": "0:1:7"}, jobs=1).plot().axes
    assert [(line.get_label(), line.get_ydata()[-1]) for line in panel.lines] == [("q = 2", 1), ("q = 3", 2)]


@pytest.mark.parametrize(("suffix", "start"), [(".png", b"\x89PNG"), (".svg", b"<?xml"), (".PDF", b"%PDF")])
def test_formats(suffix, start, tmp_path):
    Table("costs $1 \\or $2", ("x", "y"), ((0, 1), (1, 2))).plot(path := tmp_path / f"a{suffix}")
    assert path.read_bytes().startswith(start)


def test_what_cannot_be_drawn_is_refused():
    for result in (
        Number(1, 0, "exact"),
        Table("", ("name", "note"), (("a", "b"),)),
        Table("", ("x", "y"), ()),
    ):
        with pytest.raises(InputError):
            result.plot()


@pytest.mark.parametrize("suffix", [".pdf", ".eps"])
def test_a_returned_figure_needs_no_tex_and_embeds_no_type_3_font(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(TexManager, "make_dvi", lambda *args: pytest.fail("TeX was run"))
    results = chanalg.evaluate("Potts(1/2)"), chanalg.sweep("chi2(Potts(lam)^★2)", {"lam": "0:1:3"}, jobs=1)
    with matplotlib.rc_context({"text.usetex": True}):
        for result in results:
            figure = result.plot(tmp_path / "a.png")
            FigureCanvasAgg(result.plot()).draw()
            figure.savefig(path := tmp_path / f"a{suffix}")
            fonts = set(re.findall(rb"/(?:Subtype /Type|FontType )(\d+)", path.read_bytes()))
            assert fonts and b"3" not in fonts
        assert matplotlib.rcParams["text.usetex"] and matplotlib.rcParams["pdf.fonttype"] == 3


def test_a_sweep_draws_a_column_that_is_named_stable():
    figure = chanalg.sweep({"size": "x^2", "stable": "x < 1"}, {"x": [0, 2]}, jobs=1).plot()
    assert [list(panel.lines[0].get_ydata()) for panel in figure.axes] == [[0, 4], [1, 0]]
