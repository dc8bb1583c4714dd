"""Matrix, from literals, arrays and files as people save them."""

from fractions import Fraction

import brute_force as brute
import numpy as np
import pytest

import chanalg
from chanalg.api import InputError, build

ROWS = "[[0.7, 0.2, 0.1], [0.25, 0.25, 0.5]]"


def node(text, **bindings):
    return chanalg.evaluate(text, **bindings).node


def from_file(tmp_path, content, name="Matrix"):
    path = tmp_path / "channel.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return node(f'{name}("{path}")')


@pytest.mark.parametrize(
    "content",
    [
        "0.7,0.2,0.1\n0.25,0.25,0.5",
        "\ufeff0.7, 0.2, 0.1\r\n\r\n0.25, 0.25, 0.5\r\n,,\r\n",
        "0,7;0,2;0,1\n0,25;0,25;0,5\n",
        '"0,7","0,2","0,1"\n"0,25","0,25","0,5"\n',
        "0.7\t0.2\t0.1\t\n0.25\t0.25\t0.5\t\n",
        "# from savetxt\n6.999999999999999556e-01  2e-01 1e-01\n 2.5e-01 2.5e-01 5e-01\n",
        "My channel, 2024\n\ninput,a,b,c\nx,70%,20%,10%\ny,1/4,1/4,1/2\n\nSource: run 7\n",
        ",0,1,2\n0,0.7,0.2,0.1\n1,0.25,0.25,0.5\n",
        "1,2,3\n0.7,0.2,0.1\n0.25,0.25,0.5\n",
        "é,ü,ñ\n0.7,0.2,0.1\n0.25,0.25,0.5\n".encode("cp1252"),
    ],
)
def test_a_file_gives_the_literal(tmp_path, content):
    assert from_file(tmp_path, content) == node(f"Matrix({ROWS})")


def test_zeros_and_ones_are_not_taken_for_labels(tmp_path):
    assert from_file(tmp_path, "0,1\n1,0\n") == node("Matrix([[0, 1], [1, 0]])")
    assert from_file(tmp_path, "0,1\n0.3,0.7\n") == node("Matrix([[0, 1], [0.3, 0.7]])")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("a,b\n0.5,0.5\n0.5,0.4\n", r"row 2 \(line 3\) sums to 0.9"),
        ("0.5,O.5\n0.5,0.5\n0.1,0.9\n", "line 1, column 2 holds 'O.5'"),
        ("#DIV/0!,0.5\n0.5,0.5\n0.1,0.9\n", "line 1, column 1"),
        ("nan,nan\n0.5,0.5\n0.1,0.9\n", "line 1, column 1"),
        ("0.5,0.5\n0.1,0.9\n1\n", "line 3, column 2 is empty"),
        ("0,1\n0.5,0.5\n0.1,0.9\n", "header or a row"),
        ("0.5,0.5\n0.1,0.9\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        from_file(tmp_path, content)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("[[0.9, 0.3], [0.1, 0.7]]", "(?s)row 1 sums to 1.2.*columns do sum to 1"),
        ("[[0.5, 0.5], [0.5, 0.49]]", "row 2 sums to 0.99"),
        ("[[0.3, 0.3, 0.3], [1, 0, 0]]", "row 1 sums to 0.9"),
        ("[[1.5, -0.5], [0, 1]]", "row 1, column 2 is -0.5"),
        ("[[1, 0], [1]]", "row 2 has 1 entries"),
        ("[0.5, 0.5]", "list of rows"),
        ("[[0.5, 0.5]]", "two rows"),
        ('"no such file.csv"', "cannot read"),
    ],
)
def test_a_bad_matrix_names_its_cause(rows, cause):
    with pytest.raises(InputError, match=cause):
        chanalg.evaluate(f"Matrix({rows})")


def test_rounding_in_the_last_digit_is_accepted():
    rounded = "Matrix([[0.667, 0.167, 0.167], [0.167, 0.667, 0.167], [0.167, 0.167, 0.667]])"
    assert node(rounded) == build.potts(3, Fraction(500, 1001))
    matrix = brute.random_matrix(np.random.default_rng(0), 4, 50)
    for array in (matrix.round(4), matrix.astype(np.float32)):
        assert chanalg.evaluate("C(Matrix(W))", W=array).value == pytest.approx(
            brute.measures(matrix)["C"], abs=1e-3
        )


def test_an_array_gives_the_literal():
    assert node("Matrix(W)", W=np.array([[0.7, 0.2, 0.1], [0.25, 0.25, 0.5]])) == node(f"Matrix({ROWS})")
    assert node("Matrix(W)", W=np.eye(4, dtype=int)) == build.identity(4)


def test_a_symmetric_matrix_is_recognised_and_is_still_a_kernel():
    generator = np.random.default_rng(1)
    posterior = generator.dirichlet(np.ones(4))
    matrix = generator.permutation(
        brute.mix([0.3, 0.7], [brute.fsc(*posterior), brute.erasure(4, 0.2)]), axis=1
    )
    channel = chanalg.evaluate("Matrix(W)", W=matrix)
    assert channel.node.symmetric and len(channel.atoms) == 3
    assert channel["Z"].value == pytest.approx(brute.measures(matrix)["Z"], abs=1e-14)
    composed = chanalg.evaluate("C(Potts(0.5)^★2 ∘ Matrix([[0.7, 0.3, 0], [0, 0.3, 0.7]]))")
    truth = brute.measures(np.array([[0.7, 0.3, 0], [0, 0.3, 0.7]]) @ brute.power(brute.potts(3, 0.5), 2))
    assert composed.value == pytest.approx(truth["C"], abs=1e-14)


@pytest.mark.parametrize(
    "rows",
    ["[[0.5, 0.3, 0.2], [0.2, 0.5, 0.3], [0.3, 0.2, 0.5]]", "[[0.9, 0.1], [0.1 + 1e-20, 0.9 - 1e-20]]"],
)
def test_a_cyclic_or_nearly_symmetric_matrix_is_not(rows):
    assert not node(f"Matrix({rows})").symmetric


@pytest.mark.parametrize(
    "spell", [repr, lambda p: f'"{p}"'.replace(".", ","), lambda p: f"{int(p * 8192)}/8192"]
)
def test_a_wide_file_gives_the_array(tmp_path, spell):
    rows = np.random.default_rng(0).multinomial(8192, np.full(3000, 1 / 3000), 2) / 8192
    text = "".join(f"input {x},{','.join(map(spell, row))}\n" for x, row in enumerate(rows.tolist()))
    assert from_file(tmp_path, text).kernel.matrix.tolist() == rows.tolist()


@pytest.mark.filterwarnings("ignore:.*taken as")
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("Matrix", '"0" "1"\n"0" 0.9 0.1\n"1" 0.2 0.8\n'),  # R's write.table
        ("Matrix", "true,0,1\n0,0.9,0.1\n1,0.2,0.8\nAll,0.55,0.45\n"),  # pandas' crosstab
        ("Matrix", "pet,cat,dog,Total\ncat,0.9,0.1,1\ndog,0.2,0.8,1\n"),
        ("Matrix", ",3,7\n3,0.9,0.1\n7,0.2,0.8\n"),
        (
            "Matrix",
            "8.999999761581420898e-01,1.000000014901161194e-01\n.2000000029802322388,.8000000119209289551",
        ),
        ("Matrix", "spin,-1,1\n-1,0.9,0.1\n1,0.2,0.8\n"),
        ("Counts", ",0.25,0.75\n0.25,9,1\n0.75,2,8\n"),
        ("Counts", "90 10\n4 16\n"),
        ("Counts", ",cat,dog\ncat,90,10\ndog,20,80\n"),
        ("Counts", "pet,0,1,All\n0,9,1,10\n1,2,8,10\nAll,11,9,20\n"),
        ("Counts", ";a;b;Summe\na;9;1;10\nb;2;8;10\nSumme;11;9;20\n"),
        ("Counts", '"","V1","V2"\n"1",9,1\n"2",2,8\n'),
    ],
)
def test_labels_and_totals_are_not_entries(tmp_path, name, content):
    assert from_file(tmp_path, content, name) == node("Matrix([[0.9, 0.1], [0.2, 0.8]])")


def test_an_empty_cell_is_zero_if_the_row_sums_to_one(tmp_path):
    expected = node("Matrix([[0, 0.5, 0.5], [0.8, 0.2, 0], [0, 0, 1]])")
    assert from_file(tmp_path, ",0.5,0.5\n0.8,0.2,\n,,1\n") == expected
    assert from_file(tmp_path, "from,a,b,c\na,,0.5,0.5\nb,0.8,0.2,\nc,,,1\n") == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("Matrix", "from,a,b\na,,\nb,0.1,0.9\nc,0.5,0.5\n", "line 2, column 2 is empty"),
        ("Matrix", "a,,\nb,0.1,0.9\nc,0.5,0.5\n", "'a' has no numbers"),
        ("Matrix", "a,0.1,0.9\nb,0.5,0.5\nc,,\n", "'c' has no numbers"),
        ("Matrix", "a,0.1,0.9\nb,0.5,0.5\nAll,1,0\n", "neither the sum nor a mean"),
        ("Matrix", "90,10\n20,80\n", "use Counts"),
        ("Counts", "9,1,10\n2,8,10\n11,9,20\n", "could be totals"),
        ("Counts", "0,90,10\n1,20,80\n", "could number the rows"),
        ("Counts", "0,1\n90,10\n20,80\n", "a header or a row"),
        ("Counts", "9;1.500\n2;8\n", "thousands"),
        ("Counts", ",a,b\na,9,\nb,0,8\n", "column 3 is empty"),
        ("Counts", "9,1\n0,0\n", "row 2 .* has no counts"),
        ("Counts", "Var1,Var2,Freq\n0,0,9\n0,1,1\n1,0,2\n1,1,8\n", "one column of counts"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        from_file(tmp_path, content, name)


def test_counts_are_divided_by_their_row():
    assert node("Counts([[7, 2, 1], [1, 1, 2]])") == node(f"Matrix({ROWS})")
    assert node("Counts(W)", W=np.array([[70, 20, 10], [3, 3, 6]])) == node(f"Matrix({ROWS})")
    huge = chanalg.evaluate("C(Counts(W))", W=np.array([[1e308, 1e308], [np.pi, 0]]))
    assert huge.value == pytest.approx(brute.measures(np.array([[0.5, 0.5], [1, 0]]))["C"])


def test_negative_rounding_noise_is_zero():
    noisy = np.array([[0.9, 0.1, 1 - 0.9 - 0.1], [0.5, 0.5, -2e-17]])
    assert node("Matrix(W)", W=noisy) == node("Matrix([[0.9, 0.1, 0], [0.5, 0.5, 0]])")
    with pytest.raises(InputError, match="no probability"):
        node("Matrix([[1, -1e-9], [0, 1]])")
