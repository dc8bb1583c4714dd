"""GraphML and GEXF files, through networkx."""

import collections
import io
import warnings
from pathlib import Path
from xml.etree import ElementTree

import attrs
import networkx

from chanalg.api import InputError
from chanalg_plugins.sbm.graph import Graph, from_networkx, id_array
from chanalg_plugins.sbm.ids import parse_id


def read_markup(path: Path, content: bytes) -> Graph:
    """The root element says which of the two it is."""
    content = content.lstrip(b" \t\r\n")
    try:
        root = ElementTree.fromstring(content)
        elements = collections.Counter(element.tag.rpartition("}")[2] for element in root.iter())
        with warnings.catch_warnings(action="ignore"):  # about ports and the types of attributes
            if elements["gexf"]:
                source = networkx.read_gexf(io.BytesIO(content))
            else:
                source = networkx.read_graphml(io.BytesIO(content), force_multigraph=True)
    except (
        ElementTree.ParseError,
        networkx.NetworkXError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    ) as error:
        raise InputError(f"{path} cannot be read as GraphML or GEXF: {error}") from None
    # networkx makes up a node for an edge to an unknown id, and skips a second graph or a repeated id.
    for kind, found in ("node", len(source)), ("edge", source.number_of_edges()):
        if found < elements[kind] or (kind == "node" and found > elements[kind]):
            hint = "it must hold one graph, with distinct ids and a node for each end of an edge"
            raise InputError(f"{path} lists {elements[kind]} {kind}s, but its graph has {found}", hint=hint)

    nodes = id_array([parse_id(str(node).strip()) for node in source])
    if len(set(nodes.tolist())) < len(nodes):
        raise InputError(f"{path} spells one id in two ways, such as 7 and 7.0")
    defaults = source.graph.get("node_default", {})
    data = [defaults | values for _, values in source.nodes(data=True)]
    keys = dict.fromkeys(key for values in data for key in values)
    attributes = {key: [str(values.get(key, "")).strip() for values in data] for key in keys}
    return attrs.evolve(from_networkx(source), nodes=nodes).with_attributes(attributes)
