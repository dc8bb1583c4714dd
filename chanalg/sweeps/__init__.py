"""An expression at every point of a grid, in parallel, with nothing lost to an interruption."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from attrs import fields_dict

from chanalg.common.errors import InputError
from chanalg.common.settings import Settings
from chanalg.language.expressions import Expression, named, tree_of
from chanalg.results import Table
from chanalg.sweeps.placement import Placement
from chanalg.sweeps.plan import Plan
from chanalg.sweeps.pools import RESUME
from chanalg.sweeps.record import ELSEWHERE
from chanalg.sweeps.schedule import complete
from chanalg.sweeps.store import Store

_AFRESH = "The changelog lists the numbers that were wrong; to compute every row afresh, name another output"

Source = str | Expression | Callable[..., Expression]


def sweep(
    source: Source | Sequence[Source] | Mapping[str, Source],
    /,
    over: Mapping[str, str | Iterable[float]],
    *,
    output: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    q: int | None = None,
    **options: Any,
) -> Table:
    """A table of one or several expressions at every combination of the values in `over`.

    A source is text, an expression, or a function that builds one from the parameters, in their order.
    "NAME = …" names its column, and so does its key in a dictionary.
    Values are a list, or text such as "0:1:11". With `output`, a .csv or .jsonl file, rows are written as
    they finish, and the same call later finishes the rest. A .tex output is a table for a paper. The work
    runs in `jobs` local processes (by default one for each core), on a dask `scheduler`, or on any
    `executor`. Other keywords are `evaluate`'s.

    >>> [float(value) for value in sweep("chi2(Potts(lam))", {"lam": "0:1:3"}, jobs=1)["value"]]
    [0.0, 0.5, 2.0]
    """

    def read(one: Source) -> str | Expression:
        if isinstance(one, str | Expression):
            return one
        return one(*map(named, over)) if callable(one) else Expression(tree_of(one))

    sources: Any
    if isinstance(source, Mapping):
        sources = {name: read(one) for name, one in source.items()}
    elif isinstance(source, Iterable) and not isinstance(source, str | Expression):
        sources = list(map(read, source))
    else:
        sources = [read(source)]
    chosen = [name for name in fields_dict(Settings) if name in options and name != "prior"]  # that is bound
    settings = Settings(**{name: options.pop(name) for name in chosen})
    plan = Plan(sources, over, list(options.items()), settings, q)
    with run(plan, output, Placement(jobs, scheduler, executor)) as store:
        table = plan.table(store)
        if output and is_typeset(output):
            table.export(output)
    return table


def is_typeset(output: str | os.PathLike[str]) -> bool:
    return Path(output).suffix.lower() == ".tex"


@contextmanager
def run(plan: Plan, output: str | os.PathLike[str] | None, placement: Placement) -> Iterator[Store]:
    """Compute the rows that the output lacks, and give it open for reading.

    LaTeX cannot be read back, so its rows are kept beside it until the caller has written it.
    """
    with TemporaryDirectory() if output is None else nullcontext("") as folder:
        path = Path(os.path.expanduser(output or Path(folder, "rows.jsonl")))
        if is_interim := is_typeset(path):
            path = path.with_name(f"{path.name}.jsonl")
        try:
            with Store(path, plan.grid, plan.columns, plan.identity) as store:
                if not plan.identity.has_same_inputs(store.record.fields, store.rows()):
                    message = f"{path} holds a different sweep, with another input channel"
                    raise InputError(message, hint=ELSEWHERE)
                for note in store.inherited():
                    warnings.warn(f"in {path}, {note}, and are kept as they are. {_AFRESH}", stacklevel=4)
                if missing := plan.grid.size - store.finished():
                    store.prepare()
                    complete(plan.task, plan.grid, store, placement.open(missing))
                store.sort()
                yield store
            for interim in (path, store.record.path) if is_interim else ():
                interim.unlink()
        except OSError as error:
            if isinstance(error, ConnectionError) or not error.strerror:  # these do not come from a file
                raise
            hint = RESUME if output and path.exists() else None
            raise InputError(f"cannot write {path}: {error.strerror}", hint=hint) from None
