"""The lattice engine: a channel is held by its Mellin transform on a lattice of frequencies.

For a face S of m inputs and exponents s = 1/m + i·k with Σk = 0, let Φ_S(s) = Σ_y Π_{i∈S} W(y|i)^{s_i}.
★ multiplies these numbers, so a ★-power is the offspring law's generating function of them. Everything else
acts on a signed quadrature of posteriors, which Parseval's identity recovers from Φ.

    frequencies.py, faces.py         which Φ are kept, and the sums over them
    transform.py, interpolation.py   posteriors → Φ
    inversion.py, nodes.py           Φ → quadrature
    algebra.py, recursion.py         the operations, at one resolution
    ladder.py, kinks.py              resolutions and errors, for smooth measures and for kinked ones
    filters.py, echoes.py            reading a kinked measure
    skeleton.py                      the part of it that is found exactly
    workload.py, costs.py            the price, known beforehand
"""
