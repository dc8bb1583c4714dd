"""LDPC and polar codes."""
