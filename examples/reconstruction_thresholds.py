"""The clustering and condensation thresholds of colouring a random graph, for q = 3 to 10.

Clustering is where reconstruction starts on the Poisson tree. Both are given as mean degrees.
"""

import argparse
from fractions import Fraction

import chanalg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="only q = 3 and 4, to fewer digits")
parser.add_argument("--strength", type=Fraction, help="λ; by default −1/(q − 1), for proper colourings")
options = parser.parse_args()

ROW = "{:>2}   {:>6}   {:<26} {:<26} {:>13}   {:<11} {}"
print(ROW.format("q", "λ", "clustering", "condensation", "Kesten–Stigum", "method", "transition"))
for q in range(3, 5 if options.quick else 11):
    strength = options.strength or Fraction(-1, q - 1)
    kesten_stigum = 1 / strength**2
    tolerance = float(kesten_stigum) * (2e-3 if options.quick else 5e-6 if q <= 5 else 4.5e-5)
    clustering, condensation = (
        chanalg.evaluate(
            f"{name}(d ↦ BP(λ, Pois(d)), 0.3*ks, 1.1*ks)", q=q, tol=tolerance, λ=strength, ks=kesten_stigum
        )
        for name in ("threshold", "condensation")
    )
    cells = clustering.text, condensation.text, f"{float(kesten_stigum):.6g}", clustering.method
    print(ROW.format(q, str(strength), *cells, clustering.details["transition"]), flush=True)
