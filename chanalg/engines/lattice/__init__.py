"""The lattice engine: a channel is held by its Mellin transform on a lattice of frequencies.

For a face S of m inputs and exponents s = 1/m + i·k with Σk = 0, let Φ_S(s) = Σ_y Π_{i∈S} W(y|i)^{s_i}.
★ multiplies these numbers, so a ★-power is the offspring law's generating function of them. Everything else
acts on a signed quadrature of posteriors, which Parseval's identity recovers from Φ.

    frequencies.py   which Φ are kept                    transform.py   posteriors → Φ
    nodes.py         where the quadrature's nodes lie    inversion.py   Φ → quadrature
    algebra.py       the operations                      backend.py     resolution and errors
"""
