"""Thresholds of LDPC codes, and the bit channels of polar codes."""

from fractions import Fraction

import numpy as np
from oracles import codes
from oracles.estimates import Estimate, Unsettled, mp, rounded, spell

from cases.draws import short
from cases.judging import Case, Finding, Question, Status, compare, near, same_as, worst

_WIDEST = 1e-6


def degrees(draw, least, most, count):
    chosen = {round(float(draw.scale(least, most))) for _ in range(count)}
    return dict(zip(sorted(chosen), draw.distribution(len(chosen), zeros=False), strict=True))


def edge_degrees(fractions):
    return f"EdgeDegrees([{', '.join(f'[{degree}, {spell(share)}]' for degree, share in fractions.items())}])"


def ldpc(bits, checks, noise):
    return f"LDPC({edge_degrees(bits)}, {edge_degrees(checks)}, {noise})"


def _rate(bits, checks):
    return 1 - sum(share / degree for degree, share in checks.items()) / sum(s / d for d, s in bits.items())


def erasure_ensembles(draw):
    """Irregular on both sides, often with several folds, and often limited by stability."""
    bits, checks = degrees(draw, 2, 60, draw.randint(1, 6)), degrees(draw, 3, 300, draw.randint(1, 3))
    if _rate(bits, checks) < 0.02:
        raise Unsettled
    name, oracle = draw.choice(
        [("decoding_threshold", codes.erasure_threshold), ("MAP_threshold", codes.erasure_map_threshold)]
    )
    truth = oracle(bits, checks)
    low = draw.choice([0, short(truth.value * draw.uniform(0.1, 0.99))])
    high = min(draw.choice([1, short(truth.value * draw.uniform(1.01, 2))]), 1)
    text = f"{name}(x ↦ {ldpc(bits, checks, 'EC(x)')}, {spell(low)}, {spell(high)})"
    return Case(Question(text, draw.choice([2, 2, 3, 4])), near(truth, _WIDEST))


def _between(decodes, fails, margin, widest=_WIDEST):
    """Expect a threshold that an oracle brackets, a relative margin beyond its error on either side."""

    def expect(question, number):
        reach = number.error + margin * number.value
        if not (decodes(number.value - reach) and fails(number.value + reach)):
            return Finding(
                Status.WRONG, f"gave {number.value!r} ± {number.error:.1e}, which the oracle denies"
            )
        return compare(number, Estimate(number.value), widest)

    return expect


def _protograph(draw):
    """One that decodes some erasures, with the columns that it punctures."""
    rows = draw.randint(1, 4)
    base = [[draw.choice([0, 0, 1, 1, 1, 2, 3]) for _ in range(rows + draw.randint(1, 4))]]
    base += [[draw.choice([0, 0, 1, 1, 1, 2]) for _ in base[0]] for _ in range(rows - 1)]
    punctured = draw.sample(range(len(base[0])), draw.choice([0, 0, 1]))
    is_whole = np.any(base, axis=0).all() and np.any(base, axis=1).all()
    if not (is_whole and codes.protograph_decodes(base, punctured, 0.01, 1e-100, 1000)):
        raise Unsettled
    if codes.protograph_decodes(base, punctured, 0.99, 1e-9, 1000) is not False:
        raise Unsettled
    return base, punctured


def erasure_protographs(draw):
    """With punctured bits, bits of degree 1 and parallel edges."""
    base, punctured = _protograph(draw)
    text = f"decoding_threshold(x ↦ Protograph({base}, EC(x), punctured={punctured}), 0, 1)"
    expect = _between(
        lambda x: codes.protograph_decodes(base, punctured, x) is not False,
        lambda x: codes.protograph_decodes(base, punctured, x) is not True,
        1e-5,
    )
    return Case(Question(text, 2), expect)


NOISES = {  # each with its range, and as a mixture of BSCs
    "BSC(x)": (0, 0.5, lambda x: ([1], [x])),
    "AWGN(x)": (0.2, 5, codes.gaussian_flips),
    "EC(0.8) ★ BSC(x)": (0, 0.5, lambda x: ([0.2, 0.8], [0, x])),
    "x*Trivial + (1 - x)*BSC(0.001)": (0, 1, lambda x: ([x, 1 - x], [0.5, 0.001])),
}


def noisy_ensembles(draw):
    """An upgraded decoder must succeed just below the threshold, and a degraded one fail just above."""
    bits, checks = degrees(draw, 3, 12, draw.randint(1, 3)), degrees(draw, 5, 24, draw.randint(1, 2))
    if not 0.25 < _rate(bits, checks) < 0.85:
        raise Unsettled
    noise = draw.choice(list(NOISES))
    low, high, flips = NOISES[noise]
    text = f"decoding_threshold(x ↦ {ldpc(bits, checks, noise)}, {low}, {high})"
    expect = _between(
        lambda x: codes.Quantised(True).decodes(bits, checks, flips(x)),
        lambda x: not codes.Quantised(False).decodes(bits, checks, flips(x)),
        1e-4,
    )
    return Case(Question(text, 2), expect)


def lifted_protographs(draw):
    """A lift of a protograph has the same tree, and so the same thresholds."""
    base, punctured = _protograph(draw)
    width, edges = len(base[0]), np.array(base)
    crossed = np.array([[draw.randint(0, count) for count in row] for row in base])
    lifted = np.block([[edges - crossed, crossed], [crossed, edges - crossed]]).tolist()
    name, noise = (
        draw.choice(["decoding_threshold"] * 2 + ["MAP_threshold"]),
        draw.choice(["BSC(x)", "AWGN(x)"]),
    )
    high = 0.5 if noise == "BSC(x)" else 20
    one, other = (
        f"{name}(x ↦ Protograph({matrix}, {noise}, punctured={columns}), 0, {high})"
        for matrix, columns in ((base, punctured), (lifted, punctured + [width + c for c in punctured]))
    )
    return Case(Question(one, 2), same_as(other, 3 * _WIDEST))


def polar_rows(draw):
    """Rows of long codes on erasures, and of short ones on flips. Tiny values keep their digits."""
    is_erasure, chance = draw.chance(0.5), draw.probability()
    steps = draw.randint(0, 13 if is_erasure else 4)
    indices = [draw.randrange(2**steps) for _ in range(8 if is_erasure else 2)]
    if is_erasure:
        erased = [codes.polar_erasure(chance, index, steps) for index in indices]
        truths = [(each, each / 2, (1 - each) * mp.log(2)) for each in erased]
    else:
        truths = [codes.polar_flips(min(chance, 1 - chance), index, steps) for index in indices]

    def expect(question, table):
        return worst(
            compare(table[name][index], rounded(truth), 1e-6 if name == "C" else 1e-3 * float(truth) + 1e-280)
            for index, row in zip(indices, truths, strict=True)
            for name, truth in zip(("Z", "Pe", "C"), row, strict=True)
        )

    text = f"polar({'EC' if is_erasure else 'BSC'}({spell(Fraction(chance))}), {2**steps})"
    return Case(Question(text, 2, {"bounds": True} if draw.chance(0.5) else {}), expect)
