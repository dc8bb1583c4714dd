"""The lattice engine: a channel is held by its Mellin transform on a lattice of frequencies.

For a face S of m inputs and exponents s = 1/m + i·k with Σk = 0, let Φ_S(s) = Σ_y Π_{i∈S} W(y|i)^{s_i}.
★ multiplies these numbers, so a ★-power is the offspring law's generating function of them. Everything else
acts on a signed quadrature of posteriors, which Parseval's identity recovers from Φ.
docs/lattice.md derives the method.

    resolution.py, frequencies.py, faces.py   which Φ are kept, and the sums over them
    chamber.py, multisets.py                  the same on symmetric tensors
    transform.py, interpolation.py, cells.py  posteriors → Φ
    inversion.py, nodes.py, mellin.py         Φ → quadrature
    sources.py, algebra.py, recursion.py      the operations, at one resolution
    contraction.py, joins.py, agreement.py    factors and operators
    panels.py, tuples.py, gauss.py            tables of bits
    stepping.py, limits.py, iterates.py       its recursions
    refinement.py, basins.py                  resolutions, and which limit is reached
    estimates.py, losses.py                   the error of a smooth measure
    singularities.py                          and of one that is steep at 0, or sharp
    kinks/                                    measures with a kink
    continuation.py, held.py, holds.py        fixed points of a given strength, for thresholds
    workload.py, costs.py                     the price, known beforehand
    join_plans.py, join_costs.py              and that of factors and operators
    tuning.py                                 every constant that was chosen
"""
