import gzip

import pytest
from chanalg_plugins import sbm
from chanalg_plugins.sbm.files import read_nodes

from chanalg.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*(only columns|taken as a title)")
NUMBERS, NAMES = (
    [(1, 2), (2, 3), (3, 1), (3, 4)],
    [("Änne", "Bo"), ("Bo", "Cy"), ("Cy", "Änne"), ("Cy", "Di")],
)
GML = "graph [ directed 1\n" + "".join(f'node [ id {i} label "x" ]\n' for i in range(1, 5))


def rows(pattern, edges=NUMBERS):
    return "".join(pattern.format(*edge) for edge in edges)


@pytest.fixture
def save(tmp_path):
    def write(text, name="edges.txt"):
        content = text if isinstance(text, bytes) else text.encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / name

    return write


def edges_of(graph):
    nodes = graph.nodes.tolist()
    return {frozenset((nodes[u], nodes[v])) for u, v in zip(*graph.adjacency().nonzero(), strict=True)}


@pytest.mark.parametrize("edges", [NUMBERS, NAMES])
@pytest.mark.parametrize(
    ("top", "pattern"),
    [
        ("", "{} {}\n"),
        ("", "  {}   {} \r\n\r\n"),
        ("# a comment\n#From\tTo\n", "{}\t{}\n"),
        ("% konect\n", "{} {} 1 1200\n"),
        ("", "{} {} {{'weight': 2, 'kind': 'a'}}\n"),
        ("\ufeffSource;Target\r\n", "{};{}\r\n;\r\n"),
        ("sep=;\nFROM;TO;weight\n", "{};{};0,5\n"),
        ("My network, 2024\n\nsource,target\n", '"{}", "{}"\n'),
        ("My network,\n,\n", "{},{}\r"),
        ("person,friend\n", "{},{}\n"),
        (",weight,target,source\n", "0,7,{1},{0}\n"),
        (",source,target,\n", ",{},{},\n"),
    ],
)
def test_a_table_as_people_save_it(save, top, pattern, edges):
    assert edges_of(sbm.read_graph(save(top + rows(pattern, edges)))) == set(map(frozenset, edges))


@pytest.mark.parametrize("packed", ["", ".gz"])
@pytest.mark.parametrize(
    ("name", "text", "merged"),
    [
        ("a.txt", rows("{} {}\n") + "2 1\n1 2\n1 2\n4 4\n", (1, 2, 1)),
        ("savetxt.csv", rows("{:.18e},{:.1f}\n"), (0, 0, 0)),
        ("a.GML", GML + rows("edge [ source {} target {} ]\n", [*NUMBERS, (1, 2), (2, 1)]) + "]", (0, 1, 1)),
        (
            "a.mtx",
            "%%MatrixMarket matrix coordinate pattern symmetric\n4 4 4\n2 1\n3 2\n3 1\n4 3\n",
            (0, 0, 0),
        ),
        (
            "a.mm",
            "%%MatrixMarket matrix coordinate real general\n4 4 5\n" + rows("{} {} .5\n") + "1 4 0",
            (0, 0, 0),
        ),
    ],
)
def test_formats(save, name, text, merged, packed):
    graph = sbm.read_graph(save(text, name + packed))
    assert edges_of(graph) == set(map(frozenset, NUMBERS))
    assert graph.merged == merged


@pytest.mark.parametrize(
    "edges",
    [
        [(7, "007"), ("007", 8)],
        [("node1", "node2"), ("node2", "node3")],
        [("hub", 1), (1, 2), (2, 3)],
        [(1, 10**30), (-5, 1)],
        [("1.10", "1.1"), ("1.1", 2)],
        [("#a", "#b"), ("#b", "c d")],
    ],
)
def test_ids_are_kept_as_written(save, edges):
    assert edges_of(sbm.read_graph(save(rows("{},{}\n", edges)))) == set(map(frozenset, edges))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "source,target\n", "no edges"),
        ("a.csv", "1,2\n2,3\n3\n", "line 3: an edge needs two nodes"),
        ("a.txt", "a b\nb c\nNew York c\n", "line 3: 3 cells"),
        ("a.csv", 'a,b\nb,"c\nc,d\n', "quotation mark"),
        ("a.csv", "0,1,0,1,0,1\n" * 6, "6 columns"),
        ("a.csv", "0,1,1\n1,0,0\n1,0,0\n", "matrix"),
        ("a.csv", "a,é\n".encode("cp1252"), "UTF-8"),
        ("a.gml", "graph [ node [", "GML"),
        ("a.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n3 1\n", "Matrix Market"),
        (
            "a.mtx",
            "%%MatrixMarket matrix coordinate pattern general\n9999999999 9999999999 1\n3 1\n",
            "limit",
        ),
    ],
)
def test_a_bad_file_names_its_cause(save, name, text, cause):
    with pytest.raises(InputError, match=cause):
        sbm.read_graph(save(text, name))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 a\n2 b\n", {1: "a", 2: "b"}),
        ('1 "Mr. Hi"\n2 ?\n', {1: "Mr. Hi", 2: None}),
        ("Label;Node\n0;1\n1;2\n", {1: 0, 2: 1}),
        ("who,party\n1,a\n2,\n", {1: "a", 2: None}),
        ("node,label,p_0,p_1\n1,0,.9,.1\n", {1: 0}),
        ("node;p_0;p_1\n1;0,25;0,75\n", {1: (0.25, 0.75)}),
    ],
)
def test_tables_of_nodes(save, text, expected):
    graph = sbm.read_graph(save(rows("{} {}\n")))
    assert read_nodes(save(text, "nodes.txt"), graph, 2) == expected


def test_a_skipped_row_is_named(save):
    with pytest.warns(UserWarning, match="line 1: .*York.* is taken as a title"):
        sbm.read_graph(save("New York c\na b\nb c\n"))


def test_a_node_with_two_labels_is_refused(save):
    with pytest.raises(InputError, match="line 3: node 1 is given both a and b"):
        read_nodes(save("1 a\n2 a\n1 b\n", "nodes.txt"), sbm.read_graph(save("1 2\n")))
