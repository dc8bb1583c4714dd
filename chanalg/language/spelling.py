"""The grammar's tables of other spellings, and the replacement of pasted ones."""

import json
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable

from chanalg_grammar import GRAMMAR


def _table(prefix: str) -> dict[str, str]:
    rows = re.findall(rf"^{prefix}\w*: (.*)", GRAMMAR, re.MULTILINE)
    spellings = json.loads(f"[[{'], ['.join(rows).replace(' | ', ', ')}]]")
    return {other: row[0] for row in spellings for other in row[1:]}


def _pattern(terminal: str) -> str:
    return GRAMMAR.partition(f"\n{terminal}: /")[2].partition("/\n")[0]


ASCII, WORDS, PASTED = _table("ASCII"), _table("WORD"), _table("PASTED")
LATEX_SYMBOLS = {name: symbol for name, symbol in PASTED.items() if name[0] == "\\" and not symbol.isascii()}

_SINGLE = re.escape("".join(spelling for spelling in PASTED if len(spelling) == 1))
_COMPOUND = "|".join(re.escape(s) for s in PASTED if len(s) > 1 and not re.fullmatch(r"\\[A-Za-z]+", s))
_FONTS = "|".join(re.escape(font) for font in _table("PASTED_FONT"))
_CANDIDATE = re.compile(
    rf"(?<![\w'′])(?:{_pattern('TEXT')})|{_pattern('COMMENT')}|~="  # these stay as they are
    rf"|(?:{_FONTS})\{{(?P<word>[A-Za-z0-9]+)\}}|{_COMPOUND}|\\[A-Za-z]+|[{_SINGLE}]"
    rf"|(?P<styled>{_pattern('STYLED')})"
)


def _plain(match: re.Match[str]) -> str | None:
    if match["styled"]:
        return unicodedata.normalize("NFKC", match[0])
    return f" {match['word']}" if match["word"] else PASTED.get(match[0])


def respell(source: str) -> tuple[str, Callable[[int, int], tuple[int, int]] | None]:
    """The text in plain spellings and, if it changed, a function from its ranges to those of the source."""
    pieces: list[str] = []
    starts, changes = [0], [(0, 0, 0)]  # where each replacement starts; its end, and the range it replaced
    copied = shift = 0
    for match in _CANDIDATE.finditer(source):
        plain = _plain(match)
        if plain is not None:
            start, end = match.span()
            pieces += source[copied:start], plain
            starts.append(start + shift)
            changes.append((start + shift + len(plain), start, end))
            copied, shift = end, shift + len(plain) - (end - start)
    if not pieces:
        return source, None

    def character(position: int) -> tuple[int, int]:
        stop, start, end = changes[bisect_right(starts, position) - 1]
        return (start, end) if position < stop else (end + position - stop, end + position - stop + 1)

    return "".join(pieces) + source[copied:], lambda start, end: (character(start)[0], character(end - 1)[1])
