"""An object's state as bytes for workers, with the plugins that the caller registered without a package."""

import functools
import io
import pickle
from typing import Any

import cloudpickle

from chanalg.errors import InputError
from chanalg.graph.node import Node
from chanalg.language.computed import ORIGINS
from chanalg.memo import Memo
from chanalg.registry import registry
from chanalg.results import Channel

_UNPACKAGED, _SHIPPED = "this program", "a sweep"


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        match item:
            case Node():  # a variable's set of free variables holds itself, so it is built afresh
                return Node, (item.op, item.kind, item.q, item.args, item.data, item.span)
            case Memo():
                return Memo, ()
            case Channel():
                fields = item.node, item.measures, item.atoms, item.find_distribution, item.settings
                return _channel, (fields, ORIGINS.get(item))
        return super().reducer_override(item)


def _channel(fields: Any, origin: Any) -> Channel:
    channel = Channel(*fields)
    if origin:
        ORIGINS[channel] = origin
    return channel


def pack(state: dict[str, Any]) -> bytes:
    known = registry()
    plugins = [known.definitions[name] for name, origin in known.origins.items() if origin == _UNPACKAGED]
    packed = io.BytesIO()
    try:
        _Pickler(packed).dump((plugins, state))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"this sweep cannot be sent to workers: {error}", hint="run it with jobs=1"
        ) from None
    return packed.getvalue()


@functools.lru_cache(maxsize=1)
def unpack(kind: type[object], packed: bytes) -> Any:
    """The same object for every batch, so that a worker's points share results."""
    plugins, state = pickle.loads(packed)
    known = registry()
    for plugin in plugins:
        if known.origins.setdefault(plugin.name, _SHIPPED) == _SHIPPED:
            known.definitions[plugin.name] = plugin
    item = object.__new__(kind)
    vars(item).update(state)
    return item
