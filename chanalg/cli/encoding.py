"""ASCII spellings, for a terminal or a file whose encoding lacks a symbol."""

import unicodedata

from chanalg.common.characters import greek_name, script

_SPELLINGS = {
    "*": "★·",
    "@": "∘",
    "<=": "≤",
    ">=": "≥",
    "==": "≡",
    "~=": "≈",
    "!=": "≠",
    "->": "↦",
    "<-": "←",
    "+-": "±",
    "inf": "∞",
    "'": "′‘’",
    '"': "“”",
    "x": "×",
    "<": "⟨",
    ">": "⟩",
    "<<": "≪",
    ">>": "≫",
    "||": "‖",
    "in": "∈",
    "~": "∝",
    "sum": "∑",
    "prod": "∏",
    "int": "∫",
    "d": "∂",
    "(+)": "⊕",
    "(x)": "⊗",
    "[+]": "⊞",
}
_ASCII = {symbol: spelling for spelling, symbols in _SPELLINGS.items() for symbol in symbols}


def spell(text: str) -> str:
    return "".join(map(_spell, text))


def _spell(character: str) -> str:
    """A character with no spelling is given by its code, so that no two print alike."""
    from chanalg.language.spelling import PASTED  # start-up: --help needs no grammar

    if character.isascii():
        return character
    if character in _ASCII:
        return _ASCII[character]
    if character in PASTED:
        return spell(PASTED[character])
    if (plain := unicodedata.normalize("NFKC", character)) != character:
        return script(character) + spell(plain)
    return greek_name(character) or character.encode("ascii", "backslashreplace").decode()


def replace_unencodable(error: UnicodeError) -> tuple[str, int]:
    """An error handler for `codecs`."""
    assert isinstance(error, UnicodeEncodeError)
    return spell(error.object[error.start : error.end]), error.end
