"""Run one page's examples in order, in the working directory: python run_page.py PAGE.

`python` blocks share their names, a `chanalg` block is a script, and `console` commands must exit 0.
"""

import re
import shlex
import sys
from pathlib import Path

from chanalg.cli.main import main

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SHOWN_ONLY = ("", "text", "sh", "py", "toml", "json", "mermaid")


def command(*arguments):
    status = main(arguments, "chanalg", standalone_mode=False)
    assert not status, f"chanalg {shlex.join(arguments)} exited with {status}"


def run_block(language, code, names):
    if language == "python":
        exec(code, names)
    elif language == "chanalg":
        Path("block.chan").write_text(code, "utf-8")
        command("eval", "-f", "block.chan")
    elif language == "console":
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("$ chanalg"):
                command(*shlex.split(line, comments=True)[2:])
    else:
        assert language in SHOWN_ONLY, f"is a ```{language} block to be run or only shown?"


if __name__ == "__main__":
    page = Path(sys.argv[1])
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        try:
            run_block(*block.groups(), names)
        except Exception as error:
            line = text.count("\n", 0, block.start()) + 1
            error.add_note(f"in the block at {page.name}:{line}")
            raise
