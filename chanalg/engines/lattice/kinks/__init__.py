"""Measures with a kink, such as Pe, which see the fine structure that smooth ones do not.

widening.py, bands.py, last_steps.py      runs on ever wider bands
slopes.py                                 how narrow a band can feed a wide one
filters.py                                reading such a measure from one of them
heavy_atoms.py                            the part that is known exactly
harmonics.py, last_layer.py               what lies beyond the band
"""
