"""Calculus on numbers that carry errors."""
