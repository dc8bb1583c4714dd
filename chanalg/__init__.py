"""An algebra of channels.

>>> import chanalg
>>> from chanalg import Potts, chi2
>>> chanalg.evaluate(chi2(Potts(0.5))).value == chanalg.evaluate("chi2(Potts(1/2))").value
True

Every name of the language, a plugin's too, can be imported from here.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from chanalg.common import presenters

if TYPE_CHECKING:
    from chanalg.declarations import *  # noqa: F403

presenters.provide(
    text="chanalg.views.text:render",
    digits="chanalg.views.digits:estimate",
    format="chanalg.views.digits:formatted",
    cell="chanalg.views.layout:cell",
    operation="chanalg.language.results:operate",
    html="chanalg.views.html:render",
    json="chanalg.views.json:render",
    latex="chanalg.storage.latex:render",
    export="chanalg.storage.exports:export",
    save="chanalg.storage.exports:save",
    plot="chanalg.plots:plot",
)

_HOMES = {
    "language.session": "evaluate Session Statement",
    "language.expressions": "Expression parse equivalent close",
    "common.settings": "Settings",
    "extension.registry": "register unregister",
    "sweeps": "sweep",
    "results": "Result Number Verdict Channel Limits Table",
    "common.errors": "ChanalgError InputError ArgumentError LimitError PluginError "
    "ComputeError NotConverged Unsupported",
}
_EXPORTS = {name: module for module, names in _HOMES.items() for name in names.split()}
_BUILT_IN = ("M", "log", "exp", "sqrt", "tanh", "pi", "prior")
_AS_IN_PYTHON = ("abs", "min", "max", "sum")  # `import *` must not hide Python's own


def _language() -> dict[str, str]:
    known = import_module("chanalg.extension.registry").registry()
    return {d.name: f"{d.usage}\n\n{d.help}" for d in map(known.lookup, known.definitions) if d}


def _offered() -> dict[str, Any]:
    """Python functions and classes that packages offer here, by the entry points `chanalg.exports`."""
    return {
        point.name: point
        for point in import_module("importlib.metadata").entry_points(group="chanalg.exports")
    }


def __getattr__(name: str) -> Any:
    if name in _EXPORTS:
        return globals().setdefault(name, getattr(import_module(f"chanalg.{_EXPORTS[name]}"), name))
    if name == "__version__":
        return import_module("importlib.metadata").version("chanalg")
    if name == "__all__":
        return __dir__()
    # `from chanalg import graph` asks here first, and must not load the plugins.
    if not (name.startswith("_") or import_module("importlib.util").find_spec(f"chanalg.{name}")):
        helps = dict.fromkeys((*_BUILT_IN, *_AS_IN_PYTHON)) | _language()
        if name in helps:
            return import_module("chanalg.language.expressions").named(name, helps[name])
        if point := _offered().get(name):
            return point.load()
    raise AttributeError(f"module 'chanalg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*_EXPORTS, *_BUILT_IN, *_language(), *_offered()})


def load_ipython_extension(shell: object) -> None:
    """Install the %%chanalg magic: `%load_ext chanalg`."""
    shell.register_magics(import_module("chanalg.cli.notebook").ChanalgMagics)  # type: ignore[attr-defined]
