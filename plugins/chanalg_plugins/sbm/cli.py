"""`chanalg sbm generate` and `chanalg sbm detect`."""

import json
import os
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from chanalg.api import InputError, Settings, progress
from chanalg_plugins.sbm.formats import FORMATS, SUFFIXES
from chanalg_plugins.sbm.output import write
from chanalg_plugins.tables.text import expand, suffix


class _File(click.Path):
    """A shell leaves the ~ of --truth=~/t.txt as it is."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(expand(value), param, ctx)


_FILE = _File(dir_okay=False, path_type=Path)


def _number(text: str) -> float:
    try:
        return float(Fraction(text) if "/" in text else text)
    except (ValueError, ArithmeticError):
        raise ValueError(f"{text!r} is not a decimal or a fraction") from None


def _model_options(command: Callable) -> Callable:
    number: dict[str, Any] = {"type": _number, "metavar": "NUMBER"}
    options = [
        click.option("-d", **number, help="The mean degree."),
        click.option("--lambda", "lam", **number, help="λ, from -1/(q-1) to 1."),
        click.option("-a", **number, help="In place of -d and --lambda: a/n joins a pair in one group,"),
        click.option("-b", **number, help="and b/n any other pair."),
        click.option("--seed", type=int, default=0, help="Changes the random choices."),
        click.option(
            "--memory", type=float, default=Settings().memory, metavar="GIB", help="The memory cap."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Before any work is done or any file is lost."""
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"{path} is named twice, and would be overwritten")
        folder = [path.resolve().parent] if path.is_file() or not path.exists() else []  # for the draft
        if not all(os.access(needed, os.W_OK) for needed in folder + [path] * path.exists()):
            raise InputError(f"{path} cannot be written: its folder is missing, or permission is")
        taken.append(path.resolve())


@click.group()
def sbm() -> None:
    """Community detection in the stochastic block model."""


@sbm.command()
@click.option("-n", type=int, required=True, help="The number of nodes.")
@click.option("-q", type=int, required=True, help="The number of groups.")
@_model_options
@click.option("-o", "--output", type=_FILE, required=True, help="Write the edges here.")
@click.option("--labels", type=_FILE, help="Write each node's true label here.")
@click.option(
    "--survey", metavar="EXPR", help="A channel through which each label is seen, such as EC(0.95)."
)
@click.option("--side", type=_FILE, help="Write what the survey shows here.")
def generate(output: Path, labels: Path | None, side: Path | None, **model: Any) -> None:
    """Draw a block model."""
    from chanalg_plugins.sbm import generator

    if (side is None) != (model["survey"] is None):
        raise InputError("--survey and --side go together: a channel, and the file for what it shows")
    if suffix(output) in SUFFIXES:
        raise InputError(f"{output}: the edges are written as a list", hint="name it .txt, .csv or .tsv")
    _check_outputs([output, labels, side], [])
    progress.report("drawing the graph")
    sample = generator.generate(**model)
    write(output, {"source": sample.edges[:, 0], "target": sample.edges[:, 1]})
    nodes = np.arange(len(sample.labels))
    if labels:
        write(labels, {"node": nodes, "label": sample.labels})
    if side and sample.side is not None:
        known = sample.side.max(axis=1) == 1
        if (known | (np.ptp(sample.side, axis=1) == 0)).all() and known.any():
            write(side, {"node": nodes[known], "label": sample.labels[known]})
        else:
            write(side, {"node": nodes} | {f"p_{group}": p for group, p in enumerate(sample.side.T)})
    print(f"{len(sample.labels)} nodes, {len(sample.edges)} edges")


@sbm.command()
@click.argument("edges", type=_FILE)
@click.option("-q", type=int, help="The number of groups. Without it, that is chosen.")
@_model_options
@click.option("--columns", metavar="A,B[,W]", help="The ends of an edge, and its weight, by number or name.")
@click.option("--header/--no-header", default=None, help="Whether the graph's first row is a header.")
@click.option(
    "--format", type=click.Choice(FORMATS), help="The graph's format, if the file does not show it."
)
@click.option("--side", type=_FILE, help="Known labels (node label), or q likelihoods for each node.")
@click.option("--start", type=_FILE, help="Labels (node label) to refine, in place of the spectral start.")
@click.option(
    "--truth", type=_FILE, help="True labels, or an attribute of the nodes, to measure the accuracy."
)
@click.option("--side-columns", metavar="NODE,…", help="The columns of --side: a node, then its values.")
@click.option("--start-columns", metavar="NODE,LABEL", help="The columns of --start.")
@click.option("--truth-columns", metavar="NODE,LABEL", help="The columns of --truth.")
@click.option("--match", type=click.Choice(["id", "label"]), help="What those three files call a node by.")
@click.option("-o", "--output", type=_FILE, help="Write each node's label and posterior here, as CSV.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as one JSON object.")
def detect(
    edges: Path,
    columns: str | None,
    header: bool | None,
    format: str | None,
    side: Path | None,
    start: Path | None,
    truth: Path | None,
    side_columns: str | None,
    start_columns: str | None,
    truth_columns: str | None,
    match: str | None,
    output: Path | None,
    as_json: bool,
    **model: Any,
) -> None:
    """Find the communities of a graph.

    EDGES is an edge list, an adjacency table or list, or a GML, GraphML, GEXF, Pajek or Matrix Market file,
    and may be gzipped.
    Without --lambda, or -a and -b, the model is learned from the graph.
    """
    from chanalg_plugins.sbm import detection, files, labels, matching, nodes, parameters, report

    _check_outputs([output], [edges, side, start, truth])
    if model["q"] is not None:  # so that a slip costs no reading
        parameters.degree_and_strength(*(model[name] for name in ("q", "d", "lam", "a", "b")))
    progress.report("reading the graph")
    graph = files.read_graph(edges, columns=columns, header=header, format=format, memory=model["memory"])
    read = partial(nodes.read_nodes, graph=graph, match=match)
    true_labels = known = initial = None
    if truth:
        true_labels = read(truth, columns=truth_columns, option="--truth")
        labels.locate(true_labels, graph, "the truth")  # so that a mismatch costs no run
    if side:
        known = read(side, q=model["q"] or nodes.ANY_Q, columns=side_columns, option="--side")
        labels.locate(known, graph, "the side information")
        known = matching.without_strays(side, known, graph)
    if start:
        initial = read(start, columns=start_columns, option="--start")
    found = detection.detect(graph, side=known, start=initial, **model)
    if output:
        progress.report("writing the labels")
        table = {"node": found.nodes, "label": found.labels}
        table |= {f"p_{group}": p for group, p in zip(found.groups, found.posteriors.T, strict=True)}
        if found.graph.names:
            table["name"] = np.array(found.graph.names, object)
        write(output, table, separator=",")
    progress.report("predicting the accuracy")
    prediction, predicted = report.prediction(found)
    fields = report.findings(found, true_labels) | prediction
    if as_json:
        print(json.dumps(fields))
    else:
        for name, text in report.lines(fields, model["lam"] is None and model["a"] is None, predicted):
            print(f"{name:20}{text}")
