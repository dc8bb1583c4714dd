"""What Unicode knows of a character, for spelling it in ASCII or in LaTeX."""

import re
import unicodedata

_SCRIPTS = {"<super>": "^", "<sub>": "_"}
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (?:FINAL )?(\w+)")


def greek_name(character: str) -> str | None:
    """The name of a plain Greek letter, with a capital if the letter is one."""
    if not (found := _GREEK.fullmatch(unicodedata.name(character, ""))):
        return None
    name = found[2].lower().replace("lamda", "lambda")
    return name.title() if found[1] == "CAPITAL" else name


def script(character: str) -> str:
    """^ for a superscript, _ for a subscript, and nothing for any other character."""
    return _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0], "")
