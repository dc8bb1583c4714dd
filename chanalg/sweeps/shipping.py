"""An object's state as bytes for workers, with the plugins that the caller registered without a package."""

import functools
import pickle
from typing import Any

import cloudpickle

from chanalg.common.errors import InputError
from chanalg.extension.registry import register, registry, unregister


def pack(state: dict[str, Any]) -> bytes:
    try:
        return cloudpickle.dumps((registry().unpackaged(), state))
    except (pickle.PicklingError, TypeError) as error:
        message = f"this sweep cannot be sent to workers: {error}"
        raise InputError(message, hint="run it with jobs=1") from None


@functools.lru_cache(maxsize=1)
def unpack(kind: type[object], packed: bytes) -> Any:
    """The same object for every batch, so that a worker's points share results."""
    plugins, state = pickle.loads(packed)
    unregister(*registry().unpackaged())  # an earlier sweep's definitions might hide built-in ones
    register(*plugins)
    item = object.__new__(kind)
    vars(item).update(state)
    return item
