import pytest

import chanalg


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
def define():
    """Registers definitions for one test."""
    added = []

    def add(*definitions):
        chanalg.register(*definitions)
        added.extend(definitions)

    yield add
    chanalg.unregister(*added)
