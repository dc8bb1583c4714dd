"""The functions that show and write results, by format. Results call them without knowing where they live."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

_addresses: dict[str, str] = {}


def provide(**addresses: str) -> None:
    """Name each format's function as "module:function". It is imported when it is first needed."""
    _addresses.update(addresses)


def presenter(format: str) -> Callable[..., Any]:
    module, _, function = _addresses[format].partition(":")
    return getattr(import_module(module), function)
