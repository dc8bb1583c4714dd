"""Where reconstruction starts on a Poisson tree, beside Kesten–Stigum, for q = 3 to 10."""

import argparse
from fractions import Fraction

import chanalg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="only q = 3 and 4")
parser.add_argument("--strength", type=Fraction, help="λ; by default −1/(q − 1), for proper colourings")
options = parser.parse_args()

ROW = "{:>2}   {:>6}   {:>13}   {:<24} {:>6}   {:<11} {}"
print(ROW.format("q", "λ", "Kesten–Stigum", "reconstruction", "dλ²", "method", "transition"))
for q in range(3, 5 if options.quick else 11):
    strength = options.strength or Fraction(-1, q - 1)
    kesten_stigum = 1 / strength**2
    found = chanalg.evaluate(
        "threshold(d ↦ BP(λ, Pois(d)), 0.3*ks, 1.1*ks)",
        q=q,
        tol=float(kesten_stigum) / 400,
        λ=strength,
        ks=kesten_stigum,
    )
    cells = (
        f"{float(kesten_stigum):.6g}",
        found.text,
        f"{found.value / kesten_stigum:.3f}",
        found.method,
        found.details["transition"],
    )
    print(ROW.format(q, str(strength), *cells), flush=True)
