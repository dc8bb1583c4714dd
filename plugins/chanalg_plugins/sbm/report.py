"""What `chanalg sbm detect` says of a detection, as JSON fields and as text."""

from collections.abc import Iterator
from typing import Any

from chanalg.api import ChanalgError
from chanalg_plugins.sbm.detection import Detection
from chanalg_plugins.sbm.labels import ById, locate

_MISFIT = "the model does not fit"


def findings(found: Detection, truth: ById | None) -> dict[str, Any]:
    graph, model = found.graph, found.model
    fields = {
        "kind": "communities",
        "q": found.q,
        "nodes": len(graph.nodes),
        "edges": graph.edge_count,
        "isolated": len(graph.nodes) - len(graph.linked),
        **graph.merged._asdict(),
        "zero_weights": graph.origin.zeros,
        "ignored": graph.ignored,
        "d": found.d,
        "lambda": found.lam,
        "family": model.family,
        "prior": model.prior.tolist(),
        "affinity": model.affinity.tolist(),
        "converged": found.converged,
        "sweeps": found.sweeps,
        "detectable": found.detectable,
        "evidence": found.evidence,
        "scores": found.scores,
        "misfit": found.misfit,
        "contradiction": found.contradiction,
        "expected_accuracy": found.expected_accuracy,
    }
    if truth is not None:
        places, labels = locate(truth, graph, "the truth")
        scored, strangers = int((places >= 0).sum()), int((places < 0).sum())
        fields |= {
            "accuracy": found.accuracy_at(places, labels, False),
            "scored": scored,
            "strangers": strangers,
        }
        fields["accuracy_with_strangers"] = found.accuracy_at(places, labels, True)
    return fields


def prediction(found: Detection) -> tuple[dict[str, Any], str]:
    """The tree's accuracy, as fields and in words. A failure here must not cost the user the labels."""
    caveat = found.prediction_caveat
    if found.misfit:
        return {"predicted_accuracy": None, "prediction_caveat": _MISFIT}, f"none: {_MISFIT}"
    try:
        number = found.predicted_accuracy
    except ChanalgError as error:
        return {"predicted_accuracy": None, "prediction_caveat": error.message}, f"none: {error.message}"
    text = f"{number}; only a guide, as {caveat}" if caveat else str(number)
    return {"predicted_accuracy": number.to_json(), "prediction_caveat": caveat}, text


def lines(fields: dict[str, Any], learned: bool, predicted: str) -> Iterator[tuple[str, str]]:
    yield "graph", "{nodes} nodes ({isolated} isolated), {edges} edges".format_map(fields)
    yield "merged", "loops {loops}, repeats {repeats}, reverse edges {reversed}".format_map(fields)
    zeros = [f"{fields['zero_weights']} pairs of weight 0"] if fields["zero_weights"] else []
    if fields["ignored"] or zeros:
        yield "ignored", ", ".join(fields["ignored"] + zeros)
    source = f"learned, {fields['family']}" if learned else "given"
    yield "model", "q = {q}, d = {d:.4g}, λ = {lambda:.4g}".format_map(fields) + f" ({source})"
    if fields["scores"]:
        near = sorted(sorted(fields["scores"], key=lambda q: abs(q - fields["q"]))[:3])
        scores = ", ".join(f"{fields['scores'][q]:.1f} for {q}" for q in near)
        yield "groups", f"{fields['q']}, chosen by the evidence less the model's price: {scores}"
    yield "BP", f"{'converged' if fields['converged'] else 'did not converge'} in {fields['sweeps']} sweeps"
    verdict = (
        "detected" if fields["detectable"] else "no detectable structure: chance could explain the edges"
    )
    yield "structure", f"{verdict} (evidence {round(fields['evidence'], 1) + 0.0} nats)"
    if fields["detectable"]:
        yield (
            "fit",
            f"poor: {fields['misfit']}" if fields["misfit"] else "no departure from the model was found",
        )
    if fields["contradiction"]:
        yield "known labels", f"they contradict the model: {fields['contradiction']}"
    if fields["expected_accuracy"] is None:
        yield "expected accuracy", f"none: {_MISFIT}, so its posteriors are too sure"
    else:
        yield "expected accuracy", f"{fields['expected_accuracy']:.4f} (mean posterior of the labels)"
    yield "predicted accuracy", predicted
    if "accuracy" in fields:
        yield "measured accuracy", "{accuracy:.4f} on {scored} nodes".format_map(fields)
    if fields.get("strangers"):
        text = "{accuracy_with_strangers:.4f} if the {strangers} that only the truth names count as isolated"
        yield "", text.format_map(fields)
