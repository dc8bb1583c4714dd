"""Which columns of an edge list hold the ends of its edges, and which its weights."""

import itertools
import re
from typing import NamedTuple

import numpy as np

from chanalg.api import InputError
from chanalg_plugins.sbm.ids import distinct_values
from chanalg_plugins.tables import words
from chanalg_plugins.tables.columns import Body
from chanalg_plugins.tables.layout import Table

# Patterns for plain names of columns, the best first.
_SOURCE = "(source|src|from)(node|vertex)?(id|name)? (node|vertex|id)(1|a|from) i u ego origin sender"
_TARGET = (
    "(target|tgt|dst|dest|destination|to)(node|vertex)?(id|name)? (node|vertex|id)(2|b|to) j v alter "
    "receiver recipient"
)
_WEIGHT = "(edge)?weights? w wt strength count freq frequency connected linked adjacent"
_PERHAPS_WEIGHT = r"value n link edge tie score rating similarity (v|x|var)?\d"
_NO_END = "(edge)?weights? t time timestamp date datetime year edge(id)? row layer"
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.]\d{2,4}.*|\d\d?:\d\d.*|1\d{9}(\d{3})?")
_MAX_UNNAMED = 5  # columns: two ends, a weight, a time and a type
# The two ends draw on one set of names. Their overlap is the share of their names that are in both. Another
# pair of columns is a rival if its overlap is over the first figure, and the second times theirs. Both are
# set by hand: ends overlap by 0.4 to 1, and an end with small whole weights by less, but in tiny graphs.
_RIVAL_OVERLAP, _RIVAL_RATIO = 0.25, 1.5
_RARE_ZEROS = 0.01  # a table that lists pairs with no edge has far more of them than this share


class Roles(NamedTuple):
    source: int
    target: int
    weight: int | None


def is_header(cells: list[str]) -> bool:
    source, target = (words.find_column(role, cells) for role in (_SOURCE, _TARGET))
    if source is None or target is None:
        return False
    headed = len(cells) > 2 and not any(map(words.is_number, cells))
    return min(len(cells[source]), len(cells[target])) > 1 or headed  # `u v` may be an edge


def check_not_lists(table: Table) -> None:
    """The rows of an adjacency list start with different nodes, and differ in length."""
    lengths = {row.length for row in table.head}
    distinct = len(set(table.sample(0))) == len(table.head)
    if not table.header and len(lengths) > 2 and (distinct or table.width > 2):
        hint = "give --format adjlist for an adjacency list, or --columns 1,2 for an edge list"
        raise InputError(f"the rows of {table.text.path} differ in length", hint=hint)


def find_roles(body: Body, columns: str | None) -> Roles:
    """From --columns, else from the header, else the first two columns if nothing speaks against them."""
    table = body.table
    weight = words.find_column(_WEIGHT, table.header)
    if columns is not None:
        source, target, *rest = _chosen(table, columns)
        weight = rest[0] if rest else weight
        return Roles(source, target, None if weight in (source, target) else weight)
    source, target = _find_ends(body)
    third = _perhaps_weight(table, source, target)
    if weight is None and third is not None:
        _check_zeros(body, source, target, third)
    return Roles(source, target, None if weight in (source, target) else weight)


def _find_ends(body: Body) -> tuple[int, int]:
    table = body.table
    source, target = (words.find_column(role, table.header) for role in (_SOURCE, _TARGET))
    if source is not None and target is not None:
        return source, target
    _check_header(table)
    candidates = list(range(table.row_names, table.width))
    possible = [place for place in candidates if not _cannot_be_an_end(table, place)]
    candidates = possible if len(possible) >= 2 else candidates
    if len(candidates) > 2:
        _check_first_two(body, candidates)
    return candidates[0], candidates[1]


def _check_header(table: Table) -> None:
    """An empty corner may also be a first edge that lacks its source."""
    names = table.header[table.row_names :]
    if table.row_names and all(map(words.is_number, names)) and not words.counts_up(names, [0]):
        cause = f"{table.text.path} starts with {table.header}, which could be a header or a broken edge"
        raise InputError(cause, hint="if it is a header, choose the ends with --columns")
    if table.header and len([name for name in names if not words.plain(name).startswith("weight")]) < 2:
        cause = f"the header of {table.text.path} is {table.header}, which leaves no two columns of nodes"
        raise InputError(cause, hint="choose them with --columns 1,2")


def has_weights(body: Body, roles: Roles) -> bool:
    """Whether a column that is not read may hold weights: it is named so, or is a third one of numbers."""
    place = _perhaps_weight(body.table, roles.source, roles.target) if roles.weight is None else roles.weight
    if place is None:
        return False
    first = np.array(list(map(words.as_float, body.table.sample(place))))
    return _any_uneven(first) or _any_uneven(body.columns[place].numbers)


def _any_uneven(weights: np.ndarray) -> bool:
    return bool((np.isfinite(weights) & (weights != 0) & (weights != 1)).any())


def _chosen(table: Table, columns: str) -> list[int]:
    places = table.choose(columns, "--columns")
    if len(places) not in (2, 3):
        raise InputError("--columns takes the two ends of an edge, and perhaps its weight: --columns 2,3")
    return places


def _cannot_be_an_end(table: Table, place: int) -> bool:
    named = words.find_column(_NO_END, table.header[place : place + 1]) is not None
    serial = place == 0 and table.width > 2 and words.find_column("x id no", table.header[:1]) is not None
    return named or (serial and words.counts_up(table.sample(0)))


def _perhaps_weight(table: Table, source: int, target: int) -> int | None:
    """The column after the ends, if it starts with numbers and its name does not rule that out."""
    place = max(source, target) + 1
    if place >= table.width or not any(map(words.is_number, table.sample(place))):
        return None
    name = table.header[place] if table.header else ""
    return place if not name or words.find_column(_PERHAPS_WEIGHT, [name]) is not None else None


def _check_first_two(body: Body, candidates: list[int]) -> None:
    table, (source, target) = body.table, candidates[:2]
    if len(candidates) > _MAX_UNNAMED:
        raise _doubt(table, f"it has {table.width} columns", (source, target))
    like_ids = [place for place in candidates if _is_like_ids(table.sample(place))]
    if not {source, target} <= set(like_ids):
        if len(like_ids) >= 2:
            odd = target if source in like_ids else source
            raise _doubt(table, f"column {odd + 1} holds times or measurements", tuple(like_ids[:2]))
        return
    if len(like_ids) == 2:
        return

    names = {place: distinct_values(body.columns[place])[0] for place in (source, target)}
    ours = _overlap(names[source], names[target])
    numbers_rows = len(names[source]) >= body.size - (body.size > 3)  # a header of numbers may lie above
    if ours * _RIVAL_RATIO >= 1 and not numbers_rows:
        return
    names |= {place: distinct_values(body.columns[place])[0] for place in like_ids[2:]}
    if numbers_rows and len(names[like_ids[2]]) > 1:
        raise _doubt(table, f"column {source + 1} may number the rows", (target, like_ids[2]))
    for pair in itertools.combinations(like_ids, 2):
        theirs = _overlap(names[pair[0]], names[pair[1]])
        # Two later columns often match too, as the times of a start and an end do.
        comparable = pair[0] in (source, target) or ours < _RIVAL_OVERLAP**2
        varied = min(len(names[pair[0]]), len(names[pair[1]])) > 1
        if comparable and varied and theirs > max(_RIVAL_OVERLAP, _RIVAL_RATIO * ours):
            raise _doubt(table, f"columns {pair[0] + 1} and {pair[1] + 1} share the most names", pair)


def _is_like_ids(cells: list[str]) -> bool:
    odd = sum(words.is_fractional(cell) or bool(_DATE.fullmatch(cell)) or not cell for cell in cells)
    return 2 * odd <= len(cells)


def _overlap(first: np.ndarray, second: np.ndarray) -> float:
    if first.dtype == second.dtype != object:
        shared = len(np.intersect1d(first, second, assume_unique=True))
    else:
        shared = len(set(first.tolist()).intersection(second.tolist()))
    return shared / (len(first) + len(second) - shared)


def _check_zeros(body: Body, source: int, target: int, place: int) -> None:
    """A 0 in a column of unknown meaning is no edge if that is a weight, and is one if it is a time."""
    values = body.columns[place].numbers
    zeros = values == 0
    if not zeros.any() or zeros.all():
        return
    steps = np.diff(values)
    whole = (values == np.round(values)).all()
    rising = (steps >= 0).all() and np.count_nonzero(steps) > 1
    if whole and (rising or zeros.mean() < _RARE_ZEROS):
        return
    ends = f"--columns {source + 1},{target + 1}"
    hint = f"give {ends},{place + 1} to leave out such rows, or {ends} to keep them"
    cause = f"column {place + 1} is 0, which is no edge if it is a weight"
    raise body.error(int(zeros.argmax()), cause, hint)


def _doubt(table: Table, reason: str, guess: tuple[int, ...]) -> InputError:
    cause = f"{table.text.path} does not say which columns hold the ends of an edge, and {reason}"
    hint = f"choose them by number or name, as in --columns {guess[0] + 1},{guess[1] + 1}"
    return InputError(cause, hint=hint + "; an adjacency list takes --format adjlist, and a matrix is square")
