"""The ids of nodes and the labels of groups, from the text of cells."""

import re
import unicodedata
import warnings
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from chanalg_plugins.sbm.graph import factorise, id_array
from chanalg_plugins.sbm.output import FORMULA
from chanalg_plugins.tables.columns import Column
from chanalg_plugins.tables.words import is_missing

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,999}")
# 6.000 is left as text, since it may be 6000.
_FLOAT = re.compile(r"-?((0|[1-9][0-9]{0,17})\.(?!000$)0+|[0-9](\.[0-9]+)?[eE]\+[0-9]{2})")
_PADDED = re.compile(r"\+?0*([0-9]+)(\.000)?")


def parse_id(text: str) -> int | str:
    """An integer where nothing is lost by that (007 stays text), so that files agree on 7 and 7.0."""
    if text < ":":  # as it is if it starts with a digit, a sign or a quote
        if _INTEGER.fullmatch(text):
            return int(text)
        if _FLOAT.fullmatch(text) and (number := Decimal(text)) == int(number):
            return int(number)
        if text[:1] == "'" and text[1:].startswith(FORMULA):
            text = text[1:]
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def parse_label(text: str) -> int | str | None:
    return None if is_missing(text) else parse_id(re.sub("^−", "-", text))


def distinct_values(column: Column, parse: Callable[[str], Any] = parse_id) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of a column, and its cells as positions among them."""
    if column.integers is not None:
        return factorise(column.integers)
    texts, codes = column.coded()
    parsed = list(map(parse, texts))
    if parsed == texts:
        return np.array(texts, object), codes
    distinct, merged = factorise(id_array(parsed))  # two spellings may have one value
    return distinct, merged.astype(np.int32).take(codes)


def texts_among(values: np.ndarray) -> list[str]:
    return [value for value in values.tolist() if isinstance(value, str)] if values.dtype == object else []


def fold(name: str) -> str:
    """Without the differences that a slip of the hand makes."""
    name = (name if name.isascii() else unicodedata.normalize("NFKC", name)).casefold().rstrip(".")
    padded = _PADDED.fullmatch(name) if name < ":" else None
    return padded[1] if padded else name


def warn_of_near_spellings(path: Path, values: np.ndarray) -> None:
    """Names are taken as written, but two that differ only in case, a full stop or padding may be a slip."""
    names = list(map(str, values.tolist())) if values.dtype == object else []
    folded = list(map(fold, names))
    seen: dict[str, str] = {}
    for key, name in zip(folded, names, strict=True) if folded != names else ():
        if (other := seen.setdefault(key, name)) != name:
            warnings.warn(f"{path}: {other!r} and {name!r} are taken as different", stacklevel=2)
            return
