import csv
import gzip
import io
import random

import networkx
import numpy as np
import pytest
from chanalg_plugins import sbm
from chanalg_plugins.sbm import gml, output, tables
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
        ("a.csv", 'a,b,c\nb,c,"d\nc,d,e\n', "line 2: a quotation mark"),
        ("a.csv", "", "no edges"),
        (
            "a.mtx",
            f"%%MatrixMarket matrix coordinate pattern general\n{10**9} {10**9} 1\n3 1\n",
            "memory cap",
        ),
        ("a.gml", "", "0 graphs"),
        ("a.gml", "graph [ node [", "GML: its brackets"),
        ("a.gml", "graph [ node [ id 1 label New York ] node [ id 2 ] ]", "stands where a key should"),
        ("a.gml", "graph [ node [ id 1 ] node [ id 1 ] ]", "two nodes have the id 1"),
        ("a.gml", "graph [ node [ id 1 id 2 ] ]", "id twice"),
        ("a.gml", "graph [ node [ id 1 ] edge [ source 1 ] ]", "lacks its source or its target"),
        ("a.gml", "graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "2, which is the id of no node"),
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
        ("9 a\n1 b\n1 b\n", {9: "a", 1: "b"}),
        ("9 .5 .25\n1 1 0\n", {9: [0.5, 0.25], 1: [1, 0]}),
        ("who this that\n1 1 0\n", {1: [1, 0]}),
        ("node;p_0;p_1\n1;0,25;0,75\n", {1: [0.25, 0.75]}),
    ],
)
def test_tables_of_nodes(save, text, expected):
    graph = sbm.read_graph(save(rows("{} {}\n")))
    known = read_nodes(save(text, "nodes.txt"), graph, 2)
    assert dict(zip(known.ids.tolist(), known.values.tolist(), strict=True)) == expected


def test_a_skipped_row_is_named(save):
    with pytest.warns(UserWarning, match="line 1: .*York.* is taken as a title"):
        sbm.read_graph(save("New York c\na b\nb c\n"))


def test_a_node_with_two_labels_is_refused(save):
    with pytest.raises(InputError, match="line 3: node 1 is given both a and b"):
        read_nodes(save("1 a\n2 a\n1 b\n", "nodes.txt"), sbm.read_graph(save("1 2\n")))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_what_the_csv_module_writes_is_read_across_chunks(save, monkeypatch, quoting):
    monkeypatch.setattr(tables, "_CHUNK", 50)
    rng, text = random.Random(0), io.StringIO()
    names = [*range(20), 10**18, 10**19, *(f'é{n}, "the" {n}th' for n in range(20))]
    edges = [rng.sample(names, 2) for _ in range(400)]
    header, remarks = ["source", "target", "remark"], ["", "two\nlines", '"']
    lines = [header, *([*edge, rng.choice(remarks)] for edge in edges), header]
    csv.writer(text, quoting=quoting).writerows(lines)
    assert edges_of(sbm.read_graph(save(text.getvalue()))) == set(map(frozenset, edges))
    with pytest.raises(InputError, match=f"line {text.getvalue().count(chr(10)) + 1}: 4 cells"):
        sbm.read_graph(save(text.getvalue() + "a,b,c,d"))


def test_gml_is_read_as_networkx_reads_it(save, monkeypatch):
    monkeypatch.setattr(gml, "_TOKENS", 7)
    graph = networkx.relabel_nodes(networkx.gnp_random_graph(30, 0.1, seed=1), lambda n: f'"Ä" [{n}] #')
    networkx.set_node_attributes(graph, {n: {"id": 5, "node": {"id": -1.5}} for n in graph}, "graphics")
    text = 'Creator "me" # graph [\nother [ node [ id 99 ] ]\n' + "\n".join(networkx.generate_gml(graph))
    ours, theirs = sbm.read_graph(save(text, "a.gml")), networkx.parse_gml(text, label="id")
    assert ours.nodes.tolist() == list(theirs) and ours.names == list(graph)
    assert edges_of(ours) == set(map(frozenset, theirs.edges))


def test_what_is_written_is_read_by_the_csv_module(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "_CELLS", 4)
    names = np.array(["a,b", 'say "hi"', "=1+1", -7, "two\nlines"], object)
    output.write(tmp_path / "a.csv.gz", {"node": names, "p,%s": np.arange(5, dtype=np.float32) / 10})
    with gzip.open(tmp_path / "a.csv.gz", "rt", newline="") as file:
        assert list(zip(*csv.reader(file), strict=True)) == [
            ("node", "a,b", 'say "hi"', "'=1+1", "-7", "two\nlines"),
            ("p,%s", "0", "0.1", "0.2", "0.3", "0.4"),
        ]


@pytest.mark.parametrize("least", [0, -5])
def test_whole_numbers_are_written_as_python_spells_them(tmp_path, least):
    pairs = np.array([[least, 10], [2**63 - 1, 0], [909, 1000]])
    output.write(tmp_path / "a.txt", {"source": pairs[:, 0], "target": pairs[:, 1]})
    assert (tmp_path / "a.txt").read_text() == rows("{} {}\n", pairs)
