"""The saved channel: one JSON object, which docs/your-channels.md describes.

It holds the graph, so loading loses nothing, and results computed from it get errors of their own.
"""

from __future__ import annotations

import contextlib
import importlib.metadata
import io
import json
import os
import zipfile
import zlib
from typing import Any

import attrs

from chanalg.common.errors import ChanalgError, ComputeError, InputError, PluginError
from chanalg.graph.node import Node
from chanalg.graph.printing import spell
from chanalg.graph.variants import Variants
from chanalg.results import Channel
from chanalg.storage import graphs
from chanalg.views.json import encode

FORMAT, VERSION = "chanalg channel", 3
ARCHIVE_MEMBER = "channel.json"  # where a .npz export keeps the saved channel
_HEAD = 4096  # bytes that tell another kind of file, which may be huge, before the rest is read
_HINT = "load opens what --save wrote; for a CSV matrix use Matrix"


def dumps(channel: Channel, with_distribution: bool = True) -> str:
    record: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"chanalg {importlib.metadata.version('chanalg')}",
        "q": channel.q,
        "expression": spell(channel.node),
        "settings": channel.settings and encode(attrs.asdict(channel.settings)),
        "measures": {name: number.to_json() for name, number in channel.measures.items()},
        "graph": graphs.encode(channel.node),
        "distribution": None,
    }
    if variants := channel.variants:
        ends = [[graphs.encode(end) for end in ends] for ends in variants.ends]
        record["variants"] = {"method": variants.method, "graphs": ends}
    if with_distribution:
        with contextlib.suppress(ComputeError):  # the graph is the channel, even if no engine can list it
            atoms, method, exact = channel.distribution
            record["distribution"] = {"method": method, "exact": exact, **graphs.encode_atoms(atoms.floats())}
    fields = (
        f"{json.dumps(k)}: {json.dumps(v, ensure_ascii=False, allow_nan=False)}" for k, v in record.items()
    )
    return "{" + ",\n ".join(fields) + "}\n"


def read(path: str) -> Node:
    record = _record(path)
    version = record.get("version")
    if isinstance(version, int) and version > VERSION:
        message = f"{path} is in version {version} of the format, and this chanalg reads up to {VERSION}"
        raise InputError(message, hint="upgrade chanalg")
    try:
        return _channel(record)
    except PluginError as missing:
        raise InputError(f"cannot load {path}: {missing.message}", hint=missing.hint) from None
    except ChanalgError as error:
        raise InputError(f"{path} is damaged: {error.message}") from None
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks the entry {error}") from None
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def _channel(record: dict[str, Any]) -> Node:
    centre = graphs.decode(record["graph"])
    if "variants" not in record:
        return centre
    ends = tuple(tuple(map(graphs.decode, ends)) for ends in record["variants"]["graphs"])
    if not all(pair and all(end.q == centre.q for end in pair) for pair in ends):
        raise ValueError("its variants do not fit its graph")
    return Variants(centre, ends, str(record["variants"]["method"]))


def _record(path: str) -> dict[str, Any]:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            content = file.read(_HEAD)
            content += file.read() if content.startswith(b"PK") or b"{" in content else b""
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path[:300]}: {getattr(error, 'strerror', error)}") from None
    try:
        if content.startswith(b"PK"):
            content = zipfile.ZipFile(io.BytesIO(content)).read(ARCHIVE_MEMBER)
        record = json.loads(content)
    except (ValueError, KeyError, RecursionError, zipfile.BadZipFile, zlib.error) as error:
        begun = (
            f'{{"format": "{FORMAT}"'.encode().startswith(content[:20]) or FORMAT.encode() in content[:200]
        )
        if begun or isinstance(error, zipfile.BadZipFile | zlib.error):
            raise InputError(f"{path} is cut short or damaged", hint="save the channel again") from None
        record = None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved channel", hint=_HINT)
    return record
