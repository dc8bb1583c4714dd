"""Results as HTML, for notebooks."""

from collections.abc import Sequence
from html import escape

from chanalg.results import Result
from chanalg.views.layout import Block, Grid, layout


def render(result: Result) -> str:
    return "".join(map(_element, layout(result)))


def _element(block: Block) -> str:
    if isinstance(block, str):
        return f"<div>{escape(block)}</div>"
    if isinstance(block, Grid):
        head = f"<thead>{_row('th', block.header)}</thead>" if block.header else ""
        return f"<table>{head}<tbody>{''.join(_row('td', row) for row in block.rows)}</tbody></table>"
    return f'<div style="margin-left: 1em">{"".join(map(_element, block))}</div>' if block else ""


def _row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align: left">{escape(c)}</{tag}>' for c in cells) + "</tr>"
