"""Each message in full. In messages.txt, a line that starts with » is typed, and the rest is the reply.

To accept new wording, run this file with Python and read the change.
"""

from pathlib import Path

import pytest

import chanalg

SNAPSHOTS = Path(__file__).with_name("messages.txt")
CASES = [case.strip().partition("\n")[::2] for case in SNAPSHOTS.read_text(encoding="utf-8").split("» ")[1:]]


def reply(typed):
    session = chanalg.Session()
    session.compile("λ = 0.3; A = EC(0.5); B = EC(0.25); f = BP(0.5, 3); g = BP(0.4, 2)")
    with pytest.raises(chanalg.ChanalgError) as caught:
        session.compile(typed.replace("⏎", "\n"))
    return str(caught.value)


@pytest.mark.parametrize(("typed", "expected"), CASES, ids=[typed for typed, _ in CASES])
def test_message(typed, expected):
    assert reply(typed) == expected


if __name__ == "__main__":
    SNAPSHOTS.write_text("\n".join(f"» {typed}\n{reply(typed)}\n" for typed, _ in CASES), encoding="utf-8")
