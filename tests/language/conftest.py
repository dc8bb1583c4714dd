import pytest

import chanalg
from chanalg.registry import registry


@pytest.fixture
def graph():
    """The node of a text's last statement. Nothing is computed."""

    def compile_last(source, q=None, **bindings):
        session = chanalg.Session(q=q)
        for name, value in bindings.items():
            session.bind(name, value)
        return session.compile(source)[-1].node

    return compile_last


@pytest.fixture
def define(monkeypatch):
    """Registers definitions for one test."""

    def add(*definitions):
        for definition in definitions:
            monkeypatch.setitem(registry().definitions, definition.name, definition)

    return add
