"""The typed, immutable operator graph. No numerics."""
