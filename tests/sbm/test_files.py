import csv
import gzip
import io
import random

import networkx
import numpy as np
import pytest
from chanalg_plugins import sbm
from chanalg_plugins.sbm import gml, output
from chanalg_plugins.sbm.nodes import read_nodes
from chanalg_plugins.tables import splitting

from chanalg.common.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*(only columns|taken as a title)")
NUMBERS, NAMES = (
    [(1, 2), (2, 3), (3, 1), (3, 4)],
    [("Änne", "Bo"), ("Bo", "Cy"), ("Cy", "Änne"), ("Cy", "Di")],
)
GML = "graph [ directed 1\n" + "".join(f'node [ id {i} label "x" ]\n' for i in range(1, 5))


def rows(pattern, edges=NUMBERS):
    return "".join(pattern.format(*edge) for edge in edges)


@pytest.fixture(params=["csv", "arrow"])
def save(tmp_path, monkeypatch, request):
    """Every file is read twice: as a small one, and as if it were large."""
    if request.param == "arrow":
        monkeypatch.setattr(splitting, "LARGE", 0)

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
@pytest.mark.filterwarnings("ignore:.*taken as different")
def test_ids_are_kept_as_written(save, edges):
    assert edges_of(sbm.read_graph(save(rows("{},{}\n", edges)))) == set(map(frozenset, edges))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "source,target\n", "no edges"),
        ("a.csv", "1,2\n2,3\n3\n", "line 3: an edge needs two nodes"),
        ("a.txt", "a b\nb c\nNew York c\n", "line 3: 3 cells"),
        ("a.csv", 'a,b\nb,"c\nc,d\n', "quotation mark"),
        ("a.csv", "0,1,2,3,4,5\n" * 9, "6 columns"),
        ("a.csv", "0,1,1\n1,0,0\n1,0,0\n0,0,1\n", "not a square matrix"),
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
        sbm.read_graph(save("New York streets\na b\nb c\n"))


def test_a_node_with_two_labels_is_refused(save):
    with pytest.raises(InputError, match="line 3: node 1 is given both a and b"):
        read_nodes(save("1 a\n2 a\n1 b\n", "nodes.txt"), sbm.read_graph(save("1 2\n")))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_what_the_csv_module_writes_is_read(save, quoting):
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


# Two cliques of five, joined by one edge.
CLIQUES = [(u, v) for u in range(1, 11) for v in range(u + 1, 11) if (u > 5) == (v > 5) or (u, v) == (5, 6)]
PLAIN = rows("{} {}\n", CLIQUES)
GROUPS = {node: int(node > 5) for node in range(1, 11)}
TENS = range(1, 11)


def numbered(pattern, start=1):
    return "".join(pattern.format(n, *edge) for n, edge in enumerate(CLIQUES, start))


def square(pattern="{1}\n", separator=",", order=TENS):
    def entries(u):
        return separator.join(str(int((u, v) in CLIQUES or (v, u) in CLIQUES)) for v in order)

    return "".join(pattern.format(u, entries(u)) for u in TENS)


def pairs(pattern):
    return "".join(pattern.format(u, v, int((u, v) in CLIQUES)) for u in TENS for v in TENS if u < v)


@pytest.mark.filterwarnings("ignore:.*is taken as")
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('"","V1","V2"\n' + numbered('"{}",{},{}\n'), {}),  # R's write.csv
        ('"from" "to"\n' + numbered('"{}" {} {}\n', 40), {}),  # write.table, after subsetting
        ("a\tb\n" + numbered("{}\t{}\t{}\n"), {}),
        (",0,1\n" + numbered("{},{},{}\n", 0), {}),  # pandas
        (",Unnamed: 0,a,b\n" + numbered("{0},{0},{1},{2}\n", 0), {}),
        ("id,a,b\n" + numbered("{},{},{}\n"), {}),
        (rows("{} {} 2\n", CLIQUES[:15]) + rows("{} {}\n", CLIQUES[15:]), {}),
        ("time,a,b\n" + numbered("{}0,{},{}\n"), {}),
        ("# t source target\n" + numbered("{}0 {} {}\n"), {}),
        (numbered("{}0 {} {}\n"), {"columns": "2,3"}),
        ("x,y,z\n" + numbered("{}0,{},{}\n"), {"columns": "z,Y"}),
        (numbered("{1} {2} {0}\n", 0), {}),  # a time of 0 is no weight
        ("source,target,weight\n" + pairs("{},{},{}\n"), {}),
        (pairs("{} {} {{'weight': {}}}\n"), {}),
        (pairs("{} {} {}\n"), {"columns": "1,2,3"}),
        ("10 21\n" + PLAIN, {}),
        ("10 10 21\n" + PLAIN, {}),
        ("10 21\n" + rows("{} {} 0.5\n", CLIQUES), {}),
        ("0,1\n" + rows("{},{}\n", CLIQUES), {"header": True}),
        ("source,target,weight\n-,-,kg\n" + rows("{},{},1\n", CLIQUES), {}),
        (rows("{}\t{};\n", CLIQUES), {}),
        (rows("{} {} 0,5\n", CLIQUES), {}),
        (rows("{} {}\t0.5\n", CLIQUES), {}),
        (rows("{} {}  # met\n#1 9\n", CLIQUES), {}),
        ("source,target,tags\n" + rows("{},{},a;b\n", CLIQUES), {}),
        ("source,target,note\n" + rows('{},{},"one\n#two\n\n# three"\n', CLIQUES), {}),
        (square(), {}),
        (square(separator=" ").replace("1", "2.5"), {}),
        (",10,9,8,7,6,5,4,3,2,1\n" + square("{},{}\n", order=TENS[::-1]), {}),
        ('""' + "".join(f',"V{n}"' for n in TENS) + "\n" + square('"{}",{}\n'), {}),
        (
            "".join(f"{u}: " + " ".join(str(b) for a, b in CLIQUES if a == u) + "\n" for u in TENS),
            {"format": "adjlist"},
        ),
        ("*Vertices 10\n*Edges\n" + PLAIN, {}),  # igraph
        (
            '*Vertices 10\n1 "a b"\n2 "a b"\n*Arcs\n*Edgeslist\n1 2 3 4 5\n*Edges\n'
            + rows("{} {} 2\n", CLIQUES[4:]),
            {},
        ),
        ("*Vertices 10\n*Matrix\n" + square(separator=" "), {}),
        (
            "graph ["
            + rows("node [ id +{} ]", zip(TENS))
            + rows("edge [ source 0{} target {} ]", CLIQUES)
            + "]",
            {},
        ),
    ],
)
def test_what_other_programs_write_is_the_same_graph(save, text, options):
    graph = sbm.read_graph(save(text), **options)
    assert edges_of(graph) == set(map(frozenset, CLIQUES))
    assert sorted(graph.nodes.tolist()) == list(TENS)


@pytest.mark.parametrize("kind", ["edgelist", "adjlist", "graphml", "gexf", "pajek", "gml"])
def test_what_networkx_writes(tmp_path, kind):
    club = networkx.relabel_nodes(networkx.karate_club_graph(), lambda node: f"m{node}")
    getattr(networkx, f"write_{kind}")(club, tmp_path / "club.txt")
    graph = sbm.read_graph(tmp_path / "club.txt")
    name = dict(zip(graph.nodes.tolist(), graph.names or graph.nodes, strict=True))
    assert {frozenset(map(name.get, edge)) for edge in edges_of(graph)} == set(map(frozenset, club.edges))
    assert graph.ignored == ([] if kind == "adjlist" else ["weights"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (numbered("{}0 {} {}\n"), "--columns 2,3"),
        (rows("20 {} {}\n", CLIQUES) + rows("40 {} {}\n", CLIQUES), "--columns 2,3"),
        (rows("{} likes {}\n", CLIQUES), "--columns 1,3"),
        (rows("0.5 {} {}\n", CLIQUES), "--columns 2,3"),
        (pairs("{} {} {}\n"), "--columns 1,2,3"),
        ("0,1\n" + rows("{},{}\n", CLIQUES), "--no-header"),
        ("ann,bo\ncy,di\ned,flo\ngus,hal\nhal,ivy\n", "--no-header"),
        ("1 2 3 4\n2 3 4\n3 4\n4 5 6 7\n", "--format adjlist"),
        (",2\n" + rows("{},{}\n", CLIQUES), "broken edge"),
        ("New York c\na b\nb c\n", "a title or an edge"),
        ("source,target\nname,name\n" + rows("{},{}\n", NAMES), "a second header"),
        (rows("{} {}\n", NAMES) + "4 rows\n", "a total"),
        (PLAIN + "3 NA\n", "line 22: an edge needs two nodes"),
        (PLAIN + "3 1O\n", "line 22: '1O' is a node"),
        (PLAIN + "Total 21\n", "line 22: .* a total"),
        (PLAIN + "3 7;\n", "line 22: '7;' and 7"),
        (rows("({}, {})\n", CLIQUES), "punctuation"),
        ("a b\nb c\n#tag b\nc a\n", "a comment or an edge"),
        ('a,b,"\nb,c,d\nc,d,"e"\n', "line 1: a quotation mark"),
        (",x,y,z\na,0,1,1\nb,1,0,0\nc,1,1,0\n", "name different nodes"),
        ('{"nodes": [1, 2]}', "JSON"),
        (
            '<graphml><graph><node id="a"/><edge source="a" target="b"/></graph></graphml>',
            "lists 1 nodes",
        ),
        ("*Vertices 2\n*Edges\n1 3\n", "line 3: '3' is not"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_remedy(save, text, cause):
    with pytest.raises(InputError, match=cause):
        sbm.read_graph(save(text))


def test_a_first_edge_that_touches_no_other_is_kept_if_it_has_a_weight(save):
    assert sbm.read_graph(save("Xi Yu 2.5\n" + rows("{} {} 1.5\n", NAMES))).edge_count == 5


def test_a_large_table_is_split_as_a_small_one(tmp_path):
    pairs = np.random.default_rng(0).integers(0, 20_000, (40_000, 2))
    text = ",source,target\n" + "".join(f"{n},{u},{v}\n" for n, (u, v) in enumerate(pairs))
    assert len(text) > splitting.LARGE
    (tmp_path / "a.csv").write_text(text)
    assert edges_of(sbm.read_graph(tmp_path / "a.csv")) == {
        frozenset(p) for p in pairs.tolist() if p[0] != p[1]
    }
    (tmp_path / "a.csv").write_text(text + "\n# a remark\n7,,1\n")
    with pytest.raises(InputError, match="line 40004: an edge needs two nodes"):
        sbm.read_graph(tmp_path / "a.csv")


def test_a_hashtag_is_a_name_and_a_disabled_row_is_a_comment(save):
    edges = [("#a", "bo"), ("bo", "#a2"), ("#a2", "cy"), ("cy", "bo")]
    assert edges_of(sbm.read_graph(save("# one\n#two more words\n" + rows("{} {}\n", edges)))) == set(
        map(frozenset, edges)
    )
    with pytest.warns(UserWarning, match="line 5: .* is taken as a comment"):
        assert sbm.read_graph(save(rows("{} {}\n", NAMES) + "#Bo Di\n")).edge_count == 4


def test_the_sides_of_a_two_mode_network_are_kept_apart(save):
    with pytest.warns(UserWarning, match="two kinds of node"):
        graph = sbm.read_graph(save("% bip unweighted\n1 1\n1 2\n2 2\n"))
    assert edges_of(graph) == set(map(frozenset, [(1, "right:1"), (1, "right:2"), (2, "right:2")]))


def test_gml_replaces_only_whole_entities(save):
    text = (
        'graph [ node [ id 1 label "a?b&copy=1&amp;&#228;&ouml;" ] node [ id 2 ] edge [ source 1 target 2 ] ]'
    )
    assert sbm.read_graph(save(text, "a.gml")).names == ["a?b&copy=1&äö", ""]


def labels_in(path, graph, **options):
    known = read_nodes(path, graph, **options)
    return dict(zip(known.ids.tolist(), known.values.tolist(), strict=True))


def gml_with(label):
    nodes = "".join(f'node [ id {n} label "{label(n)}" side {GROUPS[n]} ]\n' for n in TENS)
    return "graph [\n" + nodes + rows("edge [ source {} target {} ]\n", CLIQUES) + "]"


@pytest.mark.filterwarnings("ignore:.*(is taken as|counts from 0)")
@pytest.mark.parametrize(
    ("graph", "text", "options"),
    [
        (PLAIN, ",0\n" + rows("{},{}\n", GROUPS.items()), {}),  # a Series
        (PLAIN, ",0,1\n" + "".join(f"{n - 1},{n},{GROUPS[n]}\n" for n in TENS), {"q": 2}),
        (PLAIN, '"x"\n' + rows('"{}" {}\n', GROUPS.items()), {}),
        (PLAIN, "0,1\n" + rows("{},{}\n", GROUPS.items()), {}),
        (PLAIN, rows("{},{}\n", GROUPS.items()) + "Total,5\n", {}),
        (PLAIN, rows("{1}\n", GROUPS.items()), {}),
        (PLAIN, "0\n" + rows("{1}\n", GROUPS.items()), {}),
        (PLAIN, "party\n" + rows("{1}\n", GROUPS.items()), {}),
        (PLAIN, rows("{} {} 0.9\n", GROUPS.items()), {"q": 2, "columns": "1,2"}),
        (square(), "".join(f"{n - 1} {GROUPS[n]}\n" for n in TENS), {}),
        (gml_with(lambda n: f"n{n}"), rows("n{} {}\n", GROUPS.items()), {}),
        (gml_with(lambda n: n + 1), "".join(f"{n + 1} {GROUPS[n]}\n" for n in TENS), {}),
        (gml_with(lambda n: 11 - n), rows("{} {}\n", GROUPS.items()), {"match": "id"}),
        (gml_with(lambda n: 11 - n), "".join(f"{11 - n} {GROUPS[n]}\n" for n in TENS), {"match": "label"}),
    ],
)
def test_labels_reach_the_nodes_that_they_mean(save, graph, text, options):
    assert labels_in(save(text, "labels.csv"), sbm.read_graph(save(graph)), **options) == GROUPS


def test_labels_may_be_an_attribute_or_a_column_of_words(save):
    graph = sbm.read_graph(save(gml_with(str)))
    assert labels_in("side", graph) == GROUPS
    assert labels_in(save("Mr. Hi\n" * 5 + "Officer\n" * 5, "t"), graph)[5] == "Mr. Hi"
    with pytest.raises(InputError, match="its nodes have label, side"):
        read_nodes("club", graph)


def test_minus_one_is_unknown(save):
    known = labels_in(save("1 0\n2 -1\n3 -1.0\n4 1\n", "t"), sbm.read_graph(save(PLAIN)))
    assert known == {1: 0, 2: None, 3: None, 4: 1}


@pytest.mark.parametrize(
    ("graph", "text", "cause"),
    [
        (PLAIN, "1,0,0.9\n2,0,0.8\n9,1,0.9\n", "--side-columns 1,2 for labels"),
        (PLAIN, "1,0,1\n2,0,1\n9,1,1\n", "a label and its score"),
        (PLAIN, "1,0,90\n2,0,80\n9,1,90\n", "a label and its score"),
        (PLAIN, "".join(f"{n - 1} {GROUPS[n]}\n" for n in TENS), "count the nodes from 0"),
        (PLAIN, "1 -1\n9 1\n", "-1 could be a group"),
        (PLAIN, "0\n1\n" * 4, "8 labels in one column"),
        (PLAIN, "1 a\n20 a\n30 b\n", "only 1 of the 3"),
        (rows("{} {}\n", NAMES), "a\nb\na\nb\n", "no order"),
        (rows("{} {}\n", NAMES), "Bo a\nCy a\nDI b\n", "'DI', where the graph has 'Di'"),
        (gml_with(lambda n: 11 - n), "1 a\n2 b\n", "--match id or --match label"),
        (gml_with(lambda n: "ab"[n % 2]), "a 0\nb 1\n", "several nodes"),
    ],
)
def test_labels_that_could_mean_other_nodes_are_refused(save, graph, text, cause):
    graph = sbm.read_graph(save(graph))
    with pytest.raises(InputError, match=cause):
        sbm.detect(graph, 2, side=read_nodes(save(text, "side.csv"), graph, 2, option="--side"))
