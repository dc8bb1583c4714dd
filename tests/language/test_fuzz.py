"""Any text gives a graph or one of our errors, and an echo reads back as the same graph."""

import random

import pytest

import chanalg
from chanalg.language import is_incomplete, tokenize

PRELUDE = "f = BP(0.5, 2); A = EC(0.5); x = 0.25; g = y ↦ y * y; B = BSC(0.1)\n"
WORDS = r"""M A B f g x y q R _ Id Trivial Potts EC FSC BSC Matrix Pois Binom Offspring C chi2 fix iterate BP
log sqrt restrict start P_x 0 1 2 0.5 1e308 1e-999 .5 ² ½ 𝜆 ' " “ # \ \frac \star \left $
( ( ( ) ) ) [ ] { } _{ , , ; = ↦ + - * · / ★ ∘ ^ ^★ ** ^R ≤ ≡ ≈ < ~"""
PIECES = [*WORDS.split(), "\n", "\r", " ", "\u200b", "\x00", "\ud800", "\x1b[31m", "٣"]
FORMS = {
    "number": "0 1 2 0.5 x q 1/3 1e300 1e-300 | -N (N) N+N N-N N*N N·N N/N N^N N**N sqrt(N) log(N) exp(N) "
    "C(H) chi2(H) g(N) (y↦y+N)(N) N² \\frac{N}{N} W2(H,H) KS(H) threshold(x↦H,N,N) threshold(x↦V,N,N)",
    "channel": "M M A B f Id 0 Coloring P_x | (H) (H) H★H H*H H∘K H^★L H**L H^R Potts(N) EC(N) BSC(N) "
    "x*H+(1-x)*H (H+H)/2 N·H fix(H) fix(H,start=H) iterate(H,N) f(H) g(H) (H)(H) (M↦H)(H) (A↦H)(H) "
    "BP(N,L) fix(A↦H) FSC(N,N) restrict(H,N) Gaussian(N) H^{★L}",
    "kernel": "Potts(x) B Id 0 Matrix([[1,0],[0,1],[x,1-x]]) | Potts(N) (K∘K) Matrix([[N,N],[N,N]]) H",
    "law": "2 3 Pois(2) | N Pois(N) Binom(N,N) Geom(N) Excess(L) Offspring([N,N])",
    "verdict": "A≤Id | H≤H H≈H H≥H N<N N≡N stable(H)",
}
HOLES = dict(zip("NHKLV", FORMS, strict=True))


def formula(generator, kind, depth):
    leaves, compounds = (part.split() for part in FORMS[kind].split("|"))
    form = generator.choice(compounds if depth and generator.random() < 0.7 else leaves)
    return "".join(
        formula(generator, HOLES[c], depth - 1) if c in HOLES and form[i : i + 2] != "KS" else c
        for i, c in enumerate(form)
    )


@pytest.fixture(scope="module")
def session():
    made = chanalg.Session()
    made.compile(PRELUDE)
    return made


def compiled(session, source):
    try:
        return session.copy().compile(source)
    except chanalg.ChanalgError as error:
        assert error.span and "\x1b" not in str(error), source
        assert 0 <= error.span.start <= error.span.end <= len(error.span.source), source
        return []


def test_any_sequence_of_tokens(session, count=2000):
    generator = random.Random(count)
    for _ in range(count):
        source = generator.choice(["", " "]).join(generator.choices(PIECES, k=generator.randint(0, 7)))
        statements = compiled(session, source)
        assert not (statements and is_incomplete(source))
        tokens = tokenize(source)
        assert [token.start for token in tokens] == sorted(token.start for token in tokens)


def test_an_echo_reads_back_as_the_same_graph(session, count=700):
    generator, accepted = random.Random(count), 0
    for _ in range(count):
        stated = generator.choice(["", "", "q=2;", "q=4;"])
        source = stated + formula(generator, generator.choice(["number", "channel", "channel", "verdict"]), 3)
        for statement in compiled(session, source)[-1:]:
            accepted += 1
            assert statement.latex.count("{") == statement.latex.count("}")
            again = session.copy().compile(stated + statement.echo)[-1]
            assert again.echo == statement.echo, source
            if statement.node.kind in ("channel", "map"):
                assert again.node == statement.node, source
    assert accepted > count / 4
