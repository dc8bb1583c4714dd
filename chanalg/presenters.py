"""The functions that show and write results, by format. Results call them without knowing where they live."""

import pkgutil
from collections.abc import Callable
from typing import Any

_addresses: dict[str, str] = {}


def provide(**addresses: str) -> None:
    """Name each format's function as "module:function". It is imported when it is first needed."""
    _addresses.update(addresses)


def presenter(format: str) -> Callable[..., Any]:
    return pkgutil.resolve_name(_addresses[format])
